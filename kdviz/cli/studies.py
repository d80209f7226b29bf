"""`kdviz measure` and `kdviz report`."""

import io
import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table

from kdviz.cli.terminal import AllowCode, AsJson, Device, StudyFolder, err, out, progress_bars
from kdviz.errors import KdvizError
from kdviz.files import replacing

COLUMNS = {
    "n_fg": "N_fg",
    "n_bg": "N_bg",
    "ratio": "lambda",
    "d_mean": "D_mean",
    "d_std": "D_std (root)",
    "rho": "rho",
}
LEGEND = (
    "N_fg, N_bg: concepts on the object and off it. lambda: the share on the object.\n"
    "D_mean, D_std: mean and variance of the weight distance at which N_fg peaks.\n"
    "rho: the share of all foreground concepts tried that are kept to the end.\n"
    "Every map has the same mean, so counts show where a layer keeps information, not how much."
)


def measure(
    folder: StudyFolder,
    device: Device = None,
    allow_code: AllowCode = False,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Also renew the maps of another solver version.")
    ] = False,
) -> None:
    """Compute the maps that a study lacks. It can be stopped and run again."""
    from kdviz.study import measuring
    from kdviz.study.study import Study

    study = Study(folder)
    if not study.photos:
        raise KdvizError(f"The study in {folder} has no [images]. Add one with `folder = ...`.")
    for reason in study.listing.left_out:
        err.print(f"Left out: {reason}")

    from kdviz.study.bench import Bench

    bench = Bench(device, [n.model for n in study.networks.values()] if allow_code else [])
    with progress_bars() as bar:
        outcome = measuring.measure(
            study, bench, lambda done, all_: bar("Maps", done, all_), refresh
        )
    after = measuring.plan(study)
    out.print(f"Measured {outcome.measured} maps. The study has {after.stored} of {after.wanted}.")
    if after.outdated:
        out.print(measuring.OUTDATED)
    if outcome.problems:
        raise KdvizError("\n".join(outcome.problems))


def report(
    folder: StudyFolder,
    b: Annotated[
        float | None,
        typer.Option("--b", min=0, help="The concept threshold, in place of the study's."),
    ] = None,
    as_json: AsJson = False,
    file: Annotated[
        Path | None, typer.Option("--out", help="Write to a .json or .txt file instead.")
    ] = None,
) -> None:
    """Print the six metrics of a study's networks."""
    from kdviz.study.results import open_study

    suffix = file.suffix.lower() if file else ""
    if file and not as_json and suffix not in (".json", ".txt"):
        raise KdvizError(f"--out {file} must end in .json or .txt.")
    findings = open_study(folder).findings(b)
    text = json.dumps(findings, indent=2) if as_json or suffix == ".json" else _as_text(findings)
    if file:
        with replacing(file) as draft:
            draft.write_text(f"{text}\n", encoding="utf-8")
    else:
        print(text)


def _as_text(findings: dict[str, Any]) -> str:
    table = Table(
        "Network", "Layer", "Photos", "Accuracy", *COLUMNS.values(), box=None, pad_edge=False
    )
    for column in table.columns[2:]:
        column.justify = "right"
    for row in findings["networks"]:
        accuracy = "-" if row["accuracy"] is None else f"{row['accuracy']:.1%}"
        cells = {name: "-" if row[name] is None else f"{row[name]:.2f}" for name in COLUMNS}
        if row["d_std"] is not None:
            cells["d_std"] += f" ({math.sqrt(row['d_std']):.2f})"
        table.add_row(row["network"], row["layer"], str(row["photos"]), accuracy, *cells.values())
    for row in findings["differences"]:
        signed = ("-" if row[name] is None else f"{row[name]:+.2f}" for name in COLUMNS)
        name = f"{row['student']} - {row['baseline']}"
        table.add_row(name, row["layer"], str(row["photos"]), "", *signed)
    text = io.StringIO()
    Console(file=text, width=240, markup=False, emoji=False, color_system=None).print(table)
    heading = f"{findings['title']}, at b = {findings['b']:g} nats"
    return "\n".join([heading, "", text.getvalue(), LEGEND, *findings["notes"]])
