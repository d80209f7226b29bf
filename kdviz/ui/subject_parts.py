"""The parts of the photo on screen, as the panels take them."""

from functools import partial
from typing import Any

from kdviz.data.photos import Photo
from kdviz.exports.part_pictures import described
from kdviz.measure import on_demand
from kdviz.measure.jobs import Job
from kdviz.parts import PARTS, PhotoParts
from kdviz.study.parts import found_parts
from kdviz.study.results import centres_key
from kdviz.study.scope import Scope
from kdviz.study.study import Study
from kdviz.ui import address
from kdviz.ui.selected_photo import AlteredPhoto, Shown
from kdviz.ui.shell import notices, session, work


class SubjectParts:
    """A job gives the study's parts to a photo that lacks them, as an upload does."""

    def __init__(self, study: Study, scope: Scope, subject: Shown) -> None:
        def read() -> dict[str, Any]:
            return described(found_parts(study, scope.photos.counted))

        stored = [subject.source] if isinstance(subject.source, Photo) else []
        own = found_parts(study, stored)
        self._data = session.cached(study, scope, "described parts", None, read) | {
            "photo": (subject.original if isinstance(subject, AlteredPhoto) else subject).name,
            "chosen": address.one("part", [None, *range(PARTS)], None),
        }
        self._stored = own.cells.numbers[0] if stored and not own.lacking else None
        key = centres_key(own.centres), subject.key
        give = partial(on_demand.give_parts, own.centres, subject.source)
        self.jobs: list[Job[PhotoParts]] = list(
            work.jobs("parts", {key: give} if self._stored is None else {}).values()
        )

    def data(self) -> dict[str, Any]:
        data, numbers = self._data, self._stored
        for job in self.jobs:
            if job.result is None:
                status = notices.shareable(job.error) if job.error else work.place_in_line(job)
                return data | {"awaited": {"status": status, "failed": bool(job.error)}}
            numbers = job.result.numbers
        assert numbers is not None
        return data | {"numbers": numbers.ravel().tolist()}
