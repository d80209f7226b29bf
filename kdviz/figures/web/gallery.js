
// A card for each photo, with a board for each network.
function tile(view, photo, { styles, scale, oneLayer }) {
  const picture = view.on
    ? regionBoard(photo, `Concepts of ${view.name} on ${photo.name}`, { off: view.off, on: view.on }, styles)
    : view.entropy
      ? heatBoard(photo, `Entropy map of ${view.name} on ${photo.name}`, view.entropy, scale)
      : board(photo.picture, photo.name);
  const counts = view.on && [el("b", { class: "n-fg" }, view.nFg), " on, ", el("b", { class: "n-bg" }, view.nBg), " off"];
  const name = el("b", { class: "name", style: `color: ${view.colour}`, title: `${view.name} at ${view.layer}` }, view.name);
  const guess = el("span", { class: view.prediction.startsWith("✗") ? "guess wrong" : "guess" }, view.prediction);
  return el(
    "span",
    { class: "tile", style: `--aspect: ${view.aspect}` },
    picture,
    !oneLayer && el("span", { class: "layer", title: "The layer shown" }, view.layer),
    el("span", { class: "words" }, name),
    el("span", { class: "words" }, el("span", { class: "counts" }, ...(counts || [view.note])), guess),
  );
}

export default function ({ data, parentElement }) {
  const cards = data.photos.map((photo) => {
    const title = el("span", { class: "words title" }, el("b", {}, photo.name), el("span", {}, photo.aside));
    const tiles = photo.views.map((view) => tile(view, photo, data));
    const remark = photo.remark && el("span", { class: "words counts" }, `${photo.remark} foreground`);
    const card = el("a", { class: "card", href: photo.link, title: photo.credit }, title, el("span", { class: "tiles" }, ...tiles), remark || null);
    card.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      window.openAddress(photo.link);
    };
    return card;
  });
  const root = rootOf(parentElement);
  const views = data.photos.flatMap((photo) => photo.views);
  const marks = views.some((view) => view.on) ? [data.styles.on, data.styles.off].map(regionKey) : [];
  const heat = views.some((view) => view.entropy && !view.on);
  const keys = [...marks, ...(heat ? [rampKey(data.scale)] : []), ["Click a photo to look closer."]];
  root.style = `--tiles: ${Math.min(4, data.photos[0].views.length)}`;
  root.replaceChildren(legend(keys), el("div", { class: "cards" }, ...cards));
}
