// The address after "#" alone says what is on screen, as in "#compare?photo=dog&b=0.3". Its
// parameters are those of the app. A page is one entry of the history.
const SHARED = ["grain", "b", "run", "tag"]; // these go along to the next page

const address = {
  page: "",
  values: new URLSearchParams(),
  used: new Set(),
  unknown: [], // a sentence for each thing that a link asked for, and that is not here

  take() {
    const [page, ...query] = location.hash.slice(1).split("?");
    Object.assign(this, { page, values: new URLSearchParams(query.join("?")) });
  },

  // Runs `draw`. Afterwards the address holds only the parameters that it used.
  during(draw) {
    Object.assign(this, { used: new Set(SHARED), unknown: [] });
    draw();
    for (const name of [...this.values.keys()]) if (!this.used.has(name)) this.values.delete(name);
  },

  several(name, options, usual) {
    this.used.add(name);
    if (!this.values.has(name)) return usual;
    const asked = this.values.getAll(name).filter(Boolean);
    const found = options.filter((option) => asked.includes(String(option)));
    const absent = asked.filter((text) => !options.map(String).includes(text));
    if (absent.length) this.reject(name, absent, found);
    return found.length || !absent.length ? found : usual;
  },

  one(name, options, usual = options[0]) {
    return this.several(name, options, [usual])[0] ?? usual;
  },

  number(name, usual, low, high) {
    const value = Number(this.values.get(name) || usual);
    if (value >= low && value <= high) return value;
    this.reject(name, [this.values.get(name)], []);
    return usual;
  },

  reject(name, absent, kept) {
    this.unknown.push(`The address asks for ${name} = “${absent.join("”, “")}”, which is not in this file.`);
    this.change({ [name]: kept.length ? kept : null });
  },

  // Null takes a parameter out.
  change(changes, values = this.values) {
    for (const [name, value] of Object.entries(changes)) {
      values.delete(name);
      if (value !== null) (value.length === 0 ? [""] : [value].flat()).forEach((one) => values.append(name, one));
    }
    return values;
  },

  link(page, changes = {}) {
    const shared = new URLSearchParams([...this.values].filter(([name]) => SHARED.includes(name)));
    return spelled(page, this.change(changes, shared));
  },

  write() {
    history.replaceState(null, "", spelled(this.page, this.values));
  },
};

const spelled = (page, values) => `#${page}${values.size ? `?${values}` : ""}`;
