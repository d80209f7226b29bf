
// The panels on screen as one figure for print: black on white, with legend and settings.
const SIDE = 400;
const GAP = 24;
const ACROSS = 4;
const PIXELS_A_PANEL = 1200; // 300 dpi at four inches
const FONT = "Helvetica, Arial, sans-serif";

function widthOf(words, size) {
  const pen = el("canvas").getContext("2d");
  pen.font = `bold ${size}px ${FONT}`;
  return pen.measureText(words).width;
}

// Words that would not fit in `room` are set smaller.
function line(words, x, y, size, room, more = {}) {
  return el("text", { x, y, "font-size": Math.min(size, (size * room) / widthOf(words, size)), ...more }, words);
}

function placed(svg, x, y, width, height) {
  const copy = svg.cloneNode(true);
  for (const [name, value] of Object.entries({ x, y, width, height })) copy.setAttribute(name, value);
  return copy;
}

// A panel that has no map says so, with the reason.
function failure(reason, x, y) {
  const rows = ["No map", ...reason.match(/\S.{0,42}(?=\s|$)|\S{1,43}/g)].slice(0, 12);
  const words = rows.map((row, i) => line(row, x + GAP, y + 60 + 26 * i, i ? 17 : 24, SIDE - 2 * GAP, { fill: "#fff" }));
  return [el("rect", { x, y, width: SIDE, height: SIDE, fill: NIGHT, opacity: 0.8 }), ...words];
}

function printable(figures, keys, settings, columns) {
  const across = columns ?? Math.min(ACROSS, figures.length);
  const [width, pitch] = [Math.max(2, across) * (SIDE + GAP) + GAP, SIDE + 112];
  const parts = figures.flatMap((figure, i) => {
    const [x, y] = [GAP + (i % across) * (SIDE + GAP), GAP + Math.floor(i / across) * pitch];
    return [
      line(figure.name, x, y + 22, 24, 0.55 * SIDE, { fill: figure.colour, "font-weight": "bold" }),
      line(figure.aside, x + SIDE, y + 22, 18, 0.42 * SIDE, { "text-anchor": "end" }),
      placed(figure.large, x, y + 34, SIDE * Math.min(1, figure.aspect ?? 1), SIDE / Math.max(1, figure.aspect ?? 1)),
      ...(figure.failed ? failure(figure.status, x, y + 34) : []),
      line(figure.facts.map(([, value, words]) => `${value} ${words}`).join(" · "), x, y + SIDE + 60, 17, SIDE),
      line([figure.detail, figure.resting].filter(Boolean).join(" · "), x, y + SIDE + 83, 15, SIDE, { fill: "#555" }),
    ];
  });
  let [x, y] = [GAP, GAP + Math.ceil(figures.length / across) * pitch];
  for (const key of keys) {
    const widths = key.map((part) => 8 + (part.wide ? 20 * part.wide : 0.95 * widthOf(part, 16)));
    if (x > GAP && x + widths.reduce((a, b) => a + b) > width - GAP) [x, y] = [GAP, y + 28];
    key.forEach((part, i) => {
      parts.push(part.wide ? placed(part, x, y, 20 * part.wide, 20) : line(part, x, y + 16, 16, width));
      x += widths[i];
    });
    x += 16;
  }
  parts.push(...settings.map((words, i) => line(words, GAP, y + 50 + 20 * i, 14, width - 2 * GAP, { fill: "#555" })));
  const height = y + 50 + 20 * settings.length;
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
