"""`kdviz map` and `kdviz layers`: one network, outside any study."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from kdviz.cli.terminal import (
    GRAIN_HELP,
    OPTIONS_HELP,
    SETTINGS,
    AsJson,
    Device,
    err,
    out,
    progress_bars,
)
from kdviz.data.images import plain_size, size_words
from kdviz.entropy.result import (
    GRAIN,
    TOLERANCE,
    Request,
    grain_words,
    require_effect,
    require_grain,
)
from kdviz.errors import KdvizError, QuestionError, flag
from kdviz.files.access import replacing
from kdviz.study.parsing import Settings

if TYPE_CHECKING:
    from torch import nn

    from kdviz.networks.inspection import Inspection


def _setting(key: str) -> Any:
    return typer.Option(metavar=SETTINGS[key][0], help=SETTINGS[key][1])


Model = Annotated[
    str | None,
    typer.Option(
        help="timm:NAME, torchvision:NAME, hf:FOLDER or FILE.py:FUNCTION. "
        "By default, recognised from the weights."
    ),
]
Weights = Annotated[Path | None, typer.Option(help="A checkpoint. By default, pretrained weights.")]
Part = Annotated[str | None, typer.Option(help="Which network, of several in the checkpoint.")]
SizeFlag = Annotated[str | None, _setting("size")]
Options = Annotated[str | None, typer.Option(metavar="KEY=VALUE,…", help=OPTIONS_HELP)]


def map_image(
    image: Annotated[Path, typer.Argument(help="A photo.")],
    model: Model = None,
    weights: Weights = None,
    part: Part = None,
    layer: Annotated[
        str | None, typer.Option(help="By default, the feature that feeds the classifier.")
    ] = None,
    preset: Annotated[str | None, _setting("preset")] = None,
    size: Annotated[str | None, _setting("size")] = None,
    fit: Annotated[str | None, _setting("fit")] = None,
    interpolation: Annotated[str | None, _setting("interpolation")] = None,
    channels: Annotated[str | None, _setting("channels")] = None,
    mean: Annotated[str | None, _setting("mean")] = None,
    std: Annotated[str | None, _setting("std")] = None,
    classes: Annotated[str | None, _setting("classes")] = None,
    options: Options = None,
    mask: Annotated[Path | None, typer.Option(help="The object's mask, to count concepts.")] = None,
    b: Annotated[
        float | None, typer.Option("--b", min=0, help="The concept threshold, by default 0.2 nats.")
    ] = None,
    method: Annotated[str, typer.Option(help="fast, reference or converged.")] = "fast",
    seed: Annotated[int, typer.Option(help="The seed of the noise.")] = 0,
    tolerance: Annotated[
        float, typer.Option(help="The sampling error, in nats, that `fast` works to get below.")
    ] = TOLERANCE,
    grain: Annotated[float, typer.Option(help=GRAIN_HELP)] = GRAIN,
    device: Device = None,
    picture_file: Annotated[
        Path | None, typer.Option("--out", metavar="PICTURE", help="Save the overlays here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compute one photo's entropy map."""
    import numpy as np
    from PIL import Image

    from kdviz.concepts import find_concepts
    from kdviz.data.images import is_image, open_picture, sides
    from kdviz.data.inputs import View, viewed
    from kdviz.data.name_lists import parse_names
    from kdviz.data.regions import MaskFile
    from kdviz.figures.plates import Panel, map_panels, plate
    from kdviz.findings.rows import without_nan
    from kdviz.grid import foreground_cells
    from kdviz.palette import scale_for
    from kdviz.study.authoring import require_input, require_names
    from kdviz.study.manifest import USUAL_B
    from kdviz.study.trial import imagenet_orders

    request = require_effect(Request(method, seed, tolerance=tolerance, grain=require_grain(grain)))
    if b is not None and not mask:
        raise KdvizError("--b has no effect without --mask. Give both or neither.")
    b, whole = USUAL_B if b is None else b, open_picture(image)
    marked = Image.fromarray(MaskFile(mask).mask(whole.size)) if mask else None
    if picture_file and not is_image(picture_file):
        raise KdvizError(f"--out {picture_file} must end in a picture's suffix, such as .png.")
    if picture_file and picture_file.resolve() in (image.resolve(), mask and mask.resolve()):
        raise KdvizError(f"--out {picture_file} would overwrite an input. Name another file.")

    import torch

    from kdviz.entropy.solve import entropy_maps
    from kdviz.networks.devices import choose_device
    from kdviz.networks.loading import predict

    network, inspection = _load(
        Settings(model, part, options, preset, size, fit, interpolation, channels, mean, std),
        weights,
    )
    require_input(inspection, [plain_size(whole.size[::-1])])
    names = require_names(parse_names(classes), inspection) if classes else inspection.classes
    inspection.readout.require_certain(bool(names or imagenet_orders(inspection.readout.width)))
    spec, layer = inspection.input, layer or inspection.default_layer
    picture = viewed(whole, view := View.of([spec]))
    foreground = foreground_cells(np.asarray(viewed(marked, view))) if marked else None
    with progress_bars() as report:
        request = replace(request, progress=lambda fraction: report("Measuring", fraction, 1))
        given = torch.from_numpy(spec.for_maps(picture))[None]
        (result,) = entropy_maps(network, given, layer, request, choose_device(device))
    for line in (*inspection.input_words, *inspection.notes):
        err.print(line)
    guess = predict(network, torch.from_numpy(spec.for_outputs(whole)))
    predicted = guess.name(names)
    concepts = None if foreground is None else find_concepts(result.entropy, foreground, b)
    if not result.reached:
        err.print("The map never reached its target, so it does not compare with others.")
    if concepts and concepts.undefined:
        err.print(f"{concepts.undefined} The counts are undefined.")

    if as_json:
        values = {
            "entropy": result.entropy.round(5).tolist(),
            "error": result.error,
            "reached": result.reached,
            "passes": result.passes,
            "model": inspection.model.spelt(inspection.model.path and inspection.model.path.parent),
            "layer": layer,
            "size": spec.size,
            "view": view.edges(whole.size) if view else (0, 0, *whole.size),
            "method": method,
            "grain": grain,
            "seed": seed,
            "prediction": predicted or None,
            "probability": guess.probability if predicted else None,
        }
        if concepts:
            values |= {
                "b": b,
                "n_fg": concepts.n_fg,
                "n_bg": concepts.n_bg,
                "ratio": concepts.ratio,
            }
        print(json.dumps(without_nan(values)))
    else:
        said = predicted and f": {predicted} ({guess.probability:.0%})"
        out.print(f"{inspection.model} at {layer}, {size_words(spec.size)}{said}")
        out.print(
            f"Entropy in nats, give or take {result.error:.3f}. Low is information kept. "
            f"The map is measured {grain_words(grain)}."
        )
        for row in result.entropy:
            out.print(" ".join(f"{value:.2f}" for value in row))
        if concepts and not concepts.undefined:
            share = "" if math.isnan(concepts.ratio) else f", lambda {concepts.ratio:.2f}"
            out.print(
                f"Concepts: N_fg {concepts.n_fg} on the object, N_bg {concepts.n_bg} off it{share}"
            )
    if picture_file:
        with replacing(picture_file) as draft:
            photo = Panel(picture, f"The photo. Its map is measured {grain_words(grain)}")
            panels = map_panels(picture, result.entropy, scale_for(method), concepts)
            plate([[photo, *panels]], sides(spec.size)).save(draft)


def layers(
    model: Model = None,
    weights: Weights = None,
    part: Part = None,
    size: SizeFlag = None,
    options: Options = None,
) -> None:
    """List a network's layers with their shapes."""
    _, inspection = _load(Settings(model, part, options, size=size), weights, pretrained=False)
    table = Table("Layer", "Kind", f"Shape at {size_words(inspection.input.size)}", "", box=None)
    table.columns[0].overflow = "fold"
    for layer in inspection.layers:
        remark = f"last of {layer.calls} calls" if layer.calls > 1 else ""
        remark = "default" if layer.name == inspection.default_layer else remark
        table.add_row(layer.name, layer.kind, " x ".join(map(str, layer.shape)), remark)
    out.print(table, soft_wrap=False, width=out.width if out.is_terminal else 200)


def _load(
    settings: Settings, weights: Path | None, pretrained: bool = True
) -> "tuple[nn.Module, Inspection]":
    if not (settings.model or weights):
        raise KdvizError("Name a network with --model, such as timm:resnet18, or with --weights.")
    from kdviz.study.authoring import load
    from kdviz.study.study import no_maps

    try:
        network, inspection = load(settings, [weights] if weights else [], pretrained=pretrained)
    except QuestionError as error:
        asked = error.worded(lambda key, value: flag(key.replace("checkpoints", "weights"), value))
        raise KdvizError(asked) from None
    if not inspection.layers:
        remedy = "`kdviz init` sets its outputs against another network's."
        raise KdvizError(f"{no_maps(str(weights or settings.model))} {remedy}")
    return network, inspection
