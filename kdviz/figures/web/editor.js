
// A picture on which to drag a box or click a cell.
const LEAST_DRAG = 0.03; // of the board; anything shorter is a click

function layersOf(data) {
  const lines = Array.from({ length: GRID - 1 }, (_, i) => `M${i + 1} 0v${GRID}M0 ${i + 1}h${GRID}`);
  const whole = { width: GRID, height: GRID };
  return [
    el("image", { href: data.picture, ...whole, preserveAspectRatio: "none" }),
    data.mask && el("mask", { id: "object" }, el("image", { href: data.mask, ...whole, preserveAspectRatio: "none" })),
    data.mask && el("rect", { ...whole, fill: data.colour, opacity: 0.4, mask: "url(#object)" }),
    el("path", { class: "grid", d: lines.join("") }),
    data.foreground && el("path", { class: "outline", d: border(data.foreground) }),
  ].filter(Boolean);
}

// The board is built once, so that a rerun does not break off a drag or a click.
function setUp(root, label) {
  const [layers, frame] = [el("g", { "pointer-events": "none" }), el("rect", { class: "frame" })];
  const svg = root.appendChild(board("", label));
  svg.replaceChildren(el("rect", { width: GRID, height: GRID, fill: "transparent" }), layers, frame);
  const state = { layers, waiting: [], count: 0 };
  const send = (mark) => {
    state.waiting.push({ ...mark, number: ++state.count });
    state.send([...state.waiting]);
  };
  const outline = ([x, y, right, bottom]) => {
    for (const [name, value] of Object.entries({ x, y, width: right - x, height: bottom - y })) frame.setAttribute(name, value * GRID);
  };

  let start = null;
  const edges = (event) => {
    const [x, y] = pointer(event, svg);
    return [Math.min(x, start[0]), Math.min(y, start[1]), Math.max(x, start[0]), Math.max(y, start[1])];
  };
  svg.onpointerdown = (event) => {
    event.preventDefault();
    start = pointer(event, svg);
    svg.setPointerCapture(event.pointerId);
  };
  svg.onpointermove = (event) => start && outline(edges(event));
  svg.onpointerup = (event) => {
    if (!start) return;
    const box = edges(event);
    const sides = [box[2] - box[0], box[3] - box[1]];
    if (Math.min(...sides) >= LEAST_DRAG) send({ box });
    else if (Math.max(...sides) < LEAST_DRAG) send({ cell: cellAt(start) });
    outline([0, 0, 0, 0]);
    start = null;
  };
  return state;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  const state = (root.state ??= setUp(root, data.label));
  state.send = (marks) => setTriggerValue("marks", marks);
  state.count = Math.max(state.count, data.taken);
  state.waiting = state.waiting.filter((mark) => mark.number > data.taken);
  const drawn = data.picture + data.mask + data.foreground;
  if (state.drawn !== drawn) state.layers.replaceChildren(...layersOf(data));
  state.drawn = drawn;
}
