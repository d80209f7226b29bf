"""The figures of the lesson and of the batch norm page."""

import numpy as np
import plotly.graph_objects as go

from kdviz.figures.curves import TEXT, frame
from kdviz.grid import Floats
from kdviz.palette import ROLES, VERDICTS
from kdviz.tutorials.results import Disturbance, Drift, Normalised, Race, Runner

BEFORE, AFTER, NORMED = ROLES["other"], ROLES["student"], VERDICTS["supported"]
ARMS = ("#1B82C9", "#E07B00")
SHOWN_UNITS, BINS = 48, 70
ABOVE = {"x": 0, "xanchor": "left", "y": 1, "yanchor": "bottom", "orientation": "h"}


def feature_figure(disturbance: Disturbance) -> go.Figure:
    """The feature's first units, without the noise and under it."""
    figure = frame(
        f"The first {SHOWN_UNITS} of the feature's {len(disturbance.clean)} numbers", "Value"
    )
    figure.add_bar(
        y=disturbance.clean[:SHOWN_UNITS], name="clean", marker_color=BEFORE, opacity=0.55
    )
    marker = {"color": AFTER, "size": 9}
    figure.add_scatter(
        y=disturbance.noisy[:SHOWN_UNITS], name="with noise", mode="markers", marker=marker
    )
    return figure.update_layout(height=290, legend=ABOVE)


def normalising_figure(channel: Normalised, step: int) -> go.Figure:
    """A channel's values at one of the four steps, all on one axis so that the moves show."""
    stages = {"x": channel.x, "x̂": channel.x_hat, "y": channel.y}
    everything = np.concatenate(list(stages.values()))
    reach = 1.05 * max(4.0, float(np.quantile(np.abs(everything), 0.998)))
    edges = np.linspace(-reach, reach, BINS + 1)
    figure = frame("Value", "Count")
    names = [["x"], ["x"], ["x", "x̂"], ["x̂", "y"]][step]
    for name, colour in zip(names, (BEFORE, AFTER)[-len(names) :], strict=True):
        figure.add_bar(
            x=(edges[1:] + edges[:-1]) / 2,
            y=np.histogram(stages[name], edges)[0],
            name=name,
            marker_color=colour,
            opacity=0.85 if colour == AFTER else 0.45,
        )
    centre, spread = stages[names[-1]].mean(), stages[names[-1]].std()
    words = f"mean {centre:z.2f}" + (f", spread ±{spread:.2f}" if step else "")
    label = {"text": words, "font_size": TEXT + 2}
    line = {"color": ARMS[1], "width": 3}
    figure.add_vline(centre, line=line, annotation=label, annotation_position="top")
    if step:
        band = {"fillcolor": ARMS[1], "opacity": 0.14, "line_width": 0, "layer": "below"}
        figure.add_vrect(centre - spread, centre + spread, **band)
    layout = {"barmode": "overlay", "bargap": 0.04, "margin_t": 30, "height": 360}
    return figure.update_layout(**layout, legend={"y": 0.98, "yanchor": "top"}).update_xaxes(
        range=[-reach, reach]
    )


def race_figure(race: Race) -> go.Figure:
    figure = frame("Step", "Accuracy on unseen points")
    for runner, name, line in (
        (race.normed, "with batch norm", {"color": NORMED}),
        (race.plain, "without", {"color": BEFORE, "dash": "dash"}),
    ):
        figure.add_scatter(
            x=runner.steps, y=runner.accuracy, name=name, mode="lines", line={"width": 3, **line}
        )
    figure.update_xaxes(range=[0, race.last_step]).update_yaxes(
        range=[0.35, 1.02], tickformat=".0%"
    )
    return figure.update_layout(height=310, legend=ABOVE)


def field_figure(race: Race, runner: Runner) -> go.Figure:
    """Where a network sees which arm, under the unseen points."""
    reach = race.reach
    side = np.linspace(-reach, reach, len(runner.field))
    colours = [[0, "#A9D1F0"], [0.5, "#F4F4F4"], [1, "#F7CB96"]]
    look = {"zmin": 0, "zmax": 1, "zsmooth": "best", "showscale": False, "hoverinfo": "skip"}
    figure = go.Figure(go.Heatmap(x=side, y=side, z=runner.field, colorscale=colours, **look))
    for arm, (colour, shape) in enumerate(zip(ARMS, ("circle", "x"), strict=True)):
        x, y = race.points[race.classes == arm].T
        marker = {"color": colour, "symbol": shape, "size": 5}
        figure.add_scatter(x=x, y=y, mode="markers", marker=marker, hoverinfo="skip")
    axis = {"visible": False, "range": [-reach, reach], "constrain": "domain"}
    margin = dict.fromkeys("lrtb", 0)
    return figure.update_layout(
        height=310, margin=margin, showlegend=False, xaxis=axis, yaxis={**axis, "scaleanchor": "x"}
    )


def drift_figure(drifts: list[Drift], values: list[Floats], title: str) -> go.Figure:
    """`values` are epochs × channels. The line is the median channel, the band the middle 80%."""
    figure = frame("Epoch", title)
    for nth, (one, own) in enumerate(zip(drifts, values, strict=True)):
        low, middle, high = np.quantile(own, [0.1, 0.5, 0.9], axis=1)
        colour, quiet = ROLES[one.role], {"showlegend": False, "hoverinfo": "skip"}
        around = {"x": [*one.epochs, *one.epochs[::-1]], "y": [*low, *high[::-1]]}
        figure.add_scatter(
            **around, fill="toself", fillcolor=colour, opacity=0.18, mode="none", **quiet
        )
        line = {"color": colour, "width": 3, "dash": "dash" if nth else "solid"}
        figure.add_scatter(x=one.epochs, y=middle, name=one.name, mode="lines+markers", line=line)
    return figure.update_layout(legend=ABOVE)
