"""How a study and its findings show themselves in Jupyter."""

from kdviz.entropy.result import grain_words
from kdviz.errors import some
from kdviz.exports import markup
from kdviz.exports.photos import photo_table
from kdviz.exports.sheets import Sheet
from kdviz.findings.conclusions import conclusions
from kdviz.findings.rows import Report
from kdviz.study.study import Study


def study_html(study: Study) -> str:
    rows = [
        [
            name,
            network.spec.role,
            ", ".join(network.spec.layers),
            some((c.epoch for c in network.measured if c.epoch is not None), 12) or "–",
        ]
        for name, network in study.networks.items()
    ]
    networks = Sheet("Networks", ["Network", "Role", "Layers", "Epochs"], rows, 1)
    b = study.manifest.b
    return str(
        markup.macros("notebook.html").study(
            study.title,
            f"{len(study.photos):,} photos, maps {grain_words(study.grain)}, b = {b:g} nats",
            study.problems,
            photo_table(study, b),
            markup.table(networks, markup.roles_of(study)),
        )
    )


def findings_html(study: Study, report: Report) -> str:
    conclusion = next(iter(conclusions(study.manifest, report)), None)
    summary = markup.summary(study.manifest, report, conclusion)
    parts = markup.macros("notebook.html")
    return str(parts.findings(report, summary, conclusion, markup.roles_of(study)))
