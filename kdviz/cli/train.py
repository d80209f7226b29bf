"""`kdviz train`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from kdviz.cli.terminal import Device, err, out, progress_bars
from kdviz.files.access import within


def train(
    recipe: Annotated[
        Path, typer.Argument(help="A recipe's file, or a shipped one such as cub-vgg16.")
    ],
    data: Annotated[
        Path | None, typer.Option(help="The dataset's folder, in place of the recipe's.")
    ] = None,
    study: Annotated[
        Path | None, typer.Option("--out", help="By default, the recipe's folder or name.")
    ] = None,
    device: Device = None,
) -> None:
    """Train a teacher, a student and a baseline into a study. A stopped run resumes."""
    from kdviz.training.recipe import find_recipe, own_unused, read_recipe

    file, shipped = find_recipe(recipe)
    plan, base = read_recipe(file), Path() if shipped else file.parent
    data, study = data or within(base, plan.data.folder), study or (recipe if shipped else base)
    for warning in own_unused(plan, file):
        err.print(f"Warning: {warning}")
    if plan.format == 1:
        err.print(f"{file} is read as format 1, with its defaults. New recipes say: format = 2")

    from kdviz.networks.devices import choose_device
    from kdviz.training import trainer

    with progress_bars() as report:
        accuracies = trainer.train(plan, base, data, study, choose_device(device), report)
    for name, accuracy in accuracies.items():
        out.print(f"{name}: {accuracy:.1%} of the held-out examples")
    out.print(f"Next: kdviz measure {shlex.quote(str(study))}")
