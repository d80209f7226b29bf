"""What a study lacks for verdicts, known before any map is measured."""

from kdviz.concepts import countable
from kdviz.errors import KdvizError
from kdviz.findings.pairing import pairing_problems
from kdviz.findings.stacks import read_foregrounds
from kdviz.study.study import Study

NO_FOREGROUNDS = (
    "No photo has both a foreground and a background, so no concept can be counted. "
    "Add masks or boxes, or mark the objects on Compare."
)


def has_foregrounds(study: Study) -> bool:
    return bool(countable(read_foregrounds(study, study.counted)[0]).any())


def missing_prerequisites(study: Study) -> list[str]:
    """Warnings for `init`, the Recorder, `measure` and the Study page."""
    warnings = list(pairing_problems(study.manifest))
    try:
        uncounted = bool(study.photos) and not has_foregrounds(study)
    except KdvizError as error:  # a network can be recorded while the photos are away
        return [*warnings, str(error)]
    if uncounted:
        warnings.append(
            f"{NO_FOREGROUNDS} Until then there are maps, but every verdict is “no data”."
        )
    return warnings
