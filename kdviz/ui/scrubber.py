"""Frames to drag or play through: a photo's epochs, or the steps in which a map grows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from kdviz import palette
from kdviz.entropy.result import GAUSSIAN
from kdviz.figures.colours import colours_of
from kdviz.figures.components import (
    EPOCH_PACE,
    STYLES,
    entropy_ramp,
    numbers,
    ramp,
)
from kdviz.findings.history import History
from kdviz.grid import Cells, Floats
from kdviz.reports.wording import number
from kdviz.ui import address, components
from kdviz.ui.selected_photo import StudyPhoto

STEP_PACE = 110  # milliseconds a frame


def show_histories(subject: StudyPhoto, histories: Sequence[History], brief: bool = False) -> None:
    """The histories have the same frames. A `brief` player marks detours in the frames alone."""
    first, colours = histories[0], colours_of(subject.study.manifest)
    moments, earliest = (
        [f"{first.unit} {epoch}" for epoch in first.frames],
        int(first.frames[0] == 0),
    )
    moved = all(np.isfinite(one.distance).all() for one in histories)
    charts = [
        _chart(
            "Concepts on the object",
            "weight distance" if moved else first.unit,
            [(colours[h.name], h.distance if moved else h.epochs, h.n_fg) for h in histories],
        ),
        _chart(
            "ρ, share still held",
            first.unit,
            [(colours[h.name], h.epochs, h.rho) for h in histories],
        ),
    ]
    times = (earliest, len(moments) - 1)
    _mount(
        subject,
        "at",
        moments,
        axis=first.unit,
        pace=EPOCH_PACE,
        tracks=[track_of(one, colours[one.name]) for one in histories],
        brief=brief,
        charts=[] if brief else charts,
        timeScale=ramp(times, palette.TIME, moments[earliest], moments[-1]),
    )


def show_growth(subject: StudyPhoto, name: str, sigma: Floats) -> None:
    """`sigma` is steps × 16 × 16, of a student."""
    steps, entropy = range(len(sigma)), np.log(sigma) + GAUSSIAN
    frames = [{"entropy": h.round(3).ravel().tolist(), "aside": ""} for h in entropy]
    by_end = sigma.reshape(len(sigma), -1)[:, np.argsort(sigma[-1], axis=None)]
    colour = palette.ROLES["student"]
    charts = [
        _chart(
            "σ of the cell that bears most",
            "step",
            [(palette.ROLES["other"], steps, by_end[:, -1])],
        ),
        _chart("σ of the cell that bears least", "step", [(colour, steps, by_end[:, 0])]),
    ]
    track = {"name": name, "colour": colour, "frames": frames}
    moments = [f"step {step}" for step in steps]
    _mount(subject, "grown", moments, 0, axis="step", pace=STEP_PACE, tracks=[track], charts=charts)


def _mount(
    subject: StudyPhoto, parameter: str, frames: list[str], usual: int = -1, **data: Any
) -> None:
    """The address holds the number in the frame's name as `parameter`."""
    moments, cells = [frame.split()[-1] for frame in frames], subject.cells

    def settle(frame: int) -> None:
        if frame in range(len(frames)):
            address.change({parameter: moments[frame]})

    data |= {
        "picture": subject.preview,
        "photo": subject.name,
        "foreground": None if cells is None else _bits(cells),
        "styles": STYLES,
        "scale": entropy_ramp(subject.study.manifest.method),
        "frames": frames,
        "frame": moments.index(address.one(parameter, moments, moments[usual])),
    }
    components.mount("scrubber", data, frame=settle)


def track_of(one: History, colour: str) -> dict[str, Any]:
    rho = numbers(one.rho)

    def frame(at: int) -> dict[str, Any]:
        return {
            "on": _bits(one.on[at]),
            "off": _bits(one.off[at]),
            "dropped": _bits((one.first >= 0) & (one.first <= at) & ~one.on[at]),
            "aside": "" if one.epochs[at] == one.frames[at] else f"{one.unit} {one.epochs[at]}",
            "facts": {
                "nFg": f"{one.n_fg[at]:.0f}",
                "nBg": f"{one.n_bg[at]:.0f}",
                "distance": number(one.distance[at]),
                "rho": rho[at],
            },
        }

    return {
        "name": one.name,
        "layer": one.layer,
        "colour": colour,
        "frames": list(map(frame, range(len(one.frames)))),
        "detour": {
            "kept": _bits(one.kept),
            "dropped": _bits(one.dropped),
            "rho": rho[-1],
            "first": [None if index < 0 else index for index in one.first.ravel().tolist()],
        },
    }


def _chart(title: str, axis: str, lines: Sequence[tuple[str, Any, Floats]]) -> dict[str, Any]:
    drawn = [{"colour": colour, "x": numbers(x), "y": numbers(y)} for colour, x, y in lines]
    return {"title": title, "axis": axis, "lines": drawn}


def _bits(cells: Cells) -> list[int]:
    return [int(cell) for cell in cells.ravel()]
