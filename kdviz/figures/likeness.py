"""Likeness to the teacher as Plotly figures."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kdviz.figures.curves import TEXT, add_band, line_style, plain
from kdviz.findings.likeness import Change, ClassChange, Measure
from kdviz.findings.summaries import Group
from kdviz.findings.vectors import LayerCka
from kdviz.palette import HEAT, ROLES, VERDICTS

CHANGE_COLOURS: dict[Change, str] = {
    "lost": VERDICTS["contradicted"],
    "gained": VERDICTS["supported"],
    "inherited": ROLES["teacher"],
}
MOST_IN_A_ROW = 5  # of the measures' charts


def measures_figure(
    groups: Sequence[Group], measures: Mapping[str, Measure], colours: Mapping[str, str]
) -> go.Figure:
    """Each measure over the epochs or, where no network has two, side by side."""
    titles = [
        f"<b>{m.title}</b>{'' if m.higher_is_closer else ', lower is closer'}"
        for m in measures.values()
    ]
    rows = math.ceil(len(measures) / MOST_IN_A_ROW)
    columns = math.ceil(len(measures) / rows)
    figure = make_subplots(
        rows, columns, subplot_titles=titles, horizontal_spacing=0.05, vertical_spacing=0.4 / rows
    )
    over_epochs = any(len(group.epochs) > 1 for group in groups)
    end = max((epoch or 0 for group in groups for epoch in group.epochs), default=0)
    for chart, (name, measure) in enumerate(measures.items()):
        at = {"row": chart // columns + 1, "col": chart % columns + 1}
        for place, group in enumerate(groups):
            nth = sum(other.role == group.role for other in groups[:place])
            colour = colours[group.runs[0].network.name]
            style = line_style(group.name, group.role, colour, nth, "%{y:.3f}")
            style |= {"legendgroup": str(place), "showlegend": chart == 0}
            style["marker"]["size"] = 7
            if len(group.epochs) > 1:
                mean, low, high = np.array(group.curves[name]).T
                add_band(figure, colour, group.epochs, low, high, **at)
                figure.add_scatter(x=group.epochs, y=mean, **style, **at)
                continue
            last = group.last[name]
            bar = {"array": [last.high - last.mean], "arrayminus": [last.mean - last.low]}
            style["marker"]["size"], style["error_y"] = 12, bar | {"color": colour}
            figure.add_scatter(x=[end if over_epochs else place], y=[last.mean], **style, **at)
        figure.update_yaxes(tickformat=".0%" if measure.is_share else None, **at)
        if not over_epochs:
            whole = {"range": [0, 1.03]} if measure.is_share else {"rangemode": "tozero"}
            figure.update_yaxes(**whole, **at)
    unit = groups[0].runs[0].network.unit.capitalize()
    if over_epochs:
        figure.update_xaxes(title_text=unit, title_standoff=4)
    else:
        figure.update_xaxes(visible=False, range=[-0.7, len(groups) - 0.3])
    return figure.update_layout(
        height=80 + 210 * rows,
        margin={"l": 8, "r": 8, "t": 62, "b": 8},
        legend={
            "orientation": "h",
            "y": 1 + 0.14 / rows,
            "yanchor": "bottom",
            "font": {"size": TEXT},
            "itemwidth": 50,
        },
    )


def classes_figure(rows: Sequence[ClassChange]) -> go.Figure:
    """Lost photos point left and gained ones right. The traces follow `CHANGE_COLOURS`."""
    figure = go.Figure()
    for change, colour in CHANGE_COLOURS.items():
        counts = np.array([getattr(row, change) for row in rows])
        figure.add_bar(
            x=-counts if change == "lost" else counts,
            y=list(range(len(rows))),
            customdata=[[count, row.photos] for count, row in zip(counts, rows, strict=True)],
            orientation="h",
            textposition="inside",
            textangle=0,
            name=change,
            marker={
                "color": colour,
                "pattern": {"shape": "/" if change == "inherited" else "", "fillmode": "overlay"},
            },
            text=[f"{count:,}" if count else "" for count in counts],
            hovertemplate="%{customdata[0]} of %{customdata[1]} photos",
        )
    return figure.update_layout(
        barmode="relative",
        height=90 + 34 * len(rows),
        margin={"l": 8, "r": 8, "t": 8, "b": 8},
        legend={"orientation": "h", "y": 1, "yanchor": "bottom", "font": {"size": TEXT}},
        xaxis={"showticklabels": False, "zeroline": True, "fixedrange": True},
        yaxis={
            "tickvals": list(range(len(rows))),
            "ticktext": [plain(row.label) for row in rows],
            "tickfont": {"size": TEXT - 1},
            "autorange": "reversed",
            "fixedrange": True,
        },
    )


def layers_figure(cka: LayerCka, network: str, teacher: str) -> go.Figure:
    def axis(name: str, layers: list[str]) -> dict[str, object]:
        ticks = {"tickvals": list(range(len(layers))), "ticktext": list(map(plain, layers))}
        return {"title": {"text": plain(name)}, "showgrid": False, "zeroline": False, **ticks}

    heatmap = go.Heatmap(
        z=cka.values,
        zmin=0,
        zmax=1,
        colorscale=list(HEAT[::-1]),
        texttemplate="%{z:.2f}",
        hoverinfo="skip",
        showscale=False,
    )
    return go.Figure(heatmap).update_layout(
        height=330,
        margin={"l": 8, "r": 8, "t": 8, "b": 8},
        xaxis=axis(teacher, cka.teacher_layers) | {"tickangle": -35},
        yaxis=axis(network, cka.layers),
    )
