"""How each metric's verdict moves with the threshold b."""

import re
from collections.abc import Mapping

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kdviz.findings.metrics import METRICS
from kdviz.findings.verdicts import Difference
from kdviz.palette import VERDICTS

SYMBOLS = {"supported": "circle", "contradicted": "x", "not settled": "circle-open"}
BAND = "rgba(127, 135, 145, 0.18)"
SWEEP_LEGEND = (
    "Student minus baseline with its 95% band. The dotted line is the present b. "
    "Verdicts are corrected for being six, so a band can leave out zero and settle nothing. "
    "A verdict that holds at one b alone deserves little trust."
)


def sweep_figure(sweep: Mapping[float, Mapping[str, Difference]], b: float) -> go.Figure:
    titles = [
        re.sub(r"_(\w+)", r"<sub>\1</sub>", f"{m.symbol}, {m.words}") for m in METRICS.values()
    ]
    figure = make_subplots(
        2, 3, subplot_titles=titles, vertical_spacing=0.2, horizontal_spacing=0.07
    )
    x, in_legend = list(sweep), set()
    for place, name in enumerate(METRICS):
        at = {"row": place // 3 + 1, "col": place % 3 + 1}
        by_b = [differences[name] for differences in sweep.values()]
        edge = {
            "x": x,
            "mode": "lines",
            "line": {"width": 0},
            "showlegend": False,
            "hoverinfo": "skip",
        }
        figure.add_scatter(y=[d.low for d in by_b], **edge, **at)
        figure.add_scatter(y=[d.high for d in by_b], fill="tonexty", fillcolor=BAND, **edge, **at)
        for verdict, symbol in SYMBOLS.items():
            if points := {
                k: d.difference for k, d in zip(x, by_b, strict=True) if d.verdict == verdict
            }:
                figure.add_scatter(
                    x=list(points),
                    y=list(points.values()),
                    mode="markers",
                    marker={"symbol": symbol, "size": 9, "color": VERDICTS[verdict]},
                    name=verdict,
                    legendgroup=verdict,
                    showlegend=verdict not in in_legend,
                    hovertemplate="b = %{x}<br>%{y:+.3f}",
                    **at,
                )
                in_legend.add(verdict)
        figure.add_hline(0, line={"color": VERDICTS["not settled"], "width": 1.5}, **at)
        figure.add_vline(
            b, name="b", line={"color": VERDICTS["not settled"], "width": 1, "dash": "dot"}, **at
        )
    figure.update_xaxes(title_text="b, in nats", row=2)
    return figure.update_layout(
        height=480,
        margin={"l": 8, "r": 8, "t": 70, "b": 8},
        legend={"orientation": "h", "y": 1.09, "yanchor": "bottom", "font": {"size": 15}},
    )
