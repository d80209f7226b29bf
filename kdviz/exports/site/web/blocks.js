// The report pages. Python wrote their HTML, with users' text escaped. This fills in their choices,
// charts and photos.
let plotly;

async function loadPlotly() {
  document.head.append(el("script", {}, await unpacked("packed-plotly")));
  return window.Plotly;
}

// Each choice gives way to its chosen option, which may hold further choices.
function makeChoices(page) {
  const chosen = new Map();
  for (let place; (place = page.querySelector("[data-choice]")); ) {
    const { name, label, options, usual, inline } = JSON.parse(place.dataset.choice);
    const before = fields.length;
    if (!chosen.has(name)) chosen.set(name, select(label, name, options, { usual: usual ?? options[0], ...PAGED }));
    if (inline) {
      if (!place.previousElementSibling?.matches(".widgets")) place.before(el("div", { class: "widgets" }));
      place.previousElementSibling.append(...fields.splice(before));
    }
    place.replaceWith(place.children[options.indexOf(chosen.get(name))].content);
  }
}

// The dotted line that is named "b" moves to `b`.
async function drawChart(place, variant, b) {
  const { data, layout, links } = structuredClone(variant.charts[place.dataset.chart]);
  place.style.height = `${layout.height}px`;
  if (links.length) place.parentElement.nextElementSibling.append(" Click a bar to see its photos below.");
  layout.shapes?.filter(({ name }) => name === "b").forEach((line) => (line.x0 = line.x1 = b));
  const Plotly = await (plotly ??= loadPlotly());
  if (!place.isConnected) return;
  const { color, fontFamily } = getComputedStyle(place);
  const axis = { gridcolor: "#7f879130", zerolinecolor: "#7f879170", automargin: true, fixedrange: true };
  const clear = "rgba(0,0,0,0)";
  const template = { layout: { font: { color, family: fontFamily }, paper_bgcolor: clear, plot_bgcolor: clear, xaxis: axis, yaxis: axis } };
  await Plotly.newPlot(place, data, { ...layout, template }, { displayModeBar: false, responsive: true });
  place.on("plotly_click", ({ points: [{ curveNumber, pointIndex }] }) => {
    if (!links.length) return;
    address.change({ ...links[curveNumber][pointIndex], page: null });
    setTimeout(() => (redraw(), document.querySelector("[data-photos]").scrollIntoView({ block: "nearest" })));
  });
}

function drawPhotos(place, variant) {
  const { name, networks, layer, labels, sets } = JSON.parse(place.dataset.photos);
  const before = fields.length;
  const { words, held, counts } = sets[choice("Photos", `${name}.photos`, Object.keys(sets), PAGED)];
  const label = select("Class", `${name}.class`, [null, ...labels], { words: (text) => text ?? "any", ...PAGED });
  const photos = held.map((one) => named(variant.photos, one)).filter((photo) => [null, photo.label].includes(label));
  const count = counts.reduce((sum, [own, more]) => sum + ([null, own].includes(label) ? more : 0), 0);
  const shown = networks.map((one) => named(variant.networks, one));
  place.append(
    el("div", { class: "widgets" }, ...fields.splice(before)),
    aside(`${words}: ${count}${photos.length < count ? `, of which this file holds ${photos.length}` : ""}`),
    ...(photos.length ? cards(photos, shown, layer, threshold(), (photo) => photo.label, { networks: namesOf(shown.filter(hasMaps)) }) : []),
  );
}

function written(html, variant, b) {
  const page = Object.assign(el("div", { class: "kdviz-blocks" }), { innerHTML: html });
  makeChoices(page);
  page.querySelectorAll("[data-chart]").forEach((place) => drawChart(place, variant, b));
  page.querySelectorAll("[data-photos]").forEach((place) => drawPhotos(place, variant));
  page.querySelectorAll("[data-picture]").forEach((image) => (image.src = study.pictures[image.dataset.picture]));
  page.querySelectorAll("[data-compare]").forEach((link) => (link.href = address.link("compare", JSON.parse(link.dataset.compare))));
  return page;
}

function findingsPage(variant) {
  const asked = threshold();
  const stored = variant.findings.map(({ b }) => b);
  const b = stored.reduce((best, one) => (Math.abs(one - asked) < Math.abs(best - asked) ? one : best));
  const box = el("select", { id: "b" }, ...stored.map((value) => el("option", {}, value)));
  box.selectedIndex = stored.indexOf(b);
  box.onchange = () => choose("b", stored[box.selectedIndex], study.b);
  fields.push(el("div", { class: "field" }, el("label", { for: "b" }, "Concept threshold b, in nats"), box));
  return [
    ...study.headings.findings,
    b !== asked && notice(`This file has no findings for b = ${asked}. These are for ${b}, the nearest that it has.`),
    written(variant.findings[stored.indexOf(b)].html, variant, b),
  ];
}

const partsPage = (variant) => [...study.headings.parts, written(variant.partsPage, variant)];
const diagnosisPage = (variant) => [...study.headings.diagnosis, written(study.diagnosis, variant)];
const likenessPage = (variant) => [...study.headings.likeness, written(variant.likeness, variant)];
