"""Computing what a study lacks. Maps are stored as they finish, so work resumes anywhere."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING

from kdviz.measure.planning import errands, plan
from kdviz.measure.tasks import Errand, Maps
from kdviz.measure.workers import Crew
from kdviz.study.result_batch import Harvest
from kdviz.study.study import Study

if TYPE_CHECKING:
    from kdviz.measure.runner import Bench

Report = Callable[[float, int], None]  # gets the maps done and the maps wanted


@dataclass
class Outcome:
    measured: int = 0
    problems: list[str] = field(default_factory=list)


class Measuring:
    """One go at a study. A bad photo or checkpoint is reported, and the rest go on.

    `refresh` also replaces outdated maps, and `noise` adds those of the re-measured ρ.
    """

    def __init__(
        self, study: Study, report: Report, refresh: bool = False, noise: bool = False
    ) -> None:
        self._study, self._report, self._errands = study, report, errands(study, refresh, noise)
        todo = plan(study, noise)
        self._wanted, self._done = todo.wanted, todo.stored - todo.outdated * refresh
        self._failed: set[str] = set()
        self._outcome = Outcome(problems=[f"{n}: {why}" for n, why in study.unavailable.items()])

    def on(self, bench: "Bench") -> Outcome:
        for errand in self._pieces(bench.together):

            def progress(fraction: float, size: int = _size(errand)) -> None:
                self._report(self._done + fraction * size, self._wanted)

            progress(0)
            self._keep(errand, bench.run(errand, progress))
        return self._finish()

    def by(self, crew: Crew) -> Outcome:
        """Only this process writes. Few errands are out at a time, so memory stays flat."""
        pieces = self._pieces(crew.together)
        out: dict[Future[Harvest], Errand] = {}
        while True:
            for errand in islice(pieces, max(0, crew.room() - len(out))):
                out[crew.submit(errand)] = errand
            if not out:
                return self._finish()
            self._report(self._done, self._wanted)
            for future in wait(out, timeout=5, return_when=FIRST_COMPLETED).done:
                self._keep(out.pop(future), crew.result(future))

    def _pieces(self, together: int) -> Iterator[Errand]:
        for errand in self._errands:
            if not isinstance(errand, Maps):
                yield errand
                continue
            photos = iter(errand.photos.items())
            while piece := dict(islice(photos, together)):
                if errand.source in self._failed:
                    self._done += len(piece)
                else:
                    yield replace(errand, photos=piece)

    def _keep(self, errand: Errand, harvest: Harvest) -> None:
        self._study.store.put(harvest)
        self._done += _size(errand)
        self._outcome.measured += len(harvest.maps)
        self._outcome.problems += [p for p in harvest.problems if p not in self._outcome.problems]
        if harvest.failed and isinstance(errand, Maps):
            self._failed.add(errand.source)

    def _finish(self) -> Outcome:
        self._report(self._wanted, self._wanted)
        return self._outcome


def _size(errand: Errand) -> int:
    return len(errand.photos) if isinstance(errand, Maps) else 0
