// Plotly takes every touch on a chart for a drag, so that the page would not scroll. It gets none of
// them here, and a tap still reaches it as a click.
document.addEventListener("touchstart", (event) => event.target.closest(".js-plotly-plot") && event.stopPropagation(), true);
