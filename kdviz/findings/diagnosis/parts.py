"""It relies on a part of the photos that its teacher does not."""

import numpy as np

from kdviz.findings.diagnosis import effects
from kdviz.findings.diagnosis.case import TEACHER, Case
from kdviz.findings.diagnosis.finding import INDIRECT, Check, Example, Finding, Outcome
from kdviz.findings.parts import Against, Contrast, Group
from kdviz.findings.verdicts import FEWEST_PHOTOS
from kdviz.parts import PARTS
from kdviz.study.parts import StudyParts

PICTURES = 8


def _run(case: Case) -> Outcome:
    if (keeps := case.readings.keeps) is None:
        return Outcome(lacks="the photos' parts, which `kdviz measure --parts` finds")
    group = next((one for one in keeps.networks if one.name == case.network.name), None)
    if not (group and case.reference.name in case.study.mapped):
        return Outcome(lacks="maps of both networks")
    if not (against := group.teacher) or against.other.name != case.reference.name:
        return Outcome(lacks=TEACHER)
    if against.problem:
        return Outcome(lacks=f"maps that compare. {against.problem}".removesuffix("."))
    if all(np.isnan(one.span.low) for one in against.contrasts):
        return Outcome(lacks=f"{FEWEST_PHOTOS} photos with their parts, and maps of both networks")
    shown = filter(_is_shown, group.relied_on())
    return Outcome([_finding(case, keeps.parts, group, against, one) for one in shown])


def _is_shown(one: Contrast) -> bool:
    """Whether the gain also holds at the level of the other checks, which is the stricter."""
    return effects.mean(one.by_photo, 0, PARTS, step=one.span.mean).is_shown


def _finding(
    case: Case, parts: StudyParts, group: Group, against: Against, one: Contrast
) -> Finding:
    (name, other), given = case.names, parts.names.get(one.part)
    called = f"“{given.text}”" if given else parts.name(one.part)
    more, mapped = int((one.by_photo > 0).sum()), int(np.isfinite(group.last).any((0, 2)).sum())
    ours, theirs = (
        f"{g.keep(one.part).mean:+.2f}".replace("-", "−") for g in (group, against.other)
    )
    evidence = (
        f"In maps {case.readings.scope.maps.words}, its keep of that part is {ours} nats, and "
        f"that of {other} {theirs}: a difference of {one.span.low:.2f} to {one.span.high:.2f}. "
        f"It keeps more in {more:,} of the {group.photos(one.part):,} photos that have the part."
    )
    return Finding(
        "relies-on-part",
        parts.name(one.part),
        f"{name} relies on {called}, and {other} does not.",
        evidence,
        "See whether that part gives the class away in its training photos. If so, remove it from "
        "them, or add it to photos of every class.",
        INDIRECT * more / mapped,
        examples=[
            Example(photo, photo.name, cell) for photo, cell in parts.typical(one.part, PICTURES)
        ],
        shown=f"The most typical cells of {called}"
        + ", whose name is model-labelled" * bool(given and given.is_model_labelled),
    )


CHECK = Check(
    "Does it rely on a part that its teacher does not?",
    "A settled gain on the Parts page, of a part that only it keeps by more than the floor",
    _run,
)
