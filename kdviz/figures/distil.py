"""The figures of the Distil page."""

from collections.abc import Sequence

import plotly.graph_objects as go

from kdviz.figures.curves import TEXT, frame
from kdviz.palette import ROLES
from kdviz.tutorials.distil.fashion import CLASSES, tested_and_pool
from kdviz.tutorials.distil.results import STEPS, Distilled

HEIGHT = 370
DASHES = {"student": "solid", "baseline": "dash"}


def race_figure(race: Distilled, earlier: Sequence[Distilled]) -> go.Figure:
    """Accuracy against steps, with `earlier` races faint. The axes hold still while it grows."""
    figure = frame("Training step", "Right, of 1,000 unseen pictures")
    for one in (*earlier, race):
        for role, values in one.accuracy.items():
            figure.add_scatter(
                x=one.steps,
                y=values,
                name=role if one is race else f"earlier {role}",
                mode="lines",
                line={"color": ROLES[role], "width": 4 if one is race else 2, "dash": DASHES[role]},
                opacity=1 if one is race else 0.3,
                showlegend=one is race,
                hovertemplate=f"%{{y:.1%}}, {one.recipe.pictures} pictures, seed {one.recipe.seed}",
            )
    taught = tested_and_pool()[0].teacher_right.mean()
    line = {"color": ROLES["teacher"], "width": 3, "dash": "dot"}
    figure.add_scatter(x=[0, STEPS], y=[taught] * 2, name="teacher", mode="lines", line=line)
    figure.update_xaxes(range=[0, STEPS]).update_yaxes(range=[0.64, 0.95], tickformat=".0%")
    return figure.update_layout(height=HEIGHT)


def answers_figure(race: Distilled, label: int) -> go.Figure:
    """What each learner takes the test pictures of one class for."""
    figure = frame("", "Share of its answers")
    names = [f"<b>{name} ✓</b>" if at == label else name for at, name in enumerate(CLASSES)]
    for role in race.answers:
        shares = race.answers_to(label, role)
        figure.add_bar(
            x=names,
            y=shares,
            name=role,
            marker_color=ROLES[role],
            text=[f"{s:.0%}" if s >= 0.2 or at == label else "" for at, s in enumerate(shares)],
            textposition="outside",
            textfont_size=TEXT + 1,
            constraintext="none",
            hoverinfo="skip",
        )
    band = {"fillcolor": ROLES["other"], "opacity": 0.15, "line_width": 0, "layer": "below"}
    figure.add_vrect(label - 0.5, label + 0.5, **band)
    return figure.update_yaxes(range=[0, 1.08], tickformat=".0%").update_layout(height=HEIGHT)
