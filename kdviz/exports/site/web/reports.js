// Findings and Likeness. Python wrote their HTML, with users' text escaped, and their charts.
let plotly;

async function loadPlotly() {
  document.head.append(el("script", {}, await unpacked("packed-plotly")));
  return window.Plotly;
}

// `prepare` may change a chart's layout, and `clicked` gets the chart and a clicked point.
function written(html, variant, { prepare = () => {}, clicked = () => {} } = {}) {
  const part = Object.assign(el("div", { class: "written" }), { innerHTML: html });
  part.querySelectorAll("[data-chart]").forEach(async (place) => {
    const chart = structuredClone(variant.charts[place.dataset.chart]);
    place.style.height = `${chart.layout.height}px`;
    prepare(chart.layout);
    const Plotly = await (plotly ??= loadPlotly());
    if (!place.isConnected) return;
    const { color, fontFamily } = getComputedStyle(place);
    const axis = { gridcolor: "#7f879130", zerolinecolor: "#7f879170", automargin: true, fixedrange: true };
    const clear = "rgba(0,0,0,0)";
    const template = { layout: { font: { color, family: fontFamily }, paper_bgcolor: clear, plot_bgcolor: clear, xaxis: axis, yaxis: axis } };
    await Plotly.newPlot(place, chart.data, { ...chart.layout, template }, { displayModeBar: false, responsive: true });
    place.on("plotly_click", ({ points }) => clicked(chart, points[0]));
  });
  return part;
}

function findingsPage(variant) {
  const asked = threshold();
  const stored = variant.findings.map(({ b }) => b);
  const b = stored.reduce((best, one) => (Math.abs(one - asked) < Math.abs(best - asked) ? one : best));
  const box = el("select", { id: "b" }, ...stored.map((value) => el("option", {}, value)));
  box.selectedIndex = stored.indexOf(b);
  box.onchange = () => choose("b", stored[box.selectedIndex], study.b);
  fields.push(el("div", { class: "field" }, el("label", { for: "b" }, "Concept threshold b, in nats"), box));

  const { openings, tables } = variant.findings[stored.indexOf(b)];
  const { html } = named(openings, select("Student", "pair", namesOf(openings)));
  const prepare = ({ shapes = [] }) => shapes.filter(({ name }) => name === "b").forEach((line) => (line.x0 = line.x1 = b));
  return [
    "Findings",
    "Do the three hypotheses hold here, and how sure is that?",
    b !== asked && notice(`This file has no findings for b = ${asked}. These are for ${b}, the nearest that it has.`),
    written(html + tables, variant, { prepare }),
  ];
}

function likenessPage(variant) {
  const heading = ["Likeness", "How like its teacher is the student, and what did it lose?"];
  if (!variant.likeness) return [...heading, notice("This study has no student with a teacher.")];
  const { opening, runs } = variant.likeness;
  const group = select("Look closer at", "likeness.of", [...new Set(runs.map((run) => run.group))]);
  const [own, pictured] = [runs.filter((run) => run.group === group), chooseSeed(variant)];
  const { network, html } = own.find((run) => named(pictured, run.network)) ?? own[0];
  const photos = (change, label = null) => address.link("gallery", { only: network, change, class: label });
  const clicked = ({ labels }, { curveNumber, pointIndex }) => {
    if (labels) location.hash = photos(Object.keys(study.changes)[curveNumber], labels[pointIndex]);
  };
  const { against } = named(variant.networks, network);
  const link = (change) => el("a", { href: photos(change) }, `${tally(against[change])} ${change}`);
  const judged = against.lost.some((value) => value !== null);
  return [
    ...heading,
    written(opening + html, variant, { clicked }),
    judged && el("p", { class: "links" }, `Among this file's photos, ${network} has:`, ...Object.keys(study.changes).map(link)),
  ];
}
