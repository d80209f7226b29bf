"""The gate's result in sentences."""

from collections.abc import Iterator

from kdviz.errors import plural, some
from kdviz.findings.gate import Check, Gate, Judged


def reasons(result: Gate) -> Iterator[str]:
    """Give the verdict, the files that it is about, its evidence, and what that lacks."""
    yield f"{result.verdict.capitalize()}: {_headline(result)}"
    yield from _files(result)
    yield from _evidence(result)


def summary(result: Gate) -> list[str]:
    """The same for a page, which shows the verdict's word by itself and the files last."""
    return [_headline(result), *_evidence(result), *_files(result)]


def _files(result: Gate) -> Iterator[str]:
    yield _checkpoint("Candidate", result.candidate)
    yield _checkpoint("Reference", result.reference)


def _evidence(result: Gate) -> Iterator[str]:
    yield f"Overall: {_compared(result.overall, result.margin)}"
    if result.measure == "neighbour_accuracy":
        yield "With no classes to go by, a photo is right if its nearest other photo has its class."
    for one in result.classes:
        if one.verdict in ("worse", "undecided"):
            yield f"{one.label}: {_compared(one, result.class_margin)}"
    if unsure := [one.label for one in result.classes if one.verdict == "too few photos"]:
        yield (
            f"Too few photos to rule out a drop of {_points(result.class_margin)} in "
            f"{len(unsure)} of {plural(len(result.classes), 'class', 'classes')}: {some(unsure)}."
        )
    yield from map(str, (*result.gaps, *result.problems))


def _headline(result: Gate) -> str:
    candidate, reference = result.candidate.network, result.reference.network
    margin = _points(result.margin)
    if result.verdict == "worse":
        return f"{candidate} falls short of {reference}."
    if result.verdict == "pass":
        return f"{candidate} is at most {margin} below {reference}."
    if result.overall.verdict == "undecided":
        return (
            f"{plural(result.overall.photos, 'photo is', 'photos are')} too few "
            f"to tell whether {candidate} is within {margin} of {reference}."
        )
    doubtful = [one.label for one in result.classes if one.verdict == "undecided"]
    doubt = f"may have lost too much of {some(doubtful)}" if doubtful else "some were not judged"
    return f"{candidate} is within {margin} of {reference} on these photos, but {doubt}."


def _checkpoint(role: str, one: Judged) -> str:
    if one.file is None:
        return f"{role}: {one.network}, with the weights that its model comes with."
    epoch = "" if one.epoch is None else f", {one.unit} {one.epoch}"
    return f"{role}: {one.network}, {one.file}{epoch}, SHA-256 {one.digest}."


def _compared(one: Check, margin: float) -> str:
    return (
        f"{one.candidate_accuracy:.1%} against {one.reference_accuracy:.1%} on "
        f"{plural(one.photos, 'photo')}, with {one.lost:,} lost and "
        f"{one.gained:,} gained. The drop lies between "
        f"{100 * one.drop_low:.1f} and {100 * one.drop_high:.1f} points, and the margin is "
        f"{100 * margin:g}."
    )


def _points(share: float) -> str:
    points = f"{100 * share:g}"
    return "1 point" if points == "1" else f"{points} points"
