
// Maps side by side. A figure is what one panel shows, on screen or in print.
const symbol = (letter, index) => el("span", { class: "symbol" }, letter, index && el("sub", {}, index));
const share = (part, whole) => (whole ? (part / whole).toFixed(2) : "–");

function mapFigure(panel, data, b) {
  const { look, styles } = data;
  const figure = { ...panel, aside: panel.prediction ?? "", facts: [], large: board(data.picture, data.photo) };
  if (!panel.entropy) return figure;
  const heat = heatBoard(data, `Entropy map of ${panel.name} on ${data.photo}`, panel.entropy, data.scale, look);
  const reading = (cell) => `this cell: ${signed(panel.entropy[cell], 2)} nats`;
  const resting = panel.error ? `map error ±${panel.error.toFixed(3)} nats` : "";
  if (!panel.depth) return { ...figure, large: heat, small: figure.large, reading, resting };

  const found = conceptsAt(panel.depth, data.foreground, b);
  const label = `Concepts of ${panel.name} on ${data.photo}`;
  const concepts = look.smooth
    ? smoothConceptBoard(data, label, panel.depth, b, styles, look)
    : markedBoard(data, label, found, styles, look);
  if (!look.smooth && !data.brief) concepts.append(dots(panel.depth.map((depth) => Math.abs(depth - b) < panel.error)));
  const [fg, bg] = [found.on, found.off].map(tally);
  const facts = [
    ["n-fg", fg, "on object", symbol("N", "fg")],
    ["n-bg", bg, "off object", symbol("N", "bg")],
    ["ratio", share(fg, fg + bg), "share on", symbol("λ")],
  ];
  const [large, small] = ["concepts", "overlap"].includes(data.show) ? [concepts, heat] : [heat, concepts];
  return { ...figure, large, small, facts, reading, resting };
}

// A lesson's figure: the picture, and the counts where it shows concepts.
function briefFigure(panel, data, b) {
  const figure = mapFigure(panel, data, b);
  const facts = data.show === "concepts" ? figure.facts.slice(0, 2).map((fact) => fact.slice(0, 3)) : [];
  return { ...figure, facts, aside: data.planted ? figure.aside : "", small: null, detail: "", resting: "", reading: figure.reading && (() => "") };
}

function differenceFigure([one, other], data) {
  const gaps = one.entropy.map((value, i) => value - other.entropy[i]);
  const rms = Math.sqrt(gaps.reduce((sum, gap) => sum + gap * gap, 0) / gaps.length);
  const detail = `${one.name} − ${other.name}`;
  const [low, high] = data.differenceScale.words;
  const scale = { ...data.differenceScale, words: [`${one.name} keeps more ${low}`, `${high} ${other.name} keeps more`] };
  return {
    name: "difference",
    large: heatBoard(data, `Entropy of ${detail}`, gaps, scale, data.look),
    facts: [
      ["rms", rms.toFixed(2), "nats apart (RMS)"],
      ["noise", Math.hypot(one.error ?? 0, other.error ?? 0).toFixed(2), "from the maps' error"],
    ],
    detail,
    reading: (cell) => `this cell: ${signed(gaps[cell], 2)} nats`,
  };
}

function overlapFigure([one, other], data, b) {
  const [ours, theirs] = [one, other].map(({ depth }) => depth.map((value) => value > b));
  const kinds = {
    missed: theirs.map((yes, i) => yes && !ours[i]),
    added: ours.map((yes, i) => yes && !theirs[i]),
    shared: ours.map((yes, i) => yes && theirs[i]),
  };
  const [missed, added, shared] = Object.values(kinds).map(tally);
  const detail = `${one.name} against ${other.name}`;
  return {
    name: "overlap",
    aside: share(shared, shared + missed + added),
    large: markedBoard(data, `Concepts of ${detail}`, kinds, data.styles, data.look),
    facts: [["n-shared", shared, "shared"], ["n-missed", missed, "missed"], ["n-added", added, "added"]],
    detail: `${detail}. Overlap is the shared part of all three`,
    reading: (cell) => `this cell: ${Object.keys(kinds).find((kind) => kinds[kind][cell]) ?? "no concept"}`,
  };
}

// The figure for evidence that is not there yet. Until the map is, it shows the map's status.
function awaited(panel, data) {
  const { status, progress, failed } = panel.evidence ?? panel;
  return { name: panel.name, colour: panel.colour, aspect: panel.aspect, aside: "", facts: [], large: board(data.picture, data.photo), status, progress, failed };
}

function camFigures(panel, data, b) {
  const map = { ...mapFigure(panel, data, b), small: null, facts: [], reading: null, resting: "" };
  const { cam, layer } = panel.evidence ?? {};
  const beside = { ...awaited(panel, data), aside: "Grad-CAM", detail: `for its predicted class${layer ? `, at ${layer}` : ""}` };
  if (cam) beside.large = heatBoard(data, `Grad-CAM of ${panel.name} on ${data.photo}`, cam, data.camScale, data.look);
  return [map, beside];
}

function paintedFigures(panel, data) {
  return ["most", "least"].map((which, i) => {
    const figure = { ...awaited(panel, data), detail: panel.detail, facts: [["which", `${which} kept`, "painted out"]] };
    const removal = panel.evidence?.removals?.[i];
    if (!removal) return figure;
    const edge = data.look.outline && el("path", { d: border(removal.cells), ...WHITE_LINE, "stroke-width": 0.05 });
    return {
      ...figure,
      aside: removal.prediction,
      large: board(removal.picture, `${data.photo} without the cells that ${panel.name} keeps ${which}`, edge),
      facts: [...figure.facts, ["moved", removal.movement, "feature moved"], ["probability", removal.probability, removal.before]],
    };
  });
}

// These give two figures for each panel, which stand one above the other.
const PAIRED = { "Grad-CAM": camFigures, "Paint it out": paintedFigures };
const columnsOf = (data) => (PAIRED[data.show] ? Math.max(2, data.panels.length) : null);

function figuresOf(data, b) {
  if (PAIRED[data.show]) {
    const pairs = data.panels.map((panel) => PAIRED[data.show](panel, data, b));
    return [0, 1].flatMap((row) => pairs.map((pair) => pair[row]));
  }
  if (data.show === "map and concepts") {
    const parts = { entropy: "The map", concepts: "Its concepts" };
    return Object.entries(parts).map(([show, name]) => ({ ...briefFigure(data.panels[0], { ...data, show }, b), name }));
  }
  const figures = data.panels.map((panel) => (data.brief ? briefFigure : mapFigure)(panel, data, b));
  if (data.show === "parts") return [partsFigure(data), ...figures.map((figure, i) => conceptsByPart(figure, data.panels[i], data, b))];
  const having = (key) => data.panels.every((panel) => panel[key]);
  const third =
    (data.show === "difference" && having("entropy") && differenceFigure(data.panels, data)) ||
    (data.show === "overlap" && having("depth") && overlapFigure(data.panels, data, b));
  return third ? [...figures, { colour: "#7F8791", aside: "", aspect: data.panels[0].aspect, ...third }] : figures;
}

// The keys of what these boards show, and of nothing else.
function keysOf({ show, styles, outlined, parts }, boards) {
  if (show === "Paint it out") return [["A fifth of the cells is painted out: those that the map says are kept most, or least. A true map makes the first matter more."]];
  const drawn = (kind) => boards.some((svg) => svg?.classList.contains(kind) || svg?.querySelector(`path.${kind}:not([d=""])`));
  const scales = [...new Set(boards.map((svg) => svg?.scale).filter(Boolean))];
  return [
    ...(parts?.numbers ? partKeys(parts) : []),
    ...Object.keys(styles).filter(drawn).map((kind) => markKey(styles[kind])),
    drawn("unsure") && [swatch(1, dots([true])), "too close to call"],
    drawn("outline") && outlineKey(outlined),
    ...scales.map(rampKey),
  ].filter(Boolean);
}

function card(figure) {
  const row = ([kind, value, words, name]) =>
    el("div", { class: `count ${kind}` }, el("b", {}, value), el("span", {}, words, " ", name));
  const status = figure.status && el(
    "div",
    { class: figure.entropy ? "status sharpening" : "status", role: figure.failed ? "alert" : "status" },
    figure.status,
    !figure.failed && el("progress", figure.progress > 0.02 ? { value: figure.progress } : {}),
  );
  figure.readout = el("div", { class: "detail reading" }, figure.resting);
  const facts = el(
    "div",
    { class: "facts" },
    ...figure.facts.map(row),
    figure.before && el("div", { class: "detail before" }, figure.before),
    el("div", { class: "detail" }, figure.detail),
    figure.readout,
    figure.reached === false && el("div", { class: "detail flag" }, "⚠ Never reached its target"),
  );
  const stage = el("div", { class: "stage", style: `--aspect: ${figure.aspect ?? 1}` }, figure.large, status);
  return titled(figure.name, figure.colour, figure.aside, stage, el("footer", {}, figure.small, facts));
}

function setUp(root, data) {
  const [cards, strip, keys] = [el("div", { class: "cards" }), el("div", { class: "strip" }), el("div")];
  const threshold = thresholdControl(data.mostB, (b) => state.update({ b }));
  const reason = el("p", { class: "reason", role: "status" });
  const savers = ["png", "svg"].map((kind) => {
    const button = el("button", { class: "action", "aria-label": `Download as ${kind.toUpperCase()}` }, `↓ ${kind.toUpperCase()}`);
    button.onclick = () => {
      const { data, b } = state;
      const settings = [`${data.photo} · b = ${b.toFixed(2)} nats · ${data.settings}`, data.credit].filter(Boolean);
      const figures = figuresOf(data, b);
      download(printable(figures, keysOf(data, figures.map(({ large }) => large)), settings, columnsOf(data)), `${data.photo} ${data.show}`, kind);
    };
    return button;
  });
  root.append(cards, strip, keys, el("div", { class: "controls" }, threshold.node, reason, ...savers));
  const state = {
    threshold,
    update(changes) {
      const { data, b } = Object.assign(state, changes);
      const figures = figuresOf(data, b);
      threshold.node.hidden = Boolean(data.uncounted || columnsOf(data) || (data.brief && data.show !== "map and concepts"));
      reason.textContent = data.uncounted && !columnsOf(data) ? data.uncounted : "";
      savers.forEach((button) => (button.disabled = figures.some((figure) => figure.status && !figure.failed)));
      cards.style = `--count: ${columnsOf(data) ?? figures.length}`;
      cards.className = columnsOf(data) ? "cards paired" : "cards";
      root.classList.toggle("brief", data.brief);
      root.classList.toggle("by-part", Boolean(data.parts));
      strip.replaceChildren();
      cards.replaceChildren(...figures.map(card));
      [...cards.children].forEach((one, i) => one.style.setProperty("--column", i % data.panels.length));
      keys.replaceChildren(legend(keysOf(data, figures.flatMap(({ large, small }) => [large, small]))));
      const readable = figures.filter((figure) => figure.reading);
      const turnTo = data.parts?.numbers && linkParts(state, readable, strip, keys.firstChild.children);
      linkHover(readable.flatMap(({ large, small }) => [large, small]).filter(Boolean), (cell) => {
        readable.forEach((f) => (f.readout.textContent = cell === null ? (f.resting ?? "") : f.reading(cell)));
        if (turnTo && cell !== null) turnTo(data.parts.numbers[cell]);
      });
    },
  };
  return state;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  const state = (root.state ??= setUp(root, data));
  state.threshold.receive(data.b, (b) => setTriggerValue("b", b));
  if (data.photo !== state.data?.photo) state.part = null;
  state.update({ data, b: state.threshold.b });
}
