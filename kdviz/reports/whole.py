"""The whole report, as a file holds it: the report pages in a row, some photos and the curves."""

from collections.abc import Sequence
from dataclasses import replace

import plotly.graph_objects as go

from kdviz.data.images import size_words
from kdviz.errors import some
from kdviz.figures.curves import CHARTS, mean_line, pooled, training_figure
from kdviz.findings.conclusions import Conclusion
from kdviz.findings.curves import curves
from kdviz.findings.likeness import Likeness
from kdviz.findings.report import Report
from kdviz.reports.blocks import BLANK, Block, Figure, Photos, Section, Sentence, Table, present
from kdviz.reports.findings import findings_page
from kdviz.reports.likeness import LIKENESS_HEADING, likeness_page
from kdviz.study.pairing import runs_beside
from kdviz.study.scope import Scope
from kdviz.study.study import Study

SHOWN = 6  # photos in a file that cannot turn pages


def whole_report(report: Report, likeness: Sequence[Likeness]) -> list[Block]:
    """The report's blocks. Likeness has curves if `likeness` was read at every epoch."""
    study, scope = report.evidence.study, report.evidence.scope
    followed = [
        one
        for one in report.conclusions
        if one.comparison.leads and one.scope.photos and one.comparison.has_epochs
    ]
    return present(
        *findings_page(report),
        Section(
            "What each network keeps",
            [some_photos(study, scope)] if report.evidence.has_maps else [],
        ),
        Section("How the concepts came and went", [_curves(one, report.b) for one in followed]),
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
    rows = [
        [
            *(name, network.spec.role),
            network.model.path.name if network.model.path else network.spec.model,
            ", ".join(network.spec.layers) + (" with ReLU" if network.spec.relu else ""),
            f"{size_words(network.spec.size)}, {network.spec.channels}, mean {network.spec.input.mean}, std {network.spec.input.std}",
            f"{network.spec.entropy_weight:g}",
            some((c.epoch for c in network.measured if c.epoch is not None), 12) or BLANK,
        ]
        for name, network in study.networks.items()
    ]
    headings = ["Network", "Role", "Model", "Layers", "Input", "κ", "Epochs"]
    images = study.manifest.images
    given = images.model_dump(exclude={"folder", "added"}, exclude_none=True) if images else {}
    words = ", ".join([f"{len(scope.photos):,} photos", *(f"{k}: {v}" for k, v in given.items())])
    return Section("Settings", present(Table("Settings", headings, rows, 1), Sentence(words)))


def _curves(one: Conclusion, b: float) -> Figure:
    compared = one.comparison
    sides = {compared.students: compared.ours, compared.baselines: compared.theirs}

    def draw() -> go.Figure:
        lines = [
            line
            for name, stacks in sides.items()
            for line in pooled(
                name, [mean_line(s.network.name, s.network.spec.role, curves(s, b)) for s in stacks]
            )
        ]
        return training_figure(lines, one.scope.unit)

    words = " ".join(f"{title}: {how[0].lower()}{how[1:]}" for _, title, how in CHARTS)
    seeds = (
        " A line is the mean of the seeds, and its band is their range." if one.seeds > 1 else ""
    )
    return Figure(f"curves {one.name}", draw, replace(one.scope, epochs=()), words + seeds)
