
// The parts of one photo. `parts.numbers` gives each cell's, and `parts.known` each part's name,
// colour and pictures. Sixteen colours are too many to tell apart, so a part has its number too.
const NAMED_PARTS = 3; // under a panel
const OTHER_PHOTOS = 8;

const cellsOfPart = (parts, part) => parts.numbers.map((own) => own === part);
const partsAmong = (parts, cells) => [...new Set(parts.numbers.filter((_, i) => cells?.[i] ?? true))].sort((a, b) => a - b);
const meanOf = (values) => values.reduce((sum, value) => sum + value) / values.length;
const keepOf = (entropy, cells) => meanOf(entropy) - meanOf(entropy.filter((_, i) => cells[i]));

function partNumber(part, x, y, size) {
  const type = { "font-size": size, "font-weight": "bold", "text-anchor": "middle", "stroke-width": size / 5, "stroke-linejoin": "round" };
  return el("text", { x, y: y + 0.35 * size, fill: "#fff", stroke: NIGHT, "paint-order": "stroke", ...type }, part);
}

const partSwatch = (parts, part) => swatch(1.2, el("rect", { width: 1.2, height: 1, fill: parts.known[part].colour }), partNumber(part, 0.6, 0.5, 0.72));

// Each of the `cells` takes the colour of its part, in place of the photo's own.
function tints(parts, cells, opacity) {
  return partsAmong(parts, cells).map((part) => {
    const own = cellsOfPart(parts, part).map((yes, i) => yes && (cells?.[i] ?? true));
    const fill = { class: "tint", "data-part": part, d: squares(own), fill: parts.known[part].colour, opacity, "shape-rendering": "crispEdges" };
    const grey = { d: fill.d, fill: "#808080", style: "mix-blend-mode: saturation", "shape-rendering": "crispEdges" };
    return el("g", {}, el("path", grey), el("path", fill), el("path", { d: border(own), fill: "none", stroke: NIGHT, "stroke-width": 0.06 }));
  });
}

// The number stands on the part's cell that has most of the part close by.
function numbered(parts, part) {
  const places = cellsOfPart(parts, part).flatMap((yes, i) => (yes ? [[i % GRID, Math.floor(i / GRID)]] : []));
  const near = places.map(([x, y]) => places.reduce((sum, [u, v]) => sum + 1 / (1 + (x - u) ** 2 + (y - v) ** 2), 0));
  const [x, y] = places[near.indexOf(Math.max(...near))];
  return places.length > 2 && partNumber(part, x + 0.5, y + 0.5, 0.95);
}

function partsFigure(data) {
  const { parts, look } = data;
  const figure = { name: "parts", colour: "#7F8791", aside: "", aspect: data.panels[0].aspect, facts: [] };
  if (!parts.numbers) return { ...figure, ...parts.awaited, large: board(data.picture, data.photo) };
  const layers = [...tints(parts, null, 0.65 * look.opacity), ...partsAmong(parts).map((part) => numbered(parts, part))];
  return { ...figure, large: board(data.picture, `The parts of ${data.photo}`, ...layers), reading: () => "" };
}

// A network's concepts in the colours of their parts. With no concepts to count, it shows the map.
function conceptsByPart(figure, panel, data, b) {
  const { parts, look } = data;
  if (!(parts.numbers && panel.entropy)) return figure;
  const found = panel.depth?.map((depth) => depth > b);
  const conceptsOn = (part) => tally(cellsOfPart(parts, part).filter((_, i) => found[i]));
  const ofPart = (part) => `${found ? `${conceptsOn(part)} on ` : ""}this part, keep ${signed(keepOf(panel.entropy, cellsOfPart(parts, part)), 2)}`;
  const byPart = { ...figure, small: null, resting: "", ofPart, reading: (cell) => ofPart(parts.numbers[cell]) };
  if (!found) return byPart;
  const counts = partsAmong(parts, found).map((part) => [part, conceptsOn(part)]);
  counts.sort((one, other) => other[1] - one[1]);
  const facts = counts.slice(0, NAMED_PARTS).map(([part, count]) => ["on-part", count, `on ${parts.known[part].name}`, partSwatch(parts, part)]);
  const others = counts.slice(NAMED_PARTS).reduce((sum, [, count]) => sum + count, 0);
  if (others || !counts.length) facts.push(["on-others", others, others ? "on other parts" : "concepts"]);
  const dim = el("path", { d: squares(found.map((yes) => !yes)), fill: NIGHT, opacity: 0.6 * look.opacity, "shape-rendering": "crispEdges" });
  const large = board(data.picture, `Concepts of ${panel.name} on ${data.photo}, by part`, dim, ...tints(parts, found, 0.8 * look.opacity));
  return { ...byPart, large, facts, leading: counts[0] };
}

const partKeys = (parts) => [...partsAmong(parts).map((part) => [partSwatch(parts, part), parts.known[part].name]), [parts.words]];

// Shows one part in `strip`, as it is in other photos, and outlines it on the figures. It gives back
// the function that turns to a part. The first of the legend's `keys` are `partKeys`, and call it too.
function linkParts(state, figures, strip, keys) {
  const { parts } = state.data;
  const present = partsAmong(parts);
  const edges = figures.map(({ large }) => large.appendChild(el("path", { class: "pointed", ...WHITE_LINE, "stroke-width": 0.13 })));
  const turnTo = (part) => {
    const { name, pictures } = parts.known[(state.part = part)];
    const others = pictures.filter((one) => one.photo !== parts.photo).slice(0, OTHER_PHOTOS);
    const words = el("div", {}, el("b", {}, partSwatch(parts, part), name), el("small", {}, others.length ? "in other photos. Point at any cell" : "is in no other photo"));
    strip.replaceChildren(words, ...others.map((one) => el("img", { src: one.picture, alt: `${name} in ${one.photo}`, title: one.words })));
    for (const figure of figures) figure.readout.textContent = figure.resting = figure.ofPart?.(part) ?? "";
    edges.forEach((edge) => edge.setAttribute("d", border(cellsOfPart(parts, part))));
  };
  present.forEach((part, place) => {
    keys[place].tabIndex = 0;
    keys[place].onpointerenter = keys[place].onfocus = () => turnTo(part);
  });
  const fullest = figures.map(({ leading }) => leading).filter(Boolean).sort((one, other) => other[1] - one[1])[0]?.[0];
  const middle = parts.numbers[(GRID * (GRID + 1)) / 2];
  turnTo([state.part, parts.chosen, fullest, middle].find((part) => present.includes(part)));
  return (part) => part === state.part || turnTo(part);
}
