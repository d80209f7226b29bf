"""Likeness to the teacher as Plotly figures."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kdviz.figures.curves import TEXT, add_band, line_style, plain
from kdviz.findings.likeness import MEASURES, Change, ClassChange, LayerCka
from kdviz.findings.summaries import Group
from kdviz.palette import HEAT, ROLES, VERDICTS

CHANGE_COLOURS: dict[Change, str] = {
    "lost": VERDICTS["contradicted"],
    "gained": VERDICTS["supported"],
    "inherited": ROLES["teacher"],
}
MOST_CLASSES = 12  # in the chart
MEASURES_LEGEND = (
    "Bands and ranges are 95% intervals. A baseline never saw the teacher, so it shows how much "
    "likeness comes for free. So does the correlation with the teacher's maps of other photos."
)
LAYERS_LEGEND = (
    "CKA is 1 where two layers tell the photos apart in the same way, and 0 where not at all."
)
NO_CLASSES = "This needs photos with classes that both networks know."
NO_LAYERS = "This needs the last checkpoint's outputs on five photos or more."


def measures_figure(groups: Sequence[Group]) -> go.Figure:
    """Each measure over the epochs or, where no network has two, side by side."""
    titles = [
        f"<b>{m.title}</b>{'' if m.higher_is_closer else ', lower is closer'}"
        for m in MEASURES.values()
    ]
    figure = make_subplots(1, len(MEASURES), subplot_titles=titles, horizontal_spacing=0.05)
    over_epochs = any(len(group.epochs) > 1 for group in groups)
    end = max((epoch or 0 for group in groups for epoch in group.epochs), default=0)
    for column, (name, measure) in enumerate(MEASURES.items(), start=1):
        at = {"row": 1, "col": column}
        for place, group in enumerate(groups):
            nth = sum(other.role == group.role for other in groups[:place])
            style = line_style(group.name, group.role, nth, "%{y:.3f}")
            style |= {"legendgroup": str(place), "showlegend": column == 1}
            style["marker"]["size"] = 7
            if len(group.epochs) > 1:
                mean, low, high = np.array(group.curves[name]).T
                add_band(figure, group.role, group.epochs, low, high, **at)
                figure.add_scatter(x=group.epochs, y=mean, **style, **at)
                continue
            last = group.last[name]
            bar = {"array": [last.high - last.mean], "arrayminus": [last.mean - last.low]}
            style["marker"]["size"], style["error_y"] = 12, bar | {"color": ROLES[group.role]}
            figure.add_scatter(x=[end if over_epochs else place], y=[last.mean], **style, **at)
        figure.update_yaxes(tickformat=".0%" if measure.is_share else None, **at)
        if not over_epochs or all(np.isnan(group.last[name].mean) for group in groups):
            whole = {"range": [0, 1.03]} if measure.is_share else {"rangemode": "tozero"}
            figure.update_yaxes(**whole, **at)
    unit = groups[0].runs[0].network.unit.capitalize()
    if over_epochs:
        figure.update_xaxes(title_text=unit, title_standoff=4)
    else:
        figure.update_xaxes(visible=False, range=[-0.7, len(groups) - 0.3])
    return figure.update_layout(
        height=290,
        margin={"l": 8, "r": 8, "t": 62, "b": 8},
        legend={
            "orientation": "h",
            "y": 1.14,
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
            text=[f"{round(count, 1):g}" if count else "" for count in counts],
            hovertemplate="%{customdata[0]:.3g} of %{customdata[1]} photos",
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


def classes_legend(rows: Sequence[ClassChange]) -> str:
    """Says so if the chart has only some of them."""
    more = f"These are the {MOST_CLASSES} of {len(rows):,} classes that lost most."
    return more if rows[MOST_CLASSES:] else ""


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
