// One picture's label beside the teacher's probabilities, which follow the temperature as it is dragged.
function softened(logits, temperature) {
  const weights = logits.map((logit) => Math.exp((logit - Math.max(...logits)) / temperature));
  const total = weights.reduce((sum, weight) => sum + weight);
  return weights.map((weight) => weight / total);
}

const percent = (share) => (share < 0.0005 ? "0%" : `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`);

function bars(title, colour, names, shares) {
  const row = (share, i) =>
    el("div", { class: "bar" }, el("span", {}, names[i]), el("i", { style: `--share: ${share}` }), el("b", {}, percent(share)));
  return el("section", { style: `--role: ${colour}` }, el("header", {}, el("h2", {}, title)), ...shares.map(row));
}

function verdict({ names, chosen }, shares) {
  const others = shares.map((_, i) => i).filter((i) => i !== chosen).sort((a, b) => shares[b] - shares[a]);
  const named = (i) => [el("b", {}, names[i]), ` (${percent(shares[i])})`];
  return ["The label says only ", el("b", {}, names[chosen]), ". The teacher adds that it is most like ", ...named(others[0]), " and ", ...named(others[1]), ", and least like ", ...named(others.at(-1)), "."];
}

// It is built once, so that data arriving from the server does not break off a drag.
function setUp(root, data) {
  const slider = el("input", { type: "range", min: 1, max: data.hottest, step: 0.5, "aria-label": "Temperature" });
  const [value, picture, charts, words] = [el("b"), el("img"), el("div", { class: "charts" }), el("p", { role: "status" })];
  const buttons = data.pictures.map((src, i) => el("button", { "aria-label": data.names[i], title: data.names[i] }, el("img", { src, alt: "" })));
  const state = {
    chosen: data.chosen,
    draw() {
      const { chosen } = state;
      const shares = softened(data.logits[chosen], slider.valueAsNumber);
      value.textContent = slider.value;
      Object.assign(picture, { src: data.pictures[chosen], alt: `A picture of the class ${data.names[chosen]}` });
      buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === chosen));
      charts.replaceChildren(
        bars("The label", data.colours.baseline, data.names, shares.map((_, i) => Number(i === chosen))),
        bars("The teacher", data.colours.teacher, data.names, shares),
      );
      words.replaceChildren(...verdict({ ...data, chosen }, shares));
    },
  };
  const tell = () => state.send({ picture: state.chosen, temperature: slider.valueAsNumber });
  slider.value = data.temperature;
  slider.oninput = state.draw;
  slider.onchange = tell;
  buttons.forEach((button, i) => (button.onclick = () => ((state.chosen = i), state.draw(), tell())));
  root.append(
    el("div", { class: "scene" }, el("div", { class: "pictures" }, picture, ...buttons), charts),
    el("label", { class: "threshold" }, el("span", {}, "Temperature ", el("i", {}, "T"), " = ", value), slider),
    words,
  );
  return state;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  const state = (root.state ??= setUp(root, data));
  state.send = (view) => setTriggerValue("view", view);
  state.draw();
}
