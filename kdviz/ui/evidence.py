"""Grad-CAM and "Paint it out" for one panel: computed on demand, as data for `panels.js`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from kdviz.data.images import data_url
from kdviz.entropy.result import Progress
from kdviz.errors import KdvizError
from kdviz.measure.job_process import Work
from kdviz.measure.on_demand import Source, picture_of
from kdviz.measure.tasks import MapTask

if TYPE_CHECKING:  # the job process imports this file, and needs no Streamlit
    from kdviz.measure.runner import ModelRunner
    from kdviz.ui.panel_spec import Measured, PanelSpec
    from kdviz.ui.selected_photo import Shown

Evidence = dict[str, Any]


def grad_cam(subject: "Shown", view: "PanelSpec") -> Work[Evidence]:
    return partial(_grad_cam, view.task(), subject.source)


def paint_it_out(subject: "Shown", view: "PanelSpec") -> Work[Evidence]:
    """The view's map must be stored."""
    measured = subject.stored(view)
    assert measured
    classes = view.study.class_names(view.network, measured[1].outputs) if measured[1] else None
    return partial(_paint_it_out, view.task(), subject.source, measured, classes, subject.label)


def _grad_cam(task: MapTask, source: Source, runner: "ModelRunner", _: Progress) -> Evidence:
    from kdviz.controls.grad_cam import grad_cam

    model = runner.load(task.network, task.checkpoint)
    cam, layer = grad_cam(model, runner.input(task.network, picture_of(source, task.network)))
    return {"cam": (cam / (cam.max() or 1)).round(3).ravel().tolist(), "layer": layer}


def _paint_it_out(
    task: MapTask,
    source: Source,
    measured: "Measured",
    classes: Sequence[str] | None,
    label: str | None,
    runner: "ModelRunner",
    _: Progress,
) -> Evidence:
    """Cells are painted at the size that the network sees."""
    from kdviz.controls.removal import Reader, paint_it_out

    network, (entropy_map, whole) = task.network, measured
    if whole is None:
        raise KdvizError(f"{network.name} has no prediction for this photo.")
    model, prepare = runner.load(network, task.checkpoint), partial(runner.input, network)
    read = Reader(model, task.layer, network.spec.relu, prepare)
    picture = network.spec.input.squeezed(picture_of(source, network))
    removals = paint_it_out(read, picture, -entropy_map.entropy)
    return {
        "removals": [
            {
                "picture": data_url(one.picture, "png"),
                "cells": one.cells.ravel().tolist(),
                "movement": f"{one.movement:.0%}",
                "prediction": (
                    f"{one.prediction.marked(classes, label)} {one.prediction.probability:.0%}"
                ),
                "probability": f"{one.after:.0%}",
                "before": f"{whole.name(classes)}, was {one.before:.0%}",
            }
            for one in removals
        ]
    }


EVIDENCE = {"Grad-CAM": grad_cam, "Paint it out": paint_it_out}
