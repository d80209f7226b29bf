
const signed = (value, digits) => value.toFixed(digits).replace("-", "−");
const symbol = (letter, index) => el("span", { class: "symbol" }, letter, index ? el("sub", {}, index) : "");

function concepts(panel, data, b) {
  const side = (wanted) => panel.depth.map((depth, i) => depth > b && data.foreground[i] === wanted);
  const unsure = panel.depth.map((depth) => Math.abs(depth - b) < panel.error);
  return { on: side(true), off: side(false), unsure };
}

function conceptBoard(panel, data, { on, off, unsure }) {
  const stripes = { id: "hatch", width: 0.25, height: 1, patternUnits: "userSpaceOnUse" };
  return board(
    data.picture,
    `Concepts of ${panel.name} on ${data.photo}`,
    el("pattern", { ...stripes, patternTransform: "rotate(45)" }, el("rect", { width: 0.06, height: 1 })),
    el("path", { class: "dim", d: squares(on.map((yes, i) => !yes && !off[i])) }),
    el("path", { class: "outline", d: border(data.foreground) }),
    el("path", { class: "off", d: squares(off, 0.07) }),
    el("path", { class: "on", d: squares(on, 0.07) }),
    el("path", { class: "unsure", d: squares(unsure, 0.4) }),
  );
}

function heatBoard(panel, data) {
  const cell = (fill, i) => el("rect", { x: i % GRID, y: Math.floor(i / GRID), width: 1, height: 1, fill });
  const svg = board(
    data.picture,
    `Entropy map of ${panel.name} on ${data.photo}`,
    ...panel.heat.map(cell),
    data.foreground && el("path", { class: "outline", d: border(data.foreground) }),
  );
  svg.classList.add("heat");
  return svg;
}

function counts({ on, off }) {
  const [fg, bg] = [on, off].map((cells) => cells.filter(Boolean).length);
  const row = (kind, value, words, name) =>
    el("div", { class: `count ${kind}` }, el("b", {}, value), el("span", {}, words, " ", name));
  return [
    row("n-fg", fg, "on object", symbol("N", "fg")),
    row("n-bg", bg, "off object", symbol("N", "bg")),
    row("ratio", fg + bg ? (fg / (fg + bg)).toFixed(2) : "–", "share on", symbol("λ")),
  ];
}

function pending(panel, data) {
  const status = el("div", { class: "status", role: panel.failed ? "alert" : "status" }, panel.status);
  if (!panel.failed) status.append(el("progress", { value: panel.progress }));
  return el("div", { class: "pending" }, board(data.picture, data.photo), status);
}

function card(panel, data, state) {
  const mark = { true: "✓ ", false: "✗ ", null: "" }[panel.right];
  const header = el(
    "header",
    {},
    el("h2", {}, panel.name),
    el("span", { class: "prediction", title: "Its prediction" }, panel.entropy ? mark + panel.prediction : ""),
  );
  const section = el("section", { class: "panel", style: `--role: ${panel.colour}` }, header);
  const facts = el("div", { class: "facts" });
  const detail = el("div", { class: "detail" }, panel.detail);
  if (!panel.entropy) {
    section.append(pending(panel, data), el("footer", {}, detail));
    return section;
  }

  const found = panel.depth && concepts(panel, data, state.b);
  const boards = [heatBoard(panel, data), found ? conceptBoard(panel, data, found) : board(data.picture, data.photo)];
  const [large, small] = found && !state.swapped ? boards.reverse() : boards;
  const swap = el("button", { title: "Swap the two pictures", ...(found ? {} : { disabled: "" }) }, small);
  swap.onclick = () => state.update({ swapped: !state.swapped });
  const reading = el("div", { class: "detail reading" }, `map error ±${panel.error.toFixed(2)} nats`);
  facts.append(...(found ? counts(found) : []), detail, reading);
  if (!panel.reached) facts.append(el("div", { class: "detail flag" }, "⚠ Never reached its target"));
  section.append(large, el("footer", {}, swap, facts));

  const cursor = large.appendChild(el("path", { class: "cursor" }));
  const resting = reading.textContent;
  state.hoverers.push((cell) => {
    cursor.setAttribute("d", squares(panel.entropy.map((_, i) => i === cell)));
    reading.textContent = cell === null ? resting : `this cell: ${signed(panel.entropy[cell], 2)} nats`;
  });
  large.onpointermove = (event) => state.hoverers.forEach((hover) => hover(cellAt(pointer(event, large))));
  large.onpointerleave = () => state.hoverers.forEach((hover) => hover(null));
  return section;
}

function legend({ scale }) {
  const key = (kind, words) => el("span", { class: "key" }, el("i", { class: kind }), words);
  const ramp = el("i", { class: "ramp", style: `background: linear-gradient(90deg, ${scale.stops})` });
  return el(
    "div",
    { class: "legend" },
    key("on", "concept on the object"),
    key("off", "off it"),
    key("unsure", "too close to call"),
    key("edge", "object"),
    el("span", { class: "key" }, `kept ${signed(scale.kept, 1)}`, ramp, `${signed(scale.discarded, 1)} nats discarded`),
  );
}

// The slider is built once, so that a map arriving from the server does not break off a drag.
function setUp(root, data) {
  const cards = el("div", { class: "cards" });
  const slider = el("input", { type: "range", min: 0, max: data.mostB, step: 0.01, "aria-label": "b" });
  const value = el("b");
  const reason = el("p", { class: "reason", role: "status" });
  const words = el("span", {}, "A concept lies more than ", el("i", {}, "b"), " = ", value, " nats below the background");
  const control = el("label", { class: "threshold" }, words, slider);
  root.append(cards, legend(data), control, reason);
  const state = {
    slider,
    update(changes) {
      Object.assign(state, changes, { hoverers: [] });
      slider.value = state.b;
      value.textContent = state.b.toFixed(2);
      control.hidden = Boolean(state.data.undefined);
      reason.textContent = state.data.undefined ? `${state.data.undefined} Mark the object to count concepts.` : "";
      cards.replaceChildren(...state.data.panels.map((panel) => card(panel, state.data, state)));
    },
  };
  slider.oninput = () => state.update({ b: slider.valueAsNumber });
  return state;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  root.style = `--on: ${data.colours.on}; --off: ${data.colours.off}; --count: ${data.panels.length}`;
  const state = (root.state ??= setUp(root, data));
  state.slider.onchange = () => setTriggerValue("b", state.b);
  state.update({ data, b: data.b === state.data?.b ? state.b : data.b });
}
