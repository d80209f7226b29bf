"""`kdviz map` and `kdviz layers`: one network, outside any study."""

import json
import math
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table

from kdviz.cli.terminal import GRAIN_HELP, OPTIONS_HELP, AsJson, Device, err, out, progress_bars
from kdviz.data.images import size_words
from kdviz.entropy.result import TOLERANCE, Request, grain_words, require_grain, unused_settings
from kdviz.errors import KdvizError
from kdviz.files.access import replacing
from kdviz.networks.names import ModelName
from kdviz.study.parsing import parse_numbers, parse_options, parse_size

if TYPE_CHECKING:
    from torch import nn

    from kdviz.networks.inspection import Inspection

USUAL_B = 0.2

Model = Annotated[
    str | None,
    typer.Option(
        help="timm:NAME, torchvision:NAME, hf:FOLDER or FILE.py:FUNCTION. "
        "By default, recognised from the weights."
    ),
]
Weights = Annotated[Path | None, typer.Option(help="A checkpoint. By default, pretrained weights.")]
Part = Annotated[str | None, typer.Option(help="Which network, of several in the checkpoint.")]
Size = Annotated[
    str | None, typer.Option(metavar="N|H,W", help="The input's side, or its height and width.")
]
Options = Annotated[str | None, typer.Option(metavar="KEY=VALUE,…", help=OPTIONS_HELP)]
Channels = Annotated[str | None, typer.Option(metavar="R,G,B", help="The input's normalisation.")]


def map_image(
    image: Annotated[Path, typer.Argument(help="A photo.")],
    model: Model = None,
    weights: Weights = None,
    part: Part = None,
    layer: Annotated[
        str | None, typer.Option(help="By default, the feature that feeds the classifier.")
    ] = None,
    size: Size = None,
    mean: Channels = None,
    std: Channels = None,
    channels: Annotated[
        str | None, typer.Option(metavar="RGB|BGR", help="The input's channel order.")
    ] = None,
    options: Options = None,
    mask: Annotated[Path | None, typer.Option(help="The object's mask, to count concepts.")] = None,
    b: Annotated[
        float, typer.Option("--b", min=0, help="The concept threshold in nats.")
    ] = USUAL_B,
    method: Annotated[str, typer.Option(help="fast, reference or converged.")] = "fast",
    seed: Annotated[int, typer.Option(help="The seed of the noise.")] = 0,
    tolerance: Annotated[
        float, typer.Option(help="The sampling error, in nats, that `fast` works to get below.")
    ] = TOLERANCE,
    grain: Annotated[float, typer.Option(help=GRAIN_HELP)] = 0.0,
    device: Device = None,
    picture_file: Annotated[
        Path | None, typer.Option("--out", metavar="PICTURE", help="Save the overlays here.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compute one photo's entropy map."""
    from kdviz.concepts import find_concepts
    from kdviz.data.images import is_image, open_picture, sides
    from kdviz.data.regions import MaskFile
    from kdviz.figures.plates import Panel, map_panels, plate
    from kdviz.findings.rows import without_nan
    from kdviz.grid import foreground_cells
    from kdviz.palette import scale_for

    require_grain(grain)
    picture = open_picture(image)
    foreground = foreground_cells(MaskFile(mask).mask(picture.size)) if mask else None
    if picture_file and not is_image(picture_file):
        raise KdvizError(f"--out {picture_file} must end in a picture's suffix, such as .png.")
    if picture_file and picture_file.resolve() in (image.resolve(), mask and mask.resolve()):
        raise KdvizError(f"--out {picture_file} would overwrite an input. Name another file.")

    from kdviz.entropy.solve import entropy_maps
    from kdviz.networks.devices import choose_device

    normalisation = parse_numbers(mean, float, "--mean"), parse_numbers(std, float, "--std")
    network, inspection = _inspect(model, weights, part, options, size, channels, *normalisation)
    request, layer = (
        Request(method, seed, tolerance=tolerance, grain=grain),
        layer or inspection.default_layer,
    )
    with progress_bars() as report:
        request = replace(request, progress=lambda fraction: report("Measuring", fraction, 1))
        given = inspection.input(picture)[None]
        (result,) = entropy_maps(network, given, layer, request, choose_device(device))
    without_mask = ["--b has no effect without --mask."] if b != USUAL_B and not mask else []
    for line in (
        *inspection.input_words,
        *inspection.notes,
        *unused_settings(request),
        *without_mask,
    ):
        err.print(line)
    guess = inspection.predict(network, picture)
    predicted = guess.name(inspection.classes)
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
            "model": str(inspection.model),
            "layer": layer,
            "size": inspection.size,
            "method": method,
            "grain": grain,
            "seed": seed,
            "prediction": predicted,
            "probability": guess.probability,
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
        out.print(
            f"{inspection.model} at {layer}, {size_words(inspection.size)}: "
            f"{predicted} ({guess.probability:.0%})"
        )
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
            plate([[photo, *panels]], sides(inspection.size)).save(draft)


def layers(
    model: Model = None,
    weights: Weights = None,
    part: Part = None,
    size: Size = None,
    options: Options = None,
) -> None:
    """List a network's layers with their shapes."""
    _, inspection = _inspect(model, weights, part, options, size, untrained=True)
    table = Table("Layer", "Kind", f"Shape at {size_words(inspection.size)}", "", box=None)
    table.columns[0].overflow = "fold"
    for layer in inspection.layers:
        remark = f"last of {layer.calls} calls" if layer.calls > 1 else ""
        remark = "default" if layer.name == inspection.default_layer else remark
        table.add_row(layer.name, layer.kind, " x ".join(map(str, layer.shape)), remark)
    out.print(table, soft_wrap=False, width=out.width if out.is_terminal else 200)


def _inspect(
    model: str | None,
    weights: Path | None,
    part: str | None,
    options: str | None,
    size: str | None,
    channels: str | None = None,
    mean: tuple[float, ...] | None = None,
    std: tuple[float, ...] | None = None,
    untrained: bool = False,
) -> "tuple[nn.Module, Inspection]":
    if not (model or weights):
        raise KdvizError("Name a network with --model, such as timm:resnet18, or with --weights.")
    from kdviz.networks.inspection import inspect_network

    return inspect_network(
        ModelName.parse(model) if model else None,
        weights,
        part=part,
        options=parse_options(options, "--options"),
        size=parse_size(size, "--size"),
        channels=channels,
        mean=mean,
        std=std,
        pretrained=not untrained,
    )
