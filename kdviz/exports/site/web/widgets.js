// The form above a page. Each control shows a parameter of the address, and gives back its value.
// `usual` is the value that the address leaves out. `resets` are parameters that a change takes out.
let fields = [];

function choose(name, value, usual, resets = []) {
  const isUsual = JSON.stringify(value) === JSON.stringify(usual);
  address.change({ ...Object.fromEntries(resets.map((other) => [other, null])), [name]: isUsual ? null : value });
  redraw();
}

function select(label, name, options, { usual = options[0], words = String, resets } = {}) {
  const value = address.one(name, options, usual);
  const box = el("select", { id: name }, ...options.map((option) => el("option", {}, words(option))));
  box.selectedIndex = options.indexOf(value);
  box.onchange = () => choose(name, options[box.selectedIndex], usual, resets);
  if (options.length > 1) fields.push(el("div", { class: "field" }, el("label", { for: name }, label), box));
  return value;
}

function buttons(label, name, type, options, chosen, words, take) {
  const button = (option, place) => {
    const input = el("input", { type, name, id: `${name} ${place}` });
    input.checked = chosen.includes(option);
    input.onchange = () => take(option);
    return el("label", {}, input, el("span", {}, words(option)));
  };
  if (options.length > 1) fields.push(el("fieldset", {}, el("legend", {}, label), el("div", {}, ...options.map(button))));
}

function choice(label, name, options, { usual = options[0], words = String, resets } = {}) {
  const value = address.one(name, options, usual);
  buttons(label, name, "radio", options, [value], words, (option) => choose(name, option, usual, resets));
  return value;
}

function checks(label, name, options, usual) {
  const values = address.several(name, options, usual);
  const toggled = (option) => options.filter((one) => values.includes(one) !== (one === option));
  buttons(label, name, "checkbox", options, values, String, (option) => choose(name, toggled(option), usual));
  return values;
}

const threshold = () => address.number("b", study.b, 0, study.mostB);
const setThreshold = (b) => address.change({ b: b === study.b ? null : b });

// The page follows the drag, and the form stays as it is until the slider is let go.
function thresholdSlider() {
  const b = threshold();
  const slider = el("input", { type: "range", id: "b", min: 0, max: study.mostB, step: 0.01, value: b });
  const value = el("b", { "aria-hidden": true }, ` = ${b.toFixed(2)} nats`);
  slider.oninput = () => {
    value.textContent = ` = ${slider.valueAsNumber.toFixed(2)} nats`;
    setThreshold(slider.valueAsNumber);
    drawContent();
  };
  slider.onchange = writeAddress;
  fields.push(el("div", { class: "field" }, el("label", { for: "b" }, "Concept threshold b", value), slider));
  return b;
}

function chooseVariant() {
  const distinct = (key) => [...new Set(study.variants.map((variant) => variant[key]))];
  const grain = choice("Maps", "grain", distinct("grain"));
  const planted = study.planted && choice("Tag", "tag", distinct("planted"), { usual: study.planted, words: (name) => study.titles[name] });
  return study.variants.find((variant) => variant.grain === grain && variant.planted === planted);
}

// The networks to picture: one run of each method, and all that are no repeats.
function chooseSeed(variant) {
  if (!study.seeds.length) return variant.networks;
  const seed = select("Training seed", "run", study.seeds.map(([name]) => name), { resets: ["networks", "only"] });
  return variant.networks.filter((network) => new Map(study.seeds).get(seed).includes(network.name));
}

const chooseLayer = (name) => select("Layer", name, study.layers.map(([layer]) => layer));

// By default it is the first photo that has a class, and so counts toward the study's means.
function choosePhoto({ photos }) {
  const usual = (photos.find((photo) => photo.label) ?? photos[0]).name;
  return named(photos, select("Photo", "photo", photos.map((photo) => photo.name), { usual }));
}
