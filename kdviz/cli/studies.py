"""`kdviz measure` and `kdviz report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from kdviz.cli.terminal import AllowCode, AsJson, Device, StudyFolder, err, out, progress_bars
from kdviz.errors import KdvizError
from kdviz.files import replacing


def measure(
    folder: StudyFolder,
    device: Device = None,
    allow_code: AllowCode = False,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Also renew the maps of another solver version.")
    ] = False,
    noise: Annotated[
        bool,
        typer.Option(
            "--noise", help="Also measure last checkpoints again, for the re-measured rho."
        ),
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
            study, bench, lambda done, all_: bar("Maps", done, all_), refresh, noise
        )
    after = measuring.plan(study, noise)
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
    convention: Annotated[
        Literal["paper", "authors"], typer.Option(help="Follow the paper's text, or its scripts.")
    ] = "paper",
    as_json: AsJson = False,
    file: Annotated[
        Path | None,
        typer.Option("--out", help="Write a .html, .csv, .tex, .npz, .json or .txt file."),
    ] = None,
) -> None:
    """Give the six metrics, with intervals and verdicts."""
    from kdviz.exports.formats import FORMATS, export
    from kdviz.findings.report import report as make_report
    from kdviz.study.study import Study

    if file and file.suffix.lower() not in FORMATS:
        raise KdvizError(f"--out {file} must end in one of {', '.join(FORMATS)}.")
    study = Study(folder)
    findings = make_report(study, study.manifest.b if b is None else b, convention)
    if file:
        with replacing(file) as draft:
            draft.write_bytes(export(study, findings, file.suffix.lower()))
        err.print(f"Wrote {file}")
    if as_json or not file:
        print(FORMATS[".json" if as_json else ".txt"](study, findings), end="")
