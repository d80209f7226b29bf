"""The parts of a study's photos, as they are stored, with their names and typical cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kdviz.data.photos import Photo
from kdviz.errors import KdvizError
from kdviz.grid import GRID, Singles
from kdviz.parts import NO_PART, PARTS, Centres, PhotoParts
from kdviz.study.results import PartName, ResultBatch
from kdviz.study.study import Study

NOT_FOUND = "The study has no parts yet. `kdviz measure --parts` finds them."
LONGEST_NAME = 40  # characters


@dataclass(frozen=True, eq=False)
class StudyParts:
    """The parts of some photos. `cells` is photos × 16 × 16, and `names` has those given so far."""

    centres: Centres
    photos: Sequence[Photo]
    cells: PhotoParts
    names: dict[int, PartName]

    def name(self, part: int) -> str:
        return self.names[part].text if part in self.names else f"part {part}"

    @property
    def has_model_names(self) -> bool:
        return any(name.is_model_labelled for name in self.names.values())

    @property
    def lacking(self) -> int:
        """The number of photos that have not been given their parts."""
        return int((self.cells.numbers[:, 0, 0] == NO_PART).sum())

    def typical(self, part: int, count: int) -> list[tuple[Photo, int]]:
        """The photos whose cells come nearest the part's centre, each with that cell's place."""
        closeness = np.where(self.cells.numbers == part, self._shown, -1).reshape(-1, GRID**2)
        rows = np.argsort(-closeness.max(axis=1), kind="stable")[:count]
        return [
            (self.photos[r], int(closeness[r].argmax())) for r in rows if closeness[r].max() > 0
        ]

    @cached_property
    def _shown(self) -> Singles:
        """The closeness of the cells that have a picture."""
        is_there = np.array([photo.is_there for photo in self.photos], dtype=bool)
        return np.where(is_there[:, None, None], self.cells.closeness, -1)


def read_parts(study: Study, photos: Sequence[Photo]) -> StudyParts | None:
    """Read these photos' parts, or give None until the study's have been found."""
    results = study.results
    if (centres := results.centres()) is None:
        return None
    return StudyParts(centres, photos, results.parts(centres, photos), results.part_names(centres))


def found_parts(study: Study, photos: Sequence[Photo]) -> StudyParts:
    """As `read_parts`, but it is an error if the study has none."""
    if (parts := read_parts(study, photos)) is None:
        raise KdvizError(NOT_FOUND)
    return parts


def name_part(study: Study, part: int, text: str, is_model_labelled: bool = False) -> None:
    """Store a part's name with the study. An empty one takes the name away."""
    parts = found_parts(study, [])
    if part not in range(PARTS):
        raise KdvizError(f"There is no part {part!r}. Parts are numbered from 0 to {PARTS - 1}.")
    if len(text := " ".join(text.split())) > LONGEST_NAME or not text.isprintable():
        raise KdvizError(f"A part's name has at most {LONGEST_NAME} printable characters.")
    for other in set(range(PARTS)) - {part}:
        if text in (parts.name(other), f"part {other}"):
            raise KdvizError(f"Part {other} is called {text!r} already. Choose another name.")
    name = PartName(text, is_model_labelled)
    (batch := ResultBatch()).add_part_name(parts.centres, int(part), name)
    study.results.put(batch)
