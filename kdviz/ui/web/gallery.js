
// A card for each photo, with a board for each network.
function tile(view, photo, styles) {
  const label = `Concepts of ${view.name} on ${photo.name}`;
  const picture = view.on
    ? markedBoard(photo, label, { off: view.off, on: view.on }, styles, { ...USUAL_LOOK, outline: false })
    : view.entropy
      ? heatBoard(photo, `Entropy map of ${view.name} on ${photo.name}`, view.entropy, photo.scale)
      : board(photo.picture, photo.name);
  const counts = view.on && [el("b", { class: "n-fg" }, view.nFg), " on, ", el("b", { class: "n-bg" }, view.nBg), " off"];
  const name = el("b", { class: "name", style: `color: ${view.colour}` }, view.name);
  return el(
    "span",
    { class: "tile" },
    picture,
    el("span", { class: "layer", title: "The layer shown" }, view.layer),
    el("span", { class: "words" }, name, el("span", { class: "guess" }, view.prediction)),
    el("span", { class: "words counts" }, el("span", {}, ...(counts || [view.note])), el("span", {}, view.ratio)),
  );
}

export default function ({ data, parentElement, setTriggerValue }) {
  const cards = data.photos.map((photo) => {
    const title = el("span", { class: "words title" }, el("b", {}, photo.name), el("span", {}, photo.aside));
    const tiles = photo.views.map((view) => tile(view, { ...photo, scale: data.scale }, data.styles));
    const labelled = photo.labelled && el("span", { class: "words counts" }, "model-labelled foreground");
    const card = el("button", { class: "card", title: photo.credit }, title, el("span", { class: "tiles" }, ...tiles), labelled);
    card.onclick = () => setTriggerValue("open", photo.name);
    return card;
  });
  const root = rootOf(parentElement);
  root.style = `--tiles: ${Math.min(4, data.photos[0].views.length)}`;
  root.replaceChildren(legend([data.styles.on, data.styles.off].map(markKey)), el("div", { class: "cards" }, ...cards));
}
