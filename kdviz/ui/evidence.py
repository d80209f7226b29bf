"""Grad-CAM and "Paint it out" for one panel: computed on demand, as data for `panels.js`."""

from functools import partial
from typing import TYPE_CHECKING, Any

from kdviz.data.images import data_url
from kdviz.entropy.result import Progress
from kdviz.errors import KdvizError
from kdviz.ui.selected_photo import PanelSpec, Subject

if TYPE_CHECKING:
    from kdviz.measure.runner import ModelRunner


def grad_cam(
    subject: Subject, view: PanelSpec, runner: "ModelRunner", _: Progress
) -> dict[str, Any]:
    from kdviz.controls.grad_cam import grad_cam

    model = runner.load(view.network, view.checkpoint)
    cam, layer = grad_cam(model, runner.input(view.network, subject.picture))
    return {"cam": (cam / (cam.max() or 1)).round(3).ravel().tolist(), "layer": layer}


def paint_it_out(
    subject: Subject, view: PanelSpec, runner: "ModelRunner", _: Progress
) -> dict[str, Any]:
    """The view's map must be stored. Cells are painted at the size that the network sees."""
    from kdviz.controls.removal import Reader, paint_it_out

    measured, network = subject.stored(view), view.network
    assert measured
    entropy_map, whole = measured
    if whole is None:
        raise KdvizError(f"{network.name} has no prediction for this photo.")
    classes = view.study.class_names(network, whole.outputs)
    model, prepare = runner.load(network, view.checkpoint), partial(runner.input, network)
    read = Reader(model, view.layer, network.spec.relu, prepare)
    picture = network.spec.input.squeezed(subject.picture)
    removals = paint_it_out(read, picture, -entropy_map.entropy)
    return {
        "removals": [
            {
                "picture": data_url(one.picture, "png"),
                "cells": one.cells.ravel().tolist(),
                "movement": f"{one.movement:.0%}",
                "prediction": (
                    f"{one.prediction.marked(classes, subject.label)} "
                    f"{one.prediction.probability:.0%}"
                ),
                "probability": f"{one.after:.0%}",
                "before": f"{whole.name(classes)}, was {one.before:.0%}",
            }
            for one in removals
        ]
    }


EVIDENCE = {"Grad-CAM": grad_cam, "Paint it out": paint_it_out}
