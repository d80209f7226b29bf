"""What a study lacks for verdicts, known before any map is measured."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kdviz.concepts import countable
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, Problem
from kdviz.findings.stacks import read_foregrounds
from kdviz.study.pairing import pairing_problems, pairings
from kdviz.study.scope import Scope
from kdviz.study.study import Study

NO_FOREGROUNDS = Problem(
    "unmatched",
    "setting",
    "foreground",
    "No photo has both a foreground and a background, so no concept can be counted. "
    'Add masks or boxes, set foreground = "auto", or mark the objects on Compare.',
)


def has_foregrounds(study: Study, scope: Scope) -> bool:
    return bool(countable(read_foregrounds(study, scope.photos.counted)[0]).any())


def missing_prerequisites(study: Study) -> list[Problem]:
    """Return the warnings for `init`, the Recorder, `measure` and the Study page.

    Foregrounds are missed only where a student has a baseline, since only that gives verdicts.
    """
    warnings = [*pairing_problems(study.manifest), *study.manifest.unused()]
    try:
        photos = (scope := study.scope()).photos
        warnings += [problem for problem in photos.problems if problem.kind != "left out"]
        uncounted = bool(photos) and not (
            has_foregrounds(study, scope) or study.foregrounds.unlabelled(photos.listed)
        )
    except KdvizError as error:  # a network can be recorded while the photos are away
        return [*warnings, Problem("unreadable", "setting", "images", str(error))]
    if uncounted and any(pairing.baseline for pairing in pairings(study.manifest)):
        sentence = f"{NO_FOREGROUNDS} Until then there are maps, but every verdict is “no data”."
        warnings.append(replace(NO_FOREGROUNDS, sentence=sentence))
    return warnings


def foreground_note(study: Study, photos: Sequence[Photo]) -> str | None:
    """Says which of these photos' foregrounds are edited or model-labelled, wherever they count."""
    counts = Counter(filter(None, study.foregrounds.remarks(photos)))
    sentences = [
        f"The foreground is {remark}."
        if len(photos) == 1
        else f"The {'foreground' if count == 1 else 'foregrounds'} of {count:,} of these "
        f"{len(photos):,} photos {'is' if count == 1 else 'are'} {remark}."
        for remark, count in counts.items()
    ]
    return " ".join(sentences) or None
