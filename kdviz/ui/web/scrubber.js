
// Frames that are all in the browser, so the pictures follow the drag with no round trip.
const CHART = { width: 300, height: 140, left: 34, right: 12, top: 24, bottom: 22 };

function frameBoard(track, frame, data) {
  const label = `${track.name} on ${data.photo}, ${data.frames[frame]}`;
  const { entropy, on, off } = track.frames[frame];
  return on ? markedBoard(data, label, { off, on }, data.styles) : heatBoard(data, label, entropy, data.scale);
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
  if (!tracks.length) return [];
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
  const keys = concepts ? [markKey(data.styles.on), markKey(data.styles.off), outlineKey()] : [rampKey(data.scale)];
  let timer = null;

  const show = (frame) => {
    slider.value = frame;
    slider.setAttribute("aria-valuetext", (now.textContent = data.frames[frame]));
    const boards = data.tracks.map((track) => frameBoard(track, frame, data));
    tracks.replaceChildren(...data.tracks.map((t, i) => titled(t.name, t.colour, t.frames[frame].aside, boards[i], t.layer && el("span", { class: "layer" }, `at ${t.layer}`))));
    linkHover(boards);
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

  const stage = el("div", { class: "stage" }, tracks, el("div", { class: "charts" }, ...charts.map(({ node }) => node)));
  root.style = `--count: ${Math.min(3, data.tracks.length)}`;
  root.replaceChildren(stage, el("div", { class: "transport" }, play, now, slider), legend(keys), el("div", { class: "after" }, ...detours(data)));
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
