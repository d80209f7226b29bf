
// The slider of b. It is built once, so that data arriving from the server does not break off a drag.
// `redraw` is called with each b during a drag, and `send` with the last.
function thresholdControl(mostB, redraw) {
  const [value, sent] = [el("b"), new Set()];
  const slider = el("input", { type: "range", min: 0, max: mostB, step: 0.01, "aria-label": "b" });
  const words = el("span", {}, "A concept lies more than ", el("i", {}, "b"), " = ", value, " nats below the background");
  const show = (b) => {
    slider.value = control.b = b;
    value.textContent = b.toFixed(2);
  };
  let served;
  const control = {
    node: el("label", { class: "threshold" }, words, slider),
    // A value of b that comes back from the server may be older than the slider's.
    receive(b, send) {
      const isNews = b !== served && !sent.has(b);
      if (isNews || b === control.b) sent.clear();
      if (isNews) show(b);
      served = b;
      slider.onchange = () => {
        sent.add(control.b);
        send(control.b);
      };
    },
  };
  slider.oninput = () => {
    show(slider.valueAsNumber);
    redraw(control.b);
  };
  return control;
}
