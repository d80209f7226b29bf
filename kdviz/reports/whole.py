"""The whole report, as a file holds it: the report pages in a row, some photos and the curves."""

from collections.abc import Sequence
from dataclasses import replace

import plotly.graph_objects as go

from kdviz.data.images import size_words
from kdviz.data.inputs import InputSpec
from kdviz.errors import plural, some
from kdviz.figures.colours import colours_of
from kdviz.figures.curves import CHARTS, Line, mean_line, pooled, training_figure
from kdviz.findings.conclusions import Conclusion
from kdviz.findings.curves import curves
from kdviz.findings.likeness import Likeness
from kdviz.findings.predictions import covered
from kdviz.findings.report import Report
from kdviz.findings.stacks import Stack
from kdviz.reports.blocks import (
    BLANK,
    Block,
    Figure,
    Photos,
    Section,
    Sentence,
    Slot,
    present,
    table,
)
from kdviz.reports.diagnosis import diagnosis_section
from kdviz.reports.findings import findings_page
from kdviz.reports.likeness import LIKENESS_HEADING, likeness_page
from kdviz.reports.part_training import parts_in_training
from kdviz.reports.parts import parts_section
from kdviz.study.pairing import runs_beside
from kdviz.study.scope import Scope
from kdviz.study.study import Study

SHOWN = 6  # photos in a file that cannot turn pages


def whole_report(report: Report, likeness: Sequence[Likeness]) -> list[Block]:
    """The report's blocks. Likeness has curves if `likeness` was read at every epoch."""
    study, scope = report.evidence.study, report.evidence.scope
    page, leading = findings_page(report), [c for c in report.conclusions if c.comparison.leads]
    opening = page.index(Slot("measuring"))
    colours = colours_of(study.manifest)
    followed = [_curves(one, report.b, colours) for one in leading if one.comparison.has_epochs]
    return present(
        *page[:opening],
        Section("What each network keeps", [some_photos(study, scope)] * report.evidence.has_maps),
        parts_section(study, scope, report.evidence.keeps),
        Section("How the concepts came and went", followed),
        parts_in_training(study, report.evidence.own, report.scope),
        *page[opening:],
        diagnosis_section(report.evidence.diagnoses),
        Section(LIKENESS_HEADING[1], likeness_page(study, scope, likeness) if likeness else []),
    )


def some_photos(study: Study, scope: Scope) -> Photos:
    """Photos spread evenly over the study's list, under the first training seed's networks."""
    networks = [n for n in study.networks.values() if n.name in runs_beside(study.manifest)]
    layers = [(network, layer) for network in networks for layer in network.spec.layers]
    photos = [photo for photo in scope.photos.counted if photo.is_there]
    step = max(1, len(photos) // SHOWN)
    spread = [photo for start in range(step) for photo in photos[start::step]]
    return Photos("some", layers, {"all": spread}, {"all": "At the last checkpoints"})


def settings(study: Study, scope: Scope) -> Section:
    rows = (
        {
            "Network": name,
            "Role": network.spec.role,
            "Model": network.model.path.name if network.model.path else network.spec.model,
            "Layers": ", ".join(network.spec.layers) + " with ReLU" * network.spec.relu or BLANK,
            "Input": _input_words(network.spec.input),
            "κ": f"{network.spec.entropy_weight:g}",
            "Epochs": some((c.epoch for c in network.measured if c.epoch is not None), 12) or BLANK,
        }
        for name, network in study.networks.items()
    )
    images = study.manifest.images
    given = images.model_dump(exclude={"folder", "added"}, exclude_defaults=True) if images else {}
    words = f"{plural(len(covered(study, scope)), 'photo')}, with maps of {len(scope.photos):,}"
    words = ", ".join([words, *(f"{key}: {value}" for key, value in given.items())])
    return Section("Settings", present(table("Settings", rows, 1), Sentence(words)))


def _input_words(spec: InputSpec) -> str:
    resized = f", fit {spec.fit}, {spec.interpolation}" if spec.fit else ""
    return f"{size_words(spec.size)}{resized}, {spec.channels}, mean {spec.mean}, std {spec.std}"


def _curves(one: Conclusion, b: float, colours: dict[str, str]) -> Figure:
    def lines(name: str, stacks: Sequence[Stack]) -> list[Line]:
        role, colour = stacks[0].network.spec.role, colours[stacks[0].network.name]
        runs = [mean_line(s.network.name, role, curves(s, b), colour=colour) for s in stacks]
        return pooled(name, runs)

    def draw() -> go.Figure:
        of = one.comparison
        both = [*lines(of.students, of.ours), *lines(of.baselines, of.theirs)]
        return training_figure(both, one.scope.unit)

    words = [f"{title}: {how[0].lower()}{how[1:]}" for _, title, how in CHARTS]
    words += ["A line is the mean of the seeds, and its band is their range."] * (one.seeds > 1)
    return Figure(f"curves {one.name}", draw, replace(one.scope, epochs=()), " ".join(words))
