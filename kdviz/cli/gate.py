"""`kdviz gate`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from kdviz.cli.terminal import AsJson, StudyFolder, out
from kdviz.errors import some

if TYPE_CHECKING:
    from kdviz.findings.gate import Check, Gate

MARGIN, CLASS_MARGIN = 0.02, 0.1
WORSE = 3  # the exit status


def gate(
    folder: StudyFolder,
    candidate: Annotated[str, typer.Option(metavar="NAME", help="The network to judge.")],
    reference: Annotated[str, typer.Option(metavar="NAME", help="The network to live up to.")],
    margin: Annotated[
        float, typer.Option(help="The drop in accuracy that is allowed. 0.02 is two points.")
    ] = MARGIN,
    class_margin: Annotated[
        float, typer.Option(help="The drop that is allowed in any one class.")
    ] = CLASS_MARGIN,
    as_json: AsJson = False,
) -> None:
    """Exit with 3 if a candidate is worse than a reference, by more than a margin and chance."""
    from kdviz.findings.gate import gate as run_gate
    from kdviz.study.study import Study

    study = Study(folder)
    result = run_gate(study, candidate, reference, margin, class_margin)
    reasons = list(_reasons(result, candidate, reference))
    if unjudged := len(study.scope().all_photos) - result.overall.photos:
        reasons.append(f"Photos left out, as unreadable or of no class of {reference}: {unjudged}.")
    if as_json:
        names = {"candidate": candidate, "reference": reference}
        print(json.dumps(names | asdict(result) | {"reasons": reasons}, indent=2))
    else:
        out.print("\n".join(reasons))
    if result.verdict == "worse":
        raise typer.Exit(WORSE)


def _reasons(result: "Gate", candidate: str, reference: str) -> Iterator[str]:
    overall, margin = result.overall, f"{100 * result.margin:g} points"
    yield {
        "worse": f"Worse: {candidate} falls short of {reference}.",
        "pass": f"Pass: {candidate} is at most {margin} below {reference}.",
        "too few photos": (
            f"Too few photos to tell: {candidate} is not clearly worse than {reference}, but it "
            f"could be up to {100 * overall.drop_high:.1f} points below. The margin is {margin}."
        ),
    }[result.verdict]
    yield f"Overall: {_compared(overall, result.margin)}"
    for one in result.classes:
        if one.verdict == "worse":
            yield f"{one.label}: {_compared(one, result.class_margin)}"
    if unsure := [one.label for one in result.classes if one.verdict == "too few photos"]:
        yield (
            f"Too few photos to rule out a drop of {100 * result.class_margin:g} points in "
            f"{len(unsure)} of {len(result.classes)} classes: {some(unsure)}."
        )


def _compared(one: "Check", margin: float) -> str:
    text = (
        f"{one.candidate_accuracy:.1%} against {one.reference_accuracy:.1%} on {one.photos:,} "
        f"photos, with {one.lost} lost and {one.gained} gained."
    )
    if one.verdict == "worse":
        text += f" That is more than {100 * margin:g} points, and beyond chance (p = {one.p:.1g})."
    return text
