
const LEAST_DRAG = 0.03; // of the board; anything shorter is a click

export default function ({ data, parentElement, setTriggerValue }) {
  const lines = Array.from({ length: GRID - 1 }, (_, i) => `M${i + 1} 0v${GRID}M0 ${i + 1}h${GRID}`);
  const whole = { width: GRID, height: GRID };
  const frame = el("rect", { class: "frame" });
  const svg = board(
    data.picture,
    data.label,
    data.mask && el("mask", { id: "object" }, el("image", { href: data.mask, ...whole, preserveAspectRatio: "none" })),
    data.mask && el("rect", { ...whole, fill: data.colour, opacity: 0.4, mask: "url(#object)" }),
    el("path", { class: "grid", d: lines.join("") }),
    data.foreground && el("path", { class: "outline", d: border(data.foreground) }),
    frame,
  );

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
  svg.onpointermove = (event) => {
    if (!start) return;
    const [x, y, right, bottom] = edges(event).map((edge) => edge * GRID);
    for (const [name, value] of Object.entries({ x, y, width: right - x, height: bottom - y })) {
      frame.setAttribute(name, value);
    }
  };
  svg.onpointerup = (event) => {
    if (!start) return;
    const box = edges(event);
    const sides = [box[2] - box[0], box[3] - box[1]];
    if (Math.min(...sides) >= LEAST_DRAG) setTriggerValue("box", box);
    else if (Math.max(...sides) < LEAST_DRAG) setTriggerValue("cell", cellAt(start));
    start = null;
  };

  // Maps that finish meanwhile rerun the page, which must not break off a drag.
  const root = rootOf(parentElement);
  const state = data.picture + data.mask;
  if (root.state !== state) root.replaceChildren(svg);
  root.state = state;
}
