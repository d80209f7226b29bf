// Drawing on the 16 × 16 grid. Users' text only ever goes in as text nodes.
const GRID = 16;
const SVG_TAGS = new Set(["svg", "image", "path", "rect", "mask", "g", "text", "circle"]);

function el(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

function board(picture, label, ...layers) {
  const photo = el("image", { href: picture, width: GRID, height: GRID, preserveAspectRatio: "none" });
  const attributes = { class: "board", viewBox: `0 0 ${GRID} ${GRID}`, preserveAspectRatio: "none", role: "img", "aria-label": label };
  return el("svg", attributes, photo, ...layers);
}

// A path of one square for each chosen cell.
function squares(chosen, inset = 0) {
  const side = 1 - 2 * inset;
  const at = (i) => `M${(i % GRID) + inset} ${Math.floor(i / GRID) + inset}`;
  return chosen.map((yes, i) => (yes ? `${at(i)}h${side}v${side}h${-side}z` : "")).join("");
}

// A path along the border between the chosen cells and the rest.
function border(chosen) {
  return chosen
    .map((yes, i) => {
      const [x, y] = [i % GRID, Math.floor(i / GRID)];
      const left = x > 0 && chosen[i - 1] !== yes ? `M${x} ${y}v1` : "";
      return left + (y > 0 && chosen[i - GRID] !== yes ? `M${x} ${y}h1` : "");
    })
    .join("");
}

// Where a pointer is, in fractions of the board.
function pointer(event, svg) {
  const { left, top, width, height } = svg.getBoundingClientRect();
  const clip = (value) => Math.min(1, Math.max(0, value));
  return [clip((event.clientX - left) / width), clip((event.clientY - top) / height)];
}

function cellAt([x, y]) {
  const index = (fraction) => Math.min(GRID - 1, Math.floor(fraction * GRID));
  return index(y) * GRID + index(x);
}

function rootOf(parent) {
  return parent.querySelector(".root") ?? parent.appendChild(el("div", { class: "root" }));
}
