
// The panels on screen as one figure for print: black on white, with legend and settings.
const SIDE = 400;
const GAP = 24;
const ACROSS = 4;
const PIXELS_A_PANEL = 1200; // 300 dpi at four inches
const FONT = "Helvetica, Arial, sans-serif";

let pen;

function widthOf(words, size) {
  pen ??= el("canvas").getContext("2d");
  pen.font = `bold ${size}px ${FONT}`;
  return pen.measureText(words).width;
}

const LEADING = 1.3; // the distance between lines, in type sizes
const PRINTED_TEXT = "#1C2330";
const IN_TEXT = 0.68; // as in palette.py

function printed(colour) {
  const text = channels(PRINTED_TEXT);
  return `rgb(${channels(colour).map((own, i) => Math.round(IN_TEXT * own + (1 - IN_TEXT) * text[i]))})`;
}

// Breaks at spaces, and within a word that is wider than a line.
function linesOf(words, size, room) {
  const lines = [""];
  for (const character of words) {
    if (character !== " " && widthOf(lines.at(-1) + character, size) > room) {
      const [line, space] = [lines.at(-1), lines.at(-1).lastIndexOf(" ")];
      lines.splice(-1, 1, ...(space > 0 ? [line.slice(0, space), line.slice(space + 1)] : [line, ""]));
    }
    lines.push(lines.pop() + character);
  }
  return lines;
}

// Adds the words to `parts` below `top`, in as many lines as they need, and gives their lower edge.
function write(parts, words, x, top, size, room, more = {}) {
  const lines = words ? linesOf(words, size, room) : [];
  parts.push(...lines.map((line, i) => el("text", { x, y: top + size * (1 + LEADING * i), "font-size": size, ...more }, line)));
  return top + size * LEADING * lines.length;
}

function placed(svg, x, y, width, height) {
  const copy = svg.cloneNode(true);
  for (const [name, value] of Object.entries({ x, y, width, height })) copy.setAttribute(name, value);
  return copy;
}

// A panel's name and what stands beside it, or under it where there is no room.
function heading(parts, { name, colour, aside }, x, top) {
  const bottom = write(parts, name, x, top, 24, SIDE, { fill: printed(colour), "font-weight": "bold" });
  const fits = widthOf(name, 24) + GAP + widthOf(aside, 18) <= SIDE;
  return Math.max(bottom, write(parts, aside, x + SIDE, fits ? top + 6 : bottom, 18, SIDE, { "text-anchor": "end" }));
}

// A panel's picture and the words under it. One that has no map says so, with the reason.
function body(parts, figure, x, top) {
  const aspect = figure.aspect ?? 1;
  parts.push(placed(figure.large, x, top, SIDE * Math.min(1, aspect), SIDE / Math.max(1, aspect)));
  if (figure.failed) {
    parts.push(el("rect", { x, y: top, width: SIDE, height: SIDE, fill: NIGHT, opacity: 0.8 }));
    write(parts, "No map", x + GAP, top + GAP, 24, SIDE, { fill: "#fff" });
  }
  const facts = figure.failed ? figure.status : figure.facts.map(([, value, words]) => `${value} ${words}`).join(" · ");
  const details = [figure.detail, figure.resting].filter(Boolean).join(" · ");
  return write(parts, details, x, write(parts, facts, x, top + SIDE + 8, 17, SIDE), 15, SIDE, { fill: "#555" });
}

function printable(figures, keys, settings, columns) {
  const across = columns ?? Math.min(ACROSS, figures.length);
  const width = Math.max(2, across) * (SIDE + GAP) + GAP;
  const [parts, room] = [[], width - 2 * GAP];
  let [x, y] = [GAP, GAP];
  for (let first = 0; first < figures.length; first += across) {
    const row = figures.slice(first, first + across);
    for (const draw of [heading, body]) y = Math.max(...row.map((figure, i) => draw(parts, figure, GAP + i * (SIDE + GAP), y))) + 3;
    y += GAP - 8;
  }
  let bottom = y;
  for (const key of keys) {
    const widths = key.map((part) => 8 + (part.wide ? 20 * part.wide : widthOf(part, 16)));
    if (x > GAP && x + widths.reduce((a, b) => a + b) > width - GAP) [x, y] = [GAP, bottom + 8];
    key.forEach((part, i) => {
      if (x > GAP && x + widths[i] > width - GAP) [x, y] = [GAP, bottom + 8];
      if (part.wide) parts.push(placed(part, x, y, 20 * part.wide, 20));
      bottom = Math.max(bottom, part.wide ? y + 20 : write(parts, part, x, y, 16, room));
      x += widths[i];
    });
    x += 8;
  }
  const height = Math.ceil(settings.reduce((top, words) => write(parts, words, GAP, top, 14, room, { fill: "#555" }), bottom + 14)) + GAP / 2;
  const page = el("rect", { width, height, fill: "#fff" });
  return el("svg", { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT }, page, ...parts);
}

async function download(svg, name, kind) {
  let file = new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  if (kind === "png") {
    const picture = el("img", { src: URL.createObjectURL(file) });
    await picture.decode();
    const [width, height] = [picture.width, picture.height].map((side) => (side * PIXELS_A_PANEL) / SIDE);
    const canvas = el("canvas", { width, height });
    canvas.getContext("2d").drawImage(picture, 0, 0, width, height);
    URL.revokeObjectURL(picture.src);
    file = await new Promise((done) => canvas.toBlob(done));
  }
  const link = el("a", { href: URL.createObjectURL(file), download: `${name}.${kind}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
