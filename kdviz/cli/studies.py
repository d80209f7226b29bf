"""`kdviz measure`, `kdviz report`, `kdviz site` and `kdviz fetch`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from kdviz.cli.terminal import (
    AllowCode,
    AsJson,
    Device,
    StudyFolder,
    StudyGrain,
    StudyOrDemo,
    err,
    out,
    progress_bars,
)
from kdviz.errors import KdvizError, plural
from kdviz.files.access import expanded, replacing, study_folder
from kdviz.files.paths import DEMO
from kdviz.findings.conventions import ConventionName


def measure(
    folder: StudyFolder,
    device: Device = None,
    devices: Annotated[
        str | None, typer.Option(metavar="0,1|all", help="Use several GPUs, a process each.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Use the workers of this Dask cluster.")
    ] = None,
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
    controls: Annotated[
        bool,
        typer.Option("--controls", help="Also score the maps, to see how far they can be trusted."),
    ] = False,
    parts: Annotated[
        bool, typer.Option("--parts", help="Also find the photos' parts, such as heads and legs.")
    ] = False,
    new_parts: Annotated[
        bool,
        typer.Option("--new-parts", help="Find the parts anew. One that changes loses its name."),
    ] = False,
    grain: StudyGrain = None,
    maps: Annotated[
        bool, typer.Option(help="Without maps it is quick, and still enough for `kdviz gate`.")
    ] = True,
    alterations: Annotated[
        bool, typer.Option(help="Run the last checkpoints on up to 500 photos, altered in 9 ways.")
    ] = True,
    repair: Annotated[
        bool, typer.Option("--repair", help="First save what is sound in damaged results.")
    ] = False,
) -> None:
    """Compute the outputs and maps that a study lacks. It can be stopped and run again."""
    from kdviz.data.dataset import run_factory
    from kdviz.findings.controls import read_controls, trust
    from kdviz.findings.prerequisites import missing_prerequisites
    from kdviz.measure import planning, workers
    from kdviz.measure.measuring import Measuring, Wanted
    from kdviz.study.parts import read_parts
    from kdviz.study.repair import repair as repair_results
    from kdviz.study.study import Study

    if devices and (device or scheduler):
        raise KdvizError("--devices goes with neither --device nor --scheduler. Choose one.")
    if not maps and (refresh or noise or controls):
        raise KdvizError("--refresh, --noise and --controls need maps. Leave out --no-maps.")
    if repair:
        err.print(repair_results(study_folder(folder)))
    study = Study(folder)
    run_factory(study.manifest.images, study.folder, allow_code)
    if not (photos := study.scope(grain).all_photos):
        raise KdvizError(f"The study in {folder} has no [images]. Add one with `folder = ...`.")
    for problem in dict.fromkeys([*photos.problems, *missing_prerequisites(study)]):
        err.print(f"{'Left out' if problem.kind == 'left out' else 'Warning'}: {problem}")
    if study.read_only:
        err.print(f"The study is read-only, so new results go to {study.writable}.")

    allowed = [network.model for network in study.networks.values() if allow_code]
    waiting = partial(err.print, "Another run is measuring this study. Waiting for it to end.")
    with progress_bars() as bar:
        progress = partial(bar, "Maps" if maps else "Outputs")
        asked = Wanted(maps, refresh, noise, controls, grain, alterations, parts, new_parts)
        measuring = Measuring(study, progress, asked, waiting)
        if scheduler or devices:
            with (
                workers.on_cluster(scheduler, device, allowed)
                if scheduler
                else workers.on_devices((devices or "").replace(",", " ").split(), allowed)
            ) as pool:
                err.print(f"Measuring on {pool.where}.")
                tally = measuring.by(pool)
        else:
            from kdviz.measure.runner import ModelRunner
            from kdviz.networks.devices import device_words

            runner = ModelRunner(device, allowed)
            err.print(f"Measuring on {device_words(runner.device)}.")
            tally = measuring.on(runner)
    study = study.reopened()
    for problem in (problem for problem in tally.problems if problem not in tally.failures):
        err.print(f"Left out of the outputs: {problem}")
    plans = [planning.plan(study, scope, noise) for scope in study.scopes(grain)]
    stored, wanted = sum(p.stored for p in plans), sum(p.wanted for p in plans)
    if maps:
        out.print(f"Measured {plural(tally.maps, 'map')}. The study has {stored} of {wanted}.")
    else:
        out.print(f"Measured the outputs. The study has {stored} of {plural(wanted, 'map')}.")
    if lost := sum(p.lost for p in plans):
        err.print(f"Warning: {planning.lost_words(lost)}")
    if (parts or new_parts) and (found := read_parts(study, study.scope().photos.listed)):
        total = len(found.photos)
        given = total - found.lacking
        verb = "has its" if given == 1 else "have their"
        out.print(f"{given:,} of {plural(total, 'photo')} {verb} parts.")
    if controls:
        out.print(trust(read_controls(study, study.scope(grain))))
    if any(p.outdated for p in plans):
        out.print(planning.OUTDATED)
    failures = list(map(str, tally.failures))
    for name, network in study.networks.items():
        if dispute := study.dispute(network):
            question = dispute.question().worded(
                lambda key, value: f"{key} = {json.dumps(value, ensure_ascii=False)}"
            )
            failures.append(
                f"{name}: {question}\nPut that line in place of `classes` and `classes_assumed`, "
                f"under [networks.{name}] in study.toml. Nothing needs measuring again."
            )
    if failures:
        raise KdvizError("\n".join(failures))


def report(
    folder: StudyFolder,
    b: Annotated[
        float | None,
        typer.Option("--b", min=0, help="The concept threshold, in place of the study's."),
    ] = None,
    convention: Annotated[
        ConventionName, typer.Option(help="Follow the paper's text, or its scripts.")
    ] = "paper",
    grain: StudyGrain = None,
    as_json: AsJson = False,
    file: Annotated[
        Path | None,
        typer.Option("--out", help="Write a .html, .csv, .tex, .npz, .json or .txt file."),
    ] = None,
) -> None:
    """Give the six metrics, with intervals and verdicts."""
    from kdviz.exports.formats import FORMATS, export
    from kdviz.findings.conventions import convention_named
    from kdviz.findings.report import gather
    from kdviz.findings.report import report as make_report
    from kdviz.study.study import Study

    if file and file.suffix.lower() not in FORMATS:
        raise KdvizError(f"--out {file} must end in one of {', '.join(FORMATS)}.")
    study = Study(folder)
    evidence = gather(study, study.scope(grain), convention_named(convention))
    findings = make_report(evidence, study.manifest.b if b is None else b)
    if file:
        with replacing(expanded(file)) as draft:
            draft.write_bytes(export(findings, file.suffix.lower()))
        err.print(f"Wrote {file}")
    if as_json or not file:
        print(FORMATS[".json" if as_json else ".txt"](findings), end="")


def site(
    file: Annotated[Path, typer.Option("--out", metavar="FILE.html", help="The file to write.")],
    folder: StudyOrDemo = None,
    photos: Annotated[
        int | None,
        typer.Option(min=1, help="The size of its sample. By default up to 60, for a small file."),
    ] = None,
) -> None:
    """Write the study as one file to explore in a browser, with no server and no network."""
    from kdviz.exports.site.page import site as make_site
    from kdviz.exports.site.sample import sample, sample_words
    from kdviz.study.study import Study

    if file.suffix.lower() not in (".html", ".htm"):
        raise KdvizError(f"--out {file} must end in .html.")
    scope = (study := Study(folder or DEMO)).scope()
    if words := sample_words(study, scope, len(sample(study, scope, photos))):
        err.print(f"{words} --photos sets the number.")
    with replacing(file := expanded(file)) as draft, progress_bars() as bar:
        draft.write_bytes(
            make_site(study, scope, photos, lambda done: bar("Site", done, 1)).encode()
        )
    err.print(f"Wrote {file}, {file.stat().st_size / 1e6:.1f} MB")


def fetch(folder: StudyOrDemo = None, allow_code: AllowCode = False) -> None:
    """Download the pretrained weights that a study needs, so that it then works offline."""
    from kdviz.measure.runner import ModelRunner
    from kdviz.networks.dino import Dino
    from kdviz.study.study import Study

    study = Study(folder or DEMO)
    runner = ModelRunner(
        "cpu", [network.model for network in study.networks.values() if allow_code]
    )
    for name in study.manifest.networks:
        network = study.network(name)
        if network.measured[-1].is_there:
            runner.load(network, network.measured[-1])
            out.print(f"{name} is ready.")
    images = study.manifest.images
    if study.results.centres() or (images and images.foreground == "auto"):
        Dino(runner.device)
        out.print("DINOv2-small is ready, for the parts and foregrounds of new photos.")
