
// A card for each photo, with a board for each network. The site counts a view's concepts itself. The
// app gives its `depth`, H̄ − H for each cell, and they are counted here while b is dragged.
const hasConcepts = (view) => Boolean(view.depth ?? view.on);

// Gives the tile, and a function that draws its concepts at a b and leaves the photo in place.
function tile(view, photo, { styles, scale, oneLayer }) {
  const picture = hasConcepts(view)
    ? board(photo.picture, `Concepts of ${view.name} on ${photo.name}`)
    : view.entropy
      ? heatBoard(photo, `Entropy map of ${view.name} on ${photo.name}`, view.entropy, scale)
      : board(photo.picture, photo.name);
  const counts = el("span", { class: "counts" }, view.note);
  const name = el("b", { class: "name", style: `--role: ${view.colour}`, title: `${view.name} at ${view.layer}` }, view.name);
  const guess = el("span", { class: view.prediction.startsWith("✗") ? "guess wrong" : "guess" }, view.prediction);
  const node = el(
    "span",
    { class: "tile", style: `--aspect: ${view.aspect}` },
    picture,
    !oneLayer && el("span", { class: "layer", title: "The layer shown" }, view.layer),
    el("span", { class: "words" }, name),
    el("span", { class: "words" }, counts, guess),
  );
  const regions = hasConcepts(view) && picture.appendChild(el("g"));
  const draw = (b) => {
    if (!regions) return;
    const { on, off } = view.depth ? conceptsAt(view.depth, photo.foreground, b) : view;
    regions.replaceChildren(region(off, styles.off, "off"), region(on, styles.on, "on"));
    counts.replaceChildren(el("b", { class: "n-fg" }, tally(on)), " on, ", el("b", { class: "n-bg" }, tally(off)), " off");
  };
  return { node, draw };
}

function card(photo, tiles) {
  const title = el("span", { class: "words title" }, el("b", {}, photo.name), el("span", {}, photo.aside));
  const remark = photo.remark && el("span", { class: "words counts" }, `${photo.remark} foreground`);
  const boards = el("span", { class: "tiles" }, ...tiles.map(({ node }) => node));
  const link = el("a", { class: "card", href: photo.link, title: photo.credit }, title, boards, remark || null);
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    window.openAddress(photo.link);
  };
  return link;
}

function setUp(root, { mostB }) {
  const state = { keys: el("div"), cards: el("div", { class: "cards" }), tiles: [] };
  state.draw = (b) => state.tiles.forEach(({ draw }) => draw(b));
  state.threshold = mostB && thresholdControl(mostB, state.draw);
  root.append(...[state.threshold?.node, state.keys, state.cards].filter(Boolean));
  return state;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  const state = (root.state ??= setUp(root, data));
  const views = data.photos.flatMap((photo) => photo.views);
  const marks = views.some(hasConcepts) ? [data.styles.on, data.styles.off].map(regionKey) : [];
  const heat = views.some((view) => view.entropy && !hasConcepts(view));
  const tiles = data.photos.map((photo) => photo.views.map((view) => tile(view, photo, data)));
  if (state.threshold) {
    state.threshold.receive(data.b, (b) => setTriggerValue("b", b));
    state.threshold.node.hidden = !marks.length;
  }
  state.tiles = tiles.flat();
  state.draw(state.threshold?.b);
  root.style = `--tiles: ${Math.min(4, data.photos[0].views.length)}`;
  state.keys.replaceChildren(legend([...marks, ...(heat ? [rampKey(data.scale)] : []), ["Click a photo to look closer."]]));
  state.cards.replaceChildren(...data.photos.map((photo, at) => card(photo, tiles[at])));
}
