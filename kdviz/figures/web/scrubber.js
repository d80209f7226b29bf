
// Frames that are all in the browser, so the pictures follow the drag with no round trip.
const CHART = { width: 300, height: 140, left: 34, right: 12, top: 24, bottom: 22 };

function frameBoard(track, frame, data) {
  const label = `${track.name} on ${data.photo}, ${data.frames[frame]}`;
  const { entropy, on, off, dropped } = track.frames[frame];
  if (!on) return heatBoard(data, label, entropy, data.scale);
  return markedBoard(data, label, data.brief ? { dropped, on } : { off, on }, data.styles);
}

function frameFacts({ facts, dropped }, brief) {
  if (!facts) return null;
  const fact = (kind, value, words) => el("span", { class: kind }, el("b", {}, value), ` ${words}`);
  const named = (kind, words, value) => el("span", { class: kind }, `${words} `, el("b", {}, value));
  const rho = named("rho", "ρ", facts.rho?.toFixed(2) ?? "–");
  const parts = brief
    ? [fact("n-fg", facts.nFg, "held"), fact("n-dropped", tally(dropped), "dropped"), rho]
    : [fact("n-fg", facts.nFg, "on"), fact("n-bg", facts.nBg, "off"), named("distance", "distance", facts.distance), rho];
  return el("div", { class: "facts" }, ...parts);
}

// For each frame, whether the followed cell is a concept.
function cellHistory(track, cell, now, data) {
  const step = ({ on, off }, frame) =>
    el("i", { class: `${on[cell] || off[cell] ? "held" : ""} ${frame === now ? "present" : ""}` }, data.frames[frame].split(" ").pop());
  const steps = cell === null ? ["Click a cell to follow it."] : track.frames.map(step);
  return el("div", { class: "followed", title: `Filled at each ${data.axis} at which this cell is a concept` }, ...steps);
}

function ring(cell) {
  const at = { cx: (cell % GRID) + 0.5, cy: Math.floor(cell / GRID) + 0.5, r: 0.95, fill: "none" };
  return [el("circle", { ...at, stroke: NIGHT, "stroke-width": 0.36 }), el("circle", { ...at, class: "ring", stroke: "#fff", "stroke-width": 0.18 })];
}

// A small chart with one line a track. It gives back its node and a function that moves its markers.
function chart({ title, axis, lines }) {
  const { width, height, left, right, top, bottom } = CHART;
  const known = (key) => lines.flatMap((line) => line[key]).filter((value) => value !== null);
  const [lastX, lowY, highY] = [Math.max(...known("x")) || 1, Math.min(0, ...known("y")), Math.max(1e-9, ...known("y"))];
  const x = (value) => left + ((width - left - right) * value) / lastX;
  const y = (value) => height - bottom - ((height - top - bottom) * (value - lowY)) / (highY - lowY);
  const short = (value) => String(Number(value.toPrecision(value < 10 ? 2 : 3)));
  const text = (words, at, anchor, kind = "tick") => el("text", { x: at[0], y: at[1], "text-anchor": anchor, class: kind }, words);
  const paths = lines.map((line, nth) => {
    const points = line.x.flatMap((value, i) => (line.y[i] === null ? [] : [`${x(value)} ${y(line.y[i])}`]));
    const dashes = nth % 2 ? "6 3" : "none";
    return el("path", { class: "line", d: points.length ? `M${points.join("L")}` : "", stroke: line.colour, "stroke-dasharray": dashes });
  });
  const markers = lines.map((line) => el("circle", { class: "marker", r: 5.5, fill: line.colour }));
  const node = el(
    "svg",
    { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${title}, by ${axis}` },
    text(title, [0, 13], "start", "title"),
    el("path", { class: "axes", d: `M${left} ${top}V${height - bottom}H${width - right}` }),
    ...[lowY, highY].map((value) => text(short(value), [left - 7, y(value) + 4], "end")),
    ...[[0, "0"], [lastX / 2, axis], [lastX, short(lastX)]].map(([at, words]) => text(words, [x(at), height - 5], "middle")),
    ...paths,
    ...markers,
  );
  const move = (frame) =>
    lines.forEach((line, i) => {
      markers[i].setAttribute("cx", x(line.x[frame]));
      markers[i].setAttribute("cy", y(line.y[frame] ?? 0));
      markers[i].setAttribute("visibility", line.y[frame] === null ? "hidden" : "visible");
    });
  return { node, move };
}

function detours(data) {
  const tracks = data.tracks.filter((track) => track.detour);
  if (!tracks.length || data.brief) return [];
  const boards = [];
  const panel = (track, aside, svg) => boards.push(svg) && titled(track.name, track.colour, aside, svg);
  const kept = tracks.map((track) => {
    const { kept, dropped, rho } = track.detour;
    const words = `${tally(kept)} of ${tally(kept) + tally(dropped)} · ρ ${rho?.toFixed(2) ?? "–"}`;
    return panel(track, words, markedBoard(data, `Detours of ${track.name}`, { dropped, kept }, data.styles));
  });
  const learned = tracks.map((track) => {
    const label = `When ${track.name} first learned each cell`;
    return panel(track, "", heatBoard(data, label, track.detour.first, data.timeScale, { ...USUAL_LOOK, opacity: 0.92 }));
  });
  linkHover(boards, (cell) =>
    tracks.forEach(({ detour }, i) => {
      const words = cell === null ? "" : (data.frames[detour.first[cell]] ?? "never");
      learned[i].querySelector(".prediction").textContent = words;
    }),
  );
  const group = (kind, title, panels, keys) =>
    el("div", { class: kind }, el("h3", {}, title), el("div", { class: "tracks" }, ...panels), legend(keys));
  return [
    group("detour", "Detours: concepts on the object, kept or dropped", kept, [data.styles.kept, data.styles.dropped].map(markKey)),
    group("learned", "When each cell was first learned", learned, [rampKey(data.timeScale)]),
  ];
}

function build(root, data, settle) {
  const last = data.frames.length - 1;
  const slider = el("input", { type: "range", min: 0, max: last, step: 1, "aria-label": data.axis });
  const [now, play, tracks] = [el("b", { class: "now" }), el("button", { class: "action play" }), el("div", { class: "tracks" })];
  const charts = data.charts.map(chart);
  const concepts = Boolean(data.tracks[0].frames[0].on);
  const kinds = data.brief ? ["on", "dropped"] : ["on", "off"];
  const keys = concepts ? [...kinds.map((kind) => markKey(data.styles[kind])), outlineKey()] : [rampKey(data.scale), outlineKey()];
  let [timer, hovered, followed] = [null, null, null];

  const show = (frame) => {
    slider.value = frame;
    slider.setAttribute("aria-valuetext", (now.textContent = data.frames[frame]));
    const boards = data.tracks.map((track) => frameBoard(track, frame, data));
    const panel = (track, i) => {
      const { aside } = track.frames[frame];
      const where = !data.brief && track.layer ? `at ${track.layer}` : "";
      const under = [frameFacts(track.frames[frame], data.brief), concepts && cellHistory(track, followed, frame, data)];
      return titled(track.name, track.colour, aside || where, boards[i], ...under);
    };
    tracks.replaceChildren(...data.tracks.map(panel));
    linkHover(boards, (cell) => (hovered = cell))(hovered);
    for (const svg of concepts ? boards : []) {
      if (followed !== null) svg.append(...ring(followed));
      svg.onpointerdown = (event) => {
        const cell = cellAt(pointer(event, svg));
        followed = cell === followed ? null : cell;
        show(frame);
      };
    }
    charts.forEach(({ move }) => move(frame));
  };
  const stop = () => {
    clearInterval(timer);
    timer = null;
    play.textContent = "▶ Play";
  };
  const pause = () => {
    stop();
    settle(slider.valueAsNumber);
  };
  play.onclick = () => {
    if (timer) return pause();
    play.textContent = "❚❚ Pause";
    if (slider.valueAsNumber === last) show(0);
    timer = setInterval(() => {
      show(Math.min(last, slider.valueAsNumber + 1));
      if (slider.valueAsNumber === last || !root.isConnected) pause();
    }, data.pace);
  };
  slider.oninput = () => {
    stop();
    show(slider.valueAsNumber);
  };
  slider.onchange = pause;

  const stage = el("div", { class: "stage" }, tracks, charts.length > 0 && el("div", { class: "charts" }, ...charts.map(({ node }) => node)));
  root.style = `--count: ${Math.min(3, data.tracks.length)}`;
  root.replaceChildren(el("div", { class: "transport" }, play, now, slider), stage, legend(keys), el("div", { class: "after" }, ...detours(data)));
  stop();
  show(data.frame);
  return stop;
}

export default function ({ data, parentElement, setTriggerValue }) {
  const root = rootOf(parentElement);
  root.settle = (frame) => setTriggerValue("frame", frame);
  // A rerun that brings the same frames must not break off a drag, or the playing.
  const content = JSON.stringify({ ...data, frame: null });
  if (root.content === content) return;
  root.content = content;
  root.stop?.();
  root.stop = build(root, data, (frame) => root.isConnected && root.settle(frame));
}
