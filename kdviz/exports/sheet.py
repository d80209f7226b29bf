"""The gate's verdict as one A4 page, for a reader who knows nothing of kdviz."""

from dataclasses import replace
from datetime import date

from kdviz import __version__
from kdviz.exports import markup
from kdviz.figures.colours import colours_of
from kdviz.findings.diagnosis.case import Case, Readings
from kdviz.findings.diagnosis.checks import diagnose
from kdviz.findings.diagnosis.finding import Example, Finding
from kdviz.findings.gate import Check, Gate, gate
from kdviz.findings.gate_words import summary
from kdviz.reports.diagnosis import cost_table
from kdviz.similarity import CLASS_MARGIN, MARGIN
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.study import Study

# So many of each fit on the page.
MOST_FINDINGS, MOST_CLASSES, MOST_PHOTOS, MOST_REMARKS = 3, 3, 6, 2


def sheet_of(study: Study, candidate: str, reference: str) -> str:
    """The page for the usual margins."""
    return sheet(study, gate(study, candidate, reference, MARGIN, CLASS_MARGIN))


def sheet(study: Study, result: Gate) -> str:
    measured = [study.network(one.network) for one in (result.candidate, result.reference)]
    network, reference = map(_as_judged, measured)
    readings = Readings(study, study.scope())
    case, findings = Case(readings, network, reference), dict[str, Finding]()
    for finding in diagnose(readings, network, reference).findings:
        findings.setdefault(finding.kind, finding)
    worst = [one for one in result.classes if one.drop > 0][:MOST_CLASSES]
    lost = [(one, _lost(case, one)) for one in worst]
    remarks = [*result.gaps, *result.problems]
    html = markup.Html(colours_of(study.manifest), with_pictures=True)
    cost = replace(cost_table(readings, reference, network, alone=True), scope=None)
    return markup.TEMPLATES.get_template("sheet.html").render(
        title=study.title,
        result=result,
        headline=summary(result)[0],
        findings=[*findings.values()][:MOST_FINDINGS],
        classes=lost,
        credited=[one.photo for _, own in lost for one in own if one.photo.credit],
        remarks=remarks[:MOST_REMARKS],
        more_remarks=len(remarks[MOST_REMARKS:]),
        cost=html.draw([cost] if cost.rows else []),
        picture=html.picture,
        made=f"Made with kdviz {__version__} on {date.today().isoformat()}",
        styles=markup.stylesheet("tables.css") + markup.stylesheet("sheet.css"),
    )


def _as_judged(network: Network) -> Network:
    """The network at the checkpoint that the gate judged, even if the study lists other epochs."""
    assert isinstance(network.newest, Checkpoint)
    return replace(network, measured=(network.newest,))


def _lost(case: Case, one: Check) -> list[Example]:
    answers, photos = case.answers, case.readings.photos
    of_class = [photos[row].label == one.label for row in answers.rows]
    is_lost = (answers.theirs == answers.truth) & (answers.ours != answers.truth)
    return case.examples(is_lost & of_class)[:MOST_PHOTOS]
