
// Maps and concepts over a photo. All styling is in attributes, so a board can be saved as it is.
const USUAL_LOOK = { opacity: 0.8, smooth: false, outline: true };
const SMOOTH_SIDE = 320;
const NIGHT = "#05070d";
const DIM = 0.35;

const signed = (value, digits) => value.toFixed(digits).replace("-", "−");
const tally = (cells) => cells.filter(Boolean).length;
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

// A function from a value to red, green and blue.
function ramp({ low, high, stops }) {
  const colours = stops.map(channels);
  return (value) => {
    const place = Math.min(1, Math.max(0, (value - low) / (high - low || 1))) * (stops.length - 1);
    const below = Math.min(stops.length - 2, Math.floor(place));
    return colours[below].map((c, i) => Math.round(c + (colours[below + 1][i] - c) * (place - below)));
  };
}

// Each kind of cell has a shape as well as a colour.
const STROKES = {
  frame: "",
  hatch: "m.08 .5l.42 -.42m-.42 .84l.84 -.84m-.42 .84l.42 -.42",
  cross: "m.22 .22l.56 .56m0 -.56l-.56 .56",
  plus: "m.5 .24v.52m-.26 -.26h.52",
};

const strokes = (cells, stroke) => cells.map((yes, i) => (yes ? `M${i % GRID} ${Math.floor(i / GRID)}${stroke}` : "")).join("");

function marks(cells, { shape, colour }, name = "") {
  const inside = strokes(cells, STROKES[shape]);
  const solid = shape === "frame";
  const box = { class: name, d: squares(cells, 0.08), fill: colour, "fill-opacity": solid ? 0.16 : 0 };
  return el(
    "g",
    { stroke: colour, "stroke-width": solid ? 0.13 : 0.08 },
    el("path", { ...box, "stroke-opacity": shape === "cross" ? 0 : 1 }),
    !solid && el("path", { d: inside, fill: "none", "stroke-width": shape === "hatch" ? 0.07 : 0.13 }),
  );
}

const dots = (cells) => el("path", { class: "unsure", d: squares(cells, 0.4), fill: "#fff", stroke: "#000", "stroke-width": 0.04 });
const WHITE_LINE = { fill: "none", stroke: "#fff", "stroke-width": 0.08, "stroke-linecap": "square" };
const outline = (foreground, look) => look.outline && foreground && el("path", { class: "outline", d: border(foreground), ...WHITE_LINE });

// For small pictures: each group of cells is tinted and has one edge, and nothing is dimmed.
function region(cells, { shape, colour }, name = "") {
  const edge = { d: border(cells), fill: "none", "stroke-linecap": "square" };
  return el(
    "g",
    {},
    el("path", { class: name, d: squares(cells), fill: colour, "fill-opacity": 0.3, "shape-rendering": "crispEdges" }),
    el("path", { ...edge, stroke: NIGHT, "stroke-width": 0.3, opacity: 0.55 }),
    el("path", { ...edge, stroke: colour, "stroke-width": 0.17 }),
    shape === "hatch" && el("path", { d: strokes(cells, "m0 1l1 -1"), stroke: colour, "stroke-width": 0.14 }),
  );
}

// `kinds` maps a name in `styles` to its cells. Those stay bright, and the rest is dimmed a little.
function markedBoard(scene, label, kinds, styles, look = USUAL_LOOK) {
  const layers = Object.entries(kinds);
  const rest = layers[0][1].map((_, i) => layers.every(([, cells]) => !cells[i]));
  return board(
    scene.picture,
    label,
    el("path", { class: "dim", d: squares(rest), fill: NIGHT, opacity: DIM * look.opacity, "shape-rendering": "crispEdges" }),
    outline(scene.foreground, look),
    ...layers.map(([name, cells]) => marks(cells, styles[name], name)),
  );
}

function conceptsAt(depth, foreground, b) {
  const side = (wanted) => depth.map((value, i) => value > b && foreground[i] === wanted);
  return { off: side(false), on: side(true) };
}

// `paint` gets the values, interpolated between the cells' centres, and gives a pixel's RGBA.
function raster(values, paint, opacity = 1) {
  const canvas = el("canvas", { width: SMOOTH_SIDE, height: SMOOTH_SIDE });
  const pixels = new ImageData(SMOOTH_SIDE, SMOOTH_SIDE);
  const between = (pixel) => {
    const place = Math.min(GRID - 1, Math.max(0, ((pixel + 0.5) * GRID) / SMOOTH_SIDE - 0.5));
    const first = Math.min(GRID - 2, Math.floor(place));
    return [first, place - first];
  };
  const at = (x, y) => {
    const [[column, u], [row, v]] = [between(x), between(y)];
    const along = (i) => values[i] * (1 - u) + values[i + 1] * u;
    return along(row * GRID + column) * (1 - v) + along((row + 1) * GRID + column) * v;
  };
  for (let y = 0; y < SMOOTH_SIDE; y++) {
    for (let x = 0; x < SMOOTH_SIDE; x++) pixels.data.set(paint(at, x, y), 4 * (y * SMOOTH_SIDE + x));
  }
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return el("image", { class: "smooth", href: canvas.toDataURL(), width: GRID, height: GRID, opacity });
}

function smoothConceptBoard(scene, label, depth, b, styles, look) {
  const [on, off, night] = [styles.on.colour, styles.off.colour, NIGHT].map(channels);
  const paint = (at, x, y) => {
    if (at(x, y) <= b) return [...night, 255 * DIM * look.opacity];
    const edge = Math.min(at(x - 2, y), at(x + 2, y), at(x, y - 2), at(x, y + 2)) <= b;
    if (scene.foreground[cellAt([x / SMOOTH_SIDE, y / SMOOTH_SIDE])]) return [...on, edge ? 255 : 40];
    return [...off, edge || (x + y) % 8 < 2 ? 255 : 0];
  };
  const svg = board(scene.picture, label, raster(depth, paint), outline(scene.foreground, look));
  for (const [kind, cells] of Object.entries(conceptsAt(depth, scene.foreground, b))) svg.classList.toggle(kind, tally(cells) > 0);
  return svg;
}

// A cell whose value is null is left dark.
function heatBoard(scene, label, values, scale, look = USUAL_LOOK) {
  const colour = ramp(scale);
  const cell = (value, i) => {
    const fill = value === null ? { fill: NIGHT, opacity: 0.66 } : { fill: `rgb(${colour(value)})` };
    return el("rect", { x: i % GRID, y: Math.floor(i / GRID), width: 1, height: 1, ...fill });
  };
  const layer = look.smooth
    ? raster(values, (at, x, y) => [...colour(at(x, y)), 255], look.opacity)
    : el("g", { class: "cells", opacity: look.opacity, "shape-rendering": "crispEdges" }, ...values.map(cell));
  const svg = board(scene.picture, label, layer, outline(scene.foreground, look));
  svg.firstChild.setAttribute("style", `filter: grayscale(${Math.min(1, 2 * look.opacity)})`);
  svg.classList.add("heat");
  return Object.assign(svg, { scale });
}

// A legend's entries are lists of words and swatches. A swatch is 1 high and `wide` wide.
function swatch(wide, ...layers) {
  const svg = el("svg", { viewBox: `0 0 ${wide} 1`, "aria-hidden": true }, el("rect", { width: wide, height: 1, fill: "#2a303c" }), ...layers);
  return Object.assign(svg, { wide });
}

const markKey = (style) => [swatch(1, marks([true], style)), style.words];
const regionKey = (style) => [swatch(1, el("rect", { width: 1, height: 1, fill: "#fff" }), region([true], style), marks([true], { ...style, shape: "frame" })), style.words];
const outlineKey = (words = "object") => [swatch(1, el("path", { d: squares([true], 0.2), ...WHITE_LINE })), words];

function rampKey(scale) {
  const [colour, steps] = [ramp(scale), 36];
  const fill = (i) => `rgb(${colour(scale.low + ((scale.high - scale.low) * i) / (steps - 1))})`;
  const bands = Array.from({ length: steps }, (_, i) => el("rect", { x: i / 6, width: 0.3, height: 1, fill: fill(i) }));
  return [scale.words[0], swatch(steps / 6, ...bands), scale.words[1]];
}

const legend = (keys) => el("div", { class: "legend" }, ...keys.map((parts) => el("span", { class: "key" }, ...parts)));

// Hovering over a cell of one board marks it on all, and tells `tell` which it is, or null.
// It gives back the function that does so.
function linkHover(boards, tell = () => {}) {
  const cursors = boards.map((svg) => svg.appendChild(el("path", { class: "cursor", ...WHITE_LINE, "stroke-width": 0.18 })));
  const hover = (cell) => {
    const d = cell === null ? "" : `M${cell % GRID} ${Math.floor(cell / GRID)}h1v1h-1z`;
    cursors.forEach((cursor) => cursor.setAttribute("d", d));
    tell(cell);
  };
  for (const svg of boards) {
    svg.onpointermove = svg.onpointerdown = (event) => hover(cellAt(pointer(event, svg)));
    svg.onpointerleave = (event) => event.pointerType === "mouse" && hover(null);
  }
  return hover;
}

function titled(name, colour, aside, ...content) {
  const header = el("header", {}, el("h2", { title: name }, name), el("span", { class: "prediction" }, aside));
  return el("section", { class: "panel", style: `--role: ${colour}` }, header, ...content);
}
