"""Training curves as Plotly figures."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kdviz.dynamics import d_mean, d_std, defined_mean, peak
from kdviz.findings.curves import Curves
from kdviz.grid import Floats
from kdviz.palette import ROLES, rgb

SYMBOLS = {"student": "circle", "baseline": "square", "teacher": "diamond", "other": "triangle-up"}
DASHES = ("solid", "dash", "dot", "dashdot")
TEXT = 15
QUIET = {"displayModeBar": False}  # Plotly's config for a chart with no toolbar


@dataclass(frozen=True, eq=False)
class Line:
    """One network's curves, for one photo or as a mean. N_fg, ρ and distance follow `epochs`.

    peaks: each photo's weight distance at its peak of N_fg, or NaN where it has none.
    accuracy: by epoch, where it was noted.
    runs: for a method, the lines of its seeds, of which this is the mean.
    """

    name: str
    role: str
    colour: str
    epochs: Sequence[int | None]
    n_fg: Floats
    rho: Floats
    distance: Floats
    all_epochs: Sequence[int | None]
    all_distances: Floats
    peaks: Floats
    accuracy: Mapping[int, float]
    runs: Sequence["Line"] = ()


def mean_line(
    name: str,
    role: str,
    c: Curves,
    accuracy: Mapping[int, float] | None = None,
    colour: str | None = None,
) -> Line:
    """The mean over the curves' photos, which may be one. The usual `colour` is the role's."""
    means = defined_mean(c.n_fg), defined_mean(c.rho)
    whole_run = c.all_epochs, c.all_distances
    return Line(
        name,
        role,
        colour or ROLES[role],
        c.epochs,
        *means,
        c.distance,
        *whole_run,
        c.peak_distance,
        accuracy or {},
    )


def pooled(name: str, runs: Sequence[Line]) -> list[Line]:
    """One line for the runs of a method, unless they were measured at different epochs."""
    first = runs[0]
    if not runs[1:] or any(
        (r.epochs, r.all_epochs) != (first.epochs, first.all_epochs) for r in runs
    ):
        return list(runs)
    means: dict[str, Any] = {
        field: defined_mean([getattr(run, field) for run in runs])
        for field in ("n_fg", "rho", "distance", "all_distances")
    }
    noted = [epoch for epoch in first.accuracy if all(epoch in run.accuracy for run in runs)]
    accuracy = {e: float(np.mean([run.accuracy[e] for run in runs])) for e in noted}
    peaks = np.concatenate([run.peaks for run in runs])
    return [replace(first, name=name, peaks=peaks, accuracy=accuracy, runs=runs, **means)]


def concepts_figure(lines: Sequence[Line], unit: str) -> go.Figure:
    """N_fg against weight distance, with a star on each peak."""
    figure = frame("Weight distance", "N<sub>fg</sub>, concepts on the object")
    for line in lines:
        _spread(figure, line, line.distance, [run.n_fg for run in line.runs])
        hover = f"{unit} %{{customdata}}<br>N<sub>fg</sub> %{{y:.1f}} at distance %{{x:.2f}}"
        figure.add_scatter(
            x=line.distance, y=line.n_fg, customdata=line.epochs, **_style(line, lines, hover)
        )
    for line in lines:
        if np.isfinite(line.n_fg).all() and line.n_fg.any():
            top = int(peak(line.n_fg))
            figure.add_scatter(
                x=[line.distance[top]],
                y=[line.n_fg[top]],
                mode="markers",
                marker={
                    "symbol": "star",
                    "size": 24,
                    "color": line.colour,
                    "line": {"width": 1.5, "color": "white"},
                },
                name="peak",
                showlegend=False,
                cliponaxis=False,
                hovertemplate=f"Peak, at {unit} {line.epochs[top]}<extra></extra>",
            )
    return figure


def distance_figure(lines: Sequence[Line], unit: str) -> go.Figure:
    figure = frame(unit.capitalize(), "Weight distance")
    for line in lines:
        _spread(figure, line, line.all_epochs, [run.all_distances for run in line.runs])
        trace = _style(line, lines, f"{unit} %{{x}}<br>distance %{{y:.2f}}")
        trace["marker"]["size"] = [9 * (epoch in line.epochs) for epoch in line.all_epochs]
        figure.add_scatter(x=line.all_epochs, y=line.all_distances, **trace)
    return figure


def rho_figure(lines: Sequence[Line], unit: str) -> go.Figure:
    figure = frame(unit.capitalize(), "ρ, share of tried concepts still held")
    for line in lines:
        _spread(figure, line, line.epochs, [run.rho for run in line.runs])
        figure.add_scatter(
            x=line.epochs, y=line.rho, **_style(line, lines, f"{unit} %{{x}}<br>ρ %{{y:.2f}}")
        )
    return figure.update_yaxes(range=[0, 1.04])


def peaks_figure(lines: Sequence[Line]) -> go.Figure:
    """How many photos peak at each weight distance, under D_mean and the root of D_std.

    A method's counts and its two metrics are means over its seeds.
    """
    has_seeds = any(line.runs for line in lines)
    figure = frame(
        "Weight distance at the peak", "Photos, mean of seeds" if has_seeds else "Photos"
    )
    counted = [(line, *_stems(line)) for line in lines]
    top = max(counts.max(initial=1) for _, _, counts in counted)
    for nth, (line, places, counts) in enumerate(counted):
        seeds = f", on average over {len(line.runs)} seeds" if line.runs else ""
        # Plotly would add the stem's length to `y`, as if it were an error.
        style = _style(line, lines, f"%{{customdata:,.1~f}} photos peak at %{{x:.2f}}{seeds}")
        style["mode"], style["marker"]["size"] = "markers", 13
        bar = {"color": line.colour, "thickness": 3, "width": 0}
        stems = {"symmetric": False, "array": 0 * counts, "arrayminus": counts, **bar}
        figure.add_scatter(
            x=places, y=counts, customdata=counts, error_y=stems, cliponaxis=False, **style
        )
        if len(places):
            runs = line.runs or [line]
            mean = float(defined_mean([d_mean(run.peaks) for run in runs]))
            spread = float(np.sqrt(defined_mean([d_std(run.peaks) for run in runs])))
            hover = (
                f"D<sub>mean</sub> {mean:.2f}, root of D<sub>std</sub> {spread:.2f}<extra></extra>"
            )
            figure.add_scatter(
                x=[mean],
                y=[top * (1.15 + 0.12 * nth)],
                error_x={"array": [spread], **bar, "width": 6},
                **style | {"name": "mean", "showlegend": False, "hovertemplate": hover},
            )
    return figure


def _stems(line: Line) -> tuple[Floats, Floats]:
    """Each stem's place and height. A method's seeds share one an epoch, at their mean distance."""
    own = [np.interp(run.peaks, run.distance, line.distance) for run in line.runs]
    places = np.concatenate(own or [line.peaks])
    places, counts = np.unique(places[np.isfinite(places)], return_counts=True)
    return places, counts / max(1, len(line.runs))


def accuracy_figure(lines: Sequence[Line], unit: str) -> go.Figure:
    figure = frame(unit.capitalize(), "Accuracy")
    for line in lines:
        epochs, style = list(line.accuracy), _style(line, lines, f"{unit} %{{x}}<br>%{{y:.1%}}")
        _spread(figure, line, epochs, [[run.accuracy[e] for e in epochs] for run in line.runs])
        figure.add_scatter(x=epochs, y=list(line.accuracy.values()), **style)
    return figure.update_yaxes(tickformat=".0%")


PEAKS = (
    "Where the photos peak",
    "Each stem counts the photos whose concepts peak there. The bar above is their mean, D_mean, "
    "give or take the root of D_std.",
)
CHARTS = (
    (
        concepts_figure,
        "Concepts on the object",
        "A star marks where the line peaks. A fall after it means that concepts were dropped.",
    ),
    (
        distance_figure,
        "Weight distance",
        "The length of the path that the weights took, in units of their initial norm.",
    ),
    (
        rho_figure,
        "Detours",
        "Of the object's concepts tried so far, the share still held. 1 means no detour.",
    ),
)


def training_figure(lines: Sequence[Line], unit: str) -> go.Figure:
    """All of `CHARTS` in a row, on white."""
    titles = [title for _, title, _ in CHARTS]
    figure = make_subplots(1, len(CHARTS), subplot_titles=titles, horizontal_spacing=0.09)
    for column, (draw, _, _) in enumerate(CHARTS, start=1):
        chart = draw(lines, unit)
        for trace in chart.data:
            listed = column == 1 and trace.showlegend is not False
            figure.add_trace(trace.update(showlegend=listed, legendgroup=trace.name), 1, column)
        figure.update_xaxes(chart.layout.xaxis, row=1, col=column)
        figure.update_yaxes(chart.layout.yaxis, row=1, col=column)
    return figure.update_layout(
        template="plotly_white",
        height=400,
        margin={"l": 8, "r": 12, "t": 70, "b": 8},
        legend={"orientation": "h", "y": 1.1, "yanchor": "bottom", "font": {"size": TEXT}},
    )


def _style(line: Line, lines: Sequence[Line], hover: str) -> dict[str, Any]:
    nth = [other for other in lines if other.role == line.role].index(line)
    return line_style(line.name, line.role, line.colour, nth, hover)


def line_style(name: str, role: str, colour: str, nth: int, hover: str) -> dict[str, Any]:
    """The symbol follows the role. The `nth` of one role has its own dashes."""
    symbol = SYMBOLS[role] + ("-open" if nth % 2 else "")
    return {
        "name": plain(name),
        "mode": "lines+markers",
        "line": {"color": colour, "width": 3, "dash": DASHES[nth % len(DASHES)]},
        "marker": {"symbol": symbol, "size": 9, "opacity": 1, "line": {"width": 2 * (nth % 2)}},
        "hovertemplate": hover,
    }


def plain(name: str) -> str:
    """A user's name, which Plotly must not read as HTML, a template or TeX."""
    return html.escape(name, quote=False).replace("%", "&#37;").replace("$", "&#36;")


def _spread(figure: go.Figure, line: Line, x: Any, runs: Sequence[Any]) -> None:
    """A band from the lowest of a method's seeds to the highest."""
    if runs:
        add_band(figure, line.colour, x, np.fmin.reduce(runs), np.fmax.reduce(runs))


def add_band(figure: go.Figure, colour: str, x: Any, low: Floats, high: Floats, **at: int) -> None:
    known = np.isfinite(low + high)
    edge = np.asarray(x)[known].tolist()
    figure.add_scatter(
        x=edge + edge[::-1],
        y=[*low[known], *high[known][::-1]],
        mode="none",
        fill="toself",
        fillcolor="rgba({}, {}, {}, 0.15)".format(*rgb(colour)),
        name="band",
        showlegend=False,
        hoverinfo="skip",
        **at,
    )


def frame(x: str, y: str) -> go.Figure:
    axis = {"tickfont": {"size": TEXT - 1}, "rangemode": "tozero"}
    return go.Figure(
        layout={
            "height": 330,
            "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
            "showlegend": True,
            "legend": {
                "x": 0,
                "xanchor": "left",
                "y": 1.02,
                "yanchor": "bottom",
                "orientation": "h",
                "bgcolor": "rgba(0,0,0,0)",
                "font": {"size": TEXT},
            },
            "xaxis": {"title": {"text": x, "font": {"size": TEXT}}, **axis},
            "yaxis": {"title": {"text": y, "font": {"size": TEXT}}, **axis},
        }
    )
