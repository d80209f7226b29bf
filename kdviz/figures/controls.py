"""The chart of the controls' scores, for each kind of map."""

import math
from collections.abc import Mapping, Sequence

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from kdviz.controls.scores import MAP_KINDS
from kdviz.figures.curves import plain
from kdviz.findings.rows import ControlRow
from kdviz.palette import ROLES

LABELS = {
    "entropy": "<b>The entropy map</b>",
    "grad-cam": "Grad-CAM",
    "untrained": "An untrained network's map",
    "other photo": "Another photo's map",
    "edges": "The photo's edges",
    "centre": "The centre",
}
SCORES = {  # title and chance
    "object": ("Object: is it on the object?", 0.5),
    "class": ("Class: does it decide the class?", 0),
    "removal": ("Removal: favours our own map", 1),
}
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "cross", "x")
CONTROLS_LEGEND = "Further right is better, and the dotted line is chance."


def controls_figure(rows: Sequence[ControlRow], colours: Mapping[str, str]) -> go.Figure:
    """Draw a panel for each score that some row has. Format 1's Grad-CAM is left out."""
    values = [
        vars(row) | {"class": row.class_}
        for row in rows
        if row.map != "grad-cam" or not row.outdated
    ]
    scores = [score for score in SCORES if any(math.isfinite(row[score]) for row in values)]
    titles = [SCORES[score][0] for score in scores]
    figure = make_subplots(1, len(scores), shared_yaxes=True, subplot_titles=titles)
    networks = list(dict.fromkeys(row.network for row in rows))
    for column, score in enumerate(scores, start=1):
        for place, network in enumerate(networks):
            own = [row for row in values if row["network"] == network]
            offset = 0.7 * ((place + 0.5) / len(networks) - 0.5)
            figure.add_scatter(
                x=[row[score] for row in own],
                y=[MAP_KINDS.index(row["map"]) + offset for row in own],
                error_x={
                    "array": [row[f"{score}_high"] - row[score] for row in own],
                    "arrayminus": [row[score] - row[f"{score}_low"] for row in own],
                    "width": 0,
                },
                mode="markers",
                marker={
                    "color": colours[network],
                    "size": 10,
                    "symbol": SYMBOLS[place % len(SYMBOLS)],
                },
                name=plain(network),
                legendgroup=str(place),
                showlegend=column == 1,
                hovertemplate="%{x:.2f}",
                row=1,
                col=column,
            )
        chance = {"color": ROLES["other"], "width": 1.5, "dash": "dot"}
        figure.add_vline(SCORES[score][1], line=chance, row=1, col=column)
    if "removal" in scores:  # a ratio, which reaches 1,000 for a network that goes by one spot
        figure.update_xaxes(type="log", col=len(scores))
    figure.update_yaxes(
        tickvals=list(range(len(MAP_KINDS))),
        ticktext=[LABELS[kind] for kind in MAP_KINDS],
        tickfont={"size": 15},
        range=[len(MAP_KINDS) - 0.5, -0.5],
        showgrid=False,
        zeroline=False,
    )
    for kind in range(0, len(MAP_KINDS), 2):
        figure.add_hrect(kind - 0.5, kind + 0.5, fillcolor="rgba(127,135,145,0.1)", line_width=0)
    return figure.update_layout(
        height=110 + len(MAP_KINDS) * max(40, 14 * len(networks)),
        margin={"l": 8, "r": 8, "t": 70, "b": 8},
        legend={"orientation": "h", "y": 1.12, "yanchor": "bottom", "font": {"size": 15}},
    )
