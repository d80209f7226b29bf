// The pages that show photos, drawn by the app's own components. A page gives its heading, the
// question beside that, and its content.
const PAGE = 12; // cards
const AT_FIRST = 6; // networks side by side
const PAGED = { resets: ["page"] };
const ORDERS = {
  name: "name",
  λ: "λ, share on the object",
  N_fg: "N_fg, concepts on the object",
  gap: "gap, student to baseline",
  KL: "KL, from the teacher",
  "map likeness": "map likeness, to the teacher",
};

const notice = (words) => el("p", { class: "kdviz-note" }, words);
const aside = (words) => words && el("p", { class: "kdviz-aside" }, words);
const hasMaps = (network) => network.layers.length > 0;
const withoutMaps = (variant) => variant.networks.map((network) => aside(network.noMaps));
const namesOf = (items) => items.map((item) => item.name);
const firstStudent = (networks) => networks.find((network) => network.role === "student") ?? networks[0];
const aboutPhoto = (photo) => [photo.problem, photo.label && `Class: ${photo.label}`, photo.remark && `The foreground is ${photo.remark}.`, photo.credit && `Photo: ${photo.credit}`].map(aside);

function component(name, data, receive = () => {}) {
  const host = el("div", { "data-component": name });
  const parentElement = host.attachShadow({ mode: "open" });
  parentElement.append(el("style", {}, COMPONENTS[name].css));
  const setTriggerValue = (_, value) => {
    receive(value);
    writeAddress();
  };
  COMPONENTS[name].draw({ data: { styles: study.styles, scale: study.scale, ...data }, parentElement, setTriggerValue });
  return host;
}

function tileOf(network, chosenLayer, photo, b) {
  const layer = matchingLayer(network, chosenLayer) ?? network.layers[0];
  const { entropy } = (layer && mapOf(network, layer, photo, lastOf(network))) ?? {};
  const { name, colour, aspect } = network;
  const tile = { name, colour, aspect, layer: layer?.name ?? "", prediction: network.predictions.at(-1)[photo.row]?.[0] ?? "" };
  if (!entropy) return { ...tile, note: layer ? "no map" : "has no maps" };
  if (photo.uncounted) return { ...tile, note: "no object marked", entropy };
  return { ...tile, ...countConcepts(entropy, photo.foreground, b) };
}

// One page of cards, and the buttons that turn it. `asideOf` gives a few words for a photo.
function cards(photos, networks, layer, b, asideOf, view) {
  const pages = Array.from({ length: Math.ceil(photos.length / PAGE) }, (_, place) => place + 1);
  const page = address.one("page", pages);
  const shown = photos.slice(PAGE * (page - 1), PAGE * page).map((photo) => ({
    ...photo,
    aside: asideOf(photo),
    views: networks.map((network) => tileOf(network, layer, photo, b)),
    link: address.link("compare", { photo: photo.name, layer: !layer || layer === study.layers[0][0] ? null : layer, ...view }),
  }));
  const turn = (to) => {
    const button = el("button", { id: `page ${to}`, "aria-label": `Page ${to}`, "aria-current": to === page }, to);
    button.onclick = () => choose("page", to, 1);
    return button;
  };
  const oneLayer = new Set(shown[0].views.map((tile) => tile.layer).filter(Boolean)).size <= 1;
  return [component("gallery", { photos: shown, oneLayer }), ...(pages.length > 1 ? [el("div", { class: "pages" }, ...pages.map(turn))] : [])];
}

// It filters and sorts as findings/gallery.py does, and a test holds the two equal.
function galleryPage(variant) {
  const usual = chooseSeed(variant);
  const layer = chooseLayer("gallery.layer");
  const only = select("Network", "only", [null, ...namesOf(variant.networks)], { words: (name) => name ?? "all networks", ...PAGED });
  const networks = only === null ? usual : [named(variant.networks, only)];
  const lead = firstStudent(networks);
  const pairs = [...usual, ...variant.networks]
    .filter((network) => network.role === "student" && named(variant.networks, network.baseline))
    .map((network) => [network, named(variant.networks, network.baseline)])
    .filter((pair) => pair.every((network) => matchingLayer(network, layer)));
  const pair = pairs.find((both) => both.includes(lead)) ?? pairs[0];
  const orders = Object.keys(ORDERS).filter((order) => ["name", "λ", "N_fg"].includes(order) || lead.against[order] || (order === "gap" && pair));
  const spelled = select("Sort by", "sort", orders.map((name) => ORDERS[name]), PAGED);
  const order = orders.find((name) => ORDERS[name] === spelled);
  const reverse = choice("First", "reverse", [false, true], { words: (is) => (order === "name" ? ["A", "Z"] : ["highest", "lowest"])[+is], ...PAGED });
  const sampled = variant.photos.filter((photo) => photo.sampled);
  const labels = [...new Set(sampled.map((photo) => photo.label).filter(Boolean))].sort();
  const label = select("Class", "class", [null, ...labels], { words: (name) => name ?? "any", ...PAGED });
  const outcome = select("Prediction", "prediction", ["any", "right", "wrong"], PAGED);
  const changes = [null, ...(lead.against.lost ? Object.keys(study.changes) : [])];
  const change = select(`${lead.name} against its teacher`, "change", changes, { words: (kind) => (kind ? `${kind}: ${study.changes[kind]}` : "any"), ...PAGED });
  const b = thresholdSlider();

  const valueOf = (photo) => {
    if (order === "name") return -photo.row;
    if (lead.against[order]) return lead.against[order][photo.row];
    const [one, other] = (order === "gap" ? pair : [lead]).map((network) => tileOf(network, layer, photo, b));
    const value = { λ: one.ratio, N_fg: one.nFg, gap: one.nFg - other?.nFg }[order];
    return Number.isFinite(value) ? value : null;
  };
  const has = (mark, photo) => networks.some((network) => network.predictions.at(-1)[photo.row]?.[0].startsWith(mark));
  const fits = (photo) => outcome === "any" || (outcome === "wrong" ? has("✗", photo) : has("✓", photo) && !has("✗", photo));
  const values = new Map(sampled.map((photo) => [photo, valueOf(photo)]));
  const rank = (value) => (value === null ? -Number.MAX_VALUE : (reverse ? -1 : 1) * (order === "gap" ? Math.abs(value) : value));
  const kept = sampled
    .filter((photo) => [null, photo.label].includes(label) && fits(photo) && (!change || lead.against[change][photo.row] === 1))
    .sort((one, other) => Math.sign(rank(values.get(other)) - rank(values.get(one))));
  const asideOf = (photo) => (order === "name" || values.get(photo) === null ? photo.label : `${order} ${signed(values.get(photo), ["gap", "N_fg"].includes(order) ? 0 : 2)}`);
  return [
    study.headings.gallery,
    "",
    Object.assign(el("p"), { innerHTML: study.lead }),
    study.colourKey && Object.assign(el("div"), { innerHTML: study.colourKey }),
    ...withoutMaps(variant),
    order !== "name" && aside(`Sorted by ${spelled}, for ${order === "gap" ? namesOf(pair).join(" and ") : lead.name}.`),
    ...(kept.length ? cards(kept, networks, layer, b, asideOf, { networks: only === null ? null : namesOf(networks.filter(hasMaps)) }) : [notice("No photo of this file is left. Widen the filters.")]),
    aside("“on” and “off” count the concepts on the object (N_fg) and off it (N_bg). They show where a network keeps information, not how much. ✓ and ✗ mark its prediction."),
    aside(variant.kind),
  ];
}

// A network stands at its measured epoch that is nearest to `epoch`.
function panelOf(network, chosenLayer, photo, epoch) {
  const layer = matchingLayer(network, chosenLayer) ?? network.layers[0];
  const gaps = network.epochs.map((own) => Math.abs(own - epoch));
  const at = gaps.indexOf(Math.min(...gaps));
  const when = network.epochs[at] !== null && `${network.unit} ${network.epochs[at]}`;
  const { name, colour, aspect } = network;
  const panel = { name, colour, aspect, detail: [when, layer.name].filter(Boolean).join(" · "), prediction: network.predictions[at][photo.row]?.join(" ") };
  const map = mapOf(network, layer, photo, at);
  if (!map) return { ...panel, status: "This map was not measured.", failed: true };
  return { ...panel, ...map, depth: photo.uncounted ? null : depthOf(map.entropy, photo.foreground) };
}

// At first a student: for the overlap against its teacher, and else against its baseline.
function chooseTwo(networks, show) {
  const one = named(networks, select("Set", "first", namesOf(networks), { usual: firstStudent(networks).name }));
  const others = networks.filter((network) => network !== one);
  const usual = (named(others, show === "overlap" ? one.teacher : one.baseline) ?? others[0]).name;
  return [one, named(others, select("against", `${show}.with`, namesOf(others), { usual }))];
}

// The photo under each alteration, with what the last checkpoints took it for.
function alteredPhotos(photo, networks) {
  if (!photo.altered?.length) return [];
  const unaltered = { title: "As it is", picture: photo.picture, said: networks.map((network) => [network.name, network.predictions.at(-1)[photo.row]]) };
  const columns = [unaltered, ...photo.altered];
  const head = ({ title, picture }) => el("th", { scope: "col" }, el("img", { src: picture, alt: "" }), title);
  const cell = ([words, probability] = ["–", ""]) => el("td", { class: words.startsWith("✗") ? "wrong" : "" }, words, el("small", {}, probability));
  const row = ({ name, colour }) => el("tr", {}, el("th", { scope: "row", style: `color: ${colour}` }, name), ...columns.map(({ said }) => cell(new Map(said).get(name) ?? undefined)));
  const table = el("table", { class: "kdviz-table altered", "aria-label": "Altered photos" }, el("thead", {}, el("tr", {}, el("td"), ...columns.map(head))), el("tbody", {}, ...networks.map(row)));
  return [
    el("h2", {}, "Alter the photo"),
    el("div", { class: "kdviz-scroll", tabindex: 0 }, table),
    aside("What each network takes it for, at its last checkpoint. Maps of altered photos need the networks, so only the app has them."),
  ];
}

function comparePage(variant) {
  const photo = choosePhoto(variant);
  const ofSeed = chooseSeed(variant).filter(hasMaps);
  const asked = address.values.getAll("networks");
  const offered = variant.networks.filter((network) => ofSeed.includes(network) || (hasMaps(network) && asked.includes(network.name)));
  let networks = checks("Networks", "networks", namesOf(offered), namesOf(ofSeed.slice(0, AT_FIRST))).map((name) => named(offered, name));
  if (!networks.length) return [photo.name, "", notice("No network is chosen to compare."), ...withoutMaps(variant)];
  const learners = networks.filter((network) => network.epochs.length > 1);
  const epochs = [...new Set(learners.flatMap((network) => network.epochs))].sort((one, other) => one - other);
  const epoch = select(learners[0]?.unit === "step" ? "Step" : "Epoch", "epoch", epochs, { usual: epochs.at(-1) ?? 0 });
  const layer = chooseLayer("layer");
  const ofTwo = networks.length > 1 ? ["difference", "overlap"] : [];
  const numbers = variant.parts?.numbers[photo.row];
  const show = choice("Show", "show", ["concepts", "entropy", ...(numbers ? ["parts"] : []), ...ofTwo]);
  if (ofTwo.includes(show)) networks = chooseTwo(networks, show);
  const data = {
    ...photo,
    photo: photo.name,
    credit: photo.credit && `Photo: ${photo.credit}`,
    settings: `${study.settings}, maps ${variant.words}${photo.remark && `, ${photo.remark} foreground`} · kdviz ${study.version}`,
    outlined: photo.remark ? `object, ${photo.remark}` : "object",
    b: threshold(),
    mostB: study.mostB,
    show,
    parts: show === "parts" && { ...variant.parts, numbers, photo: photo.name, chosen: address.one("part", [null, ...variant.parts.known.keys()]) },
    brief: false,
    look: USUAL_LOOK,
    differenceScale: study.differenceScales[networks.map((network) => network.colour).join(" ")],
    panels: networks.map((network) => panelOf(network, layer, photo, epoch)),
  };
  return [
    photo.name,
    "What does each keep of it?",
    ...withoutMaps(variant),
    component("panels", data, setThreshold),
    aside("A cell that bears little noise before the layer's output moves has low entropy: its information is kept. A map shows where a layer keeps information, not how much."),
    aside(variant.kind),
    ...alteredPhotos(photo, networks),
    ...aboutPhoto(photo),
  ];
}

// In each of `frames`, a network is at its latest epoch so far, or else at its first.
function trackOf({ network, layer, maps }, photo, frames, b) {
  const { steps, first } = historyOf(maps.map((map) => map.entropy), network.epochs, photo.foreground, b);
  const shown = frames.map((frame) => Math.max(0, network.epochs.findLastIndex((epoch) => epoch <= frame)));
  const frame = (at, place) => ({
    ...steps[at],
    epoch: network.epochs[at],
    distance: layer.distance[at],
    aside: network.epochs[at] === frames[place] ? "" : `${network.unit} ${network.epochs[at]}`,
    facts: { nFg: steps[at].nFg, nBg: steps[at].nBg, distance: layer.distanceWords[at], rho: steps[at].rho },
  });
  const { on, dropped, rho } = steps.at(-1);
  const detour = { kept: on, dropped, rho, first: first.map((epoch) => (epoch === null ? null : frames.indexOf(epoch))) };
  return { name: network.name, layer: layer.name, colour: network.colour, frames: shown.map(frame), detour };
}

function trainingPage(variant) {
  const question = "How did the concepts come and go?";
  if (!variant.networks.filter(hasMaps).some(lastOf)) return ["Training", question, notice("No network of this study has maps of two epochs or more."), ...withoutMaps(variant)];
  const photo = choosePhoto(variant);
  const [networks, chosenLayer, b] = [chooseSeed(variant), chooseLayer("curves"), thresholdSlider()];
  const runs = networks
    .map((network) => ({ network, layer: matchingLayer(network, chosenLayer) }))
    .filter(({ network, layer }) => layer && lastOf(network) && !photo.uncounted)
    .map((run) => ({ ...run, maps: run.network.epochs.map((_, at) => mapOf(run.network, run.layer, photo, at)) }))
    .filter(({ maps }) => maps.every(Boolean));
  if (!runs.length) return [photo.name, question, notice("To play through this photo, it needs a map at every epoch, and both object and background cells.")];

  const epochs = [...new Set(runs.flatMap(({ network }) => network.epochs))].sort((one, other) => one - other);
  const [axis, tracks] = [runs[0].network.unit, runs.map((run) => trackOf(run, photo, epochs, b))];
  const frames = epochs.map((epoch) => `${axis} ${epoch}`);
  const moved = tracks.every((track) => track.frames.every((frame) => frame.distance !== null));
  const lines = (x, y) => tracks.map((track) => ({ colour: track.colour, x: track.frames.map((frame) => frame[x]), y: track.frames.map((frame) => frame[y]) }));
  const earliest = epochs[0] === 0 ? 1 : 0;
  const data = {
    ...photo,
    photo: photo.name,
    axis,
    frames,
    frame: epochs.indexOf(address.one("at", epochs, epochs.at(-1))),
    pace: study.pace,
    tracks,
    charts: [
      { title: "Concepts on the object", axis: moved ? "weight distance" : axis, lines: lines(moved ? "distance" : "epoch", "nFg") },
      { title: "ρ, share still held", axis, lines: lines("epoch", "rho") },
    ],
    timeScale: { low: earliest, high: frames.length - 1, stops: study.timeStops, words: [frames[earliest], frames.at(-1)] },
  };
  return [
    photo.name,
    question,
    component("scrubber", data, (frame) => address.change({ at: epochs[frame] })),
    aside("Weight distance is the length of the path that the weights took. ρ is the share of the object's concepts tried so far that are still held: 1 means no detour, and noise alone keeps it lower."),
    written(variant.partsInTraining, variant),
    aside(variant.kind),
    ...aboutPhoto(photo),
  ];
}
