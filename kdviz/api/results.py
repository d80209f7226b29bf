"""`open_study`: a study's stored results, as arrays and tables for notebooks."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kdviz.api.findings import Findings
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, suggest
from kdviz.exports.notebook import findings_html, study_html
from kdviz.findings.conventions import ConventionName, convention_named
from kdviz.findings.curves import Curves, curves
from kdviz.findings.predictions import Predictions, covered, read_predictions
from kdviz.findings.report import gather, report
from kdviz.findings.stacks import stack
from kdviz.grid import Cells, Floats
from kdviz.measure.tasks import read_view
from kdviz.study.networks import Network
from kdviz.study.parts import found_parts
from kdviz.study.study import Study, no_maps


class OpenStudy:
    """Reads what is stored and computes no map.

    `layer` defaults to a network's first, and `b` and `grain` to the study's.
    """

    def __init__(self, study: Study) -> None:
        self._study = study

    @property
    def networks(self) -> list[str]:
        return list(self._study.manifest.networks)

    @property
    def photos(self) -> list[str]:
        return list(self._study.scope().photos.named)

    def epochs(self, network: str) -> list[int | None]:
        """The measured epochs. A lone checkpoint with no number has None."""
        return [checkpoint.epoch for checkpoint in self._study.network(network).measured]

    def maps(self, network: str, layer: str | None = None, *, grain: float | None = None) -> Floats:
        """Photos × epochs × 16 × 16, in nats. A map that is not measured is NaN."""
        scope, (chosen, layer) = self._study.scope(grain), self._find(network, layer)
        map_keys = [scope.maps.key(chosen, checkpoint, layer) for checkpoint in chosen.measured]
        return self._study.results.maps(map_keys, scope.photos.listed).entropy.astype(float)

    def picture(self, photo: str) -> Image.Image:
        """The part of the photo that maps lie on: upright and cropped, but not yet resized.

        A photo whose folder is gone, such as one of the demo's pets, gives a grey square.
        """
        return read_view(self._study.index.current(self._photo(photo)))

    def foreground(self, photo: str) -> Cells | None:
        """16 × 16, true on the object, or None where none is marked."""
        cells = self._study.foregrounds.cells(self._photo(photo))
        return None if cells is None else cells.copy()

    def parts(self) -> NDArray[np.int64]:
        """Photos × 16 × 16 part numbers, −1 throughout a photo that has not been given them."""
        parts = found_parts(self._study, self._study.scope().photos.listed)
        return parts.cells.numbers.astype(np.int64)

    def curves(
        self,
        network: str,
        layer: str | None = None,
        b: float | None = None,
        *,
        grain: float | None = None,
    ) -> Curves:
        """Counts, ρ and weight distance for every photo, those of no class included."""
        scope, place = self._study.scope(grain), self._find(network, layer)
        return curves(stack(self._study, scope.maps, *place, scope.photos.listed), self._b(b))

    def predictions(self, network: str) -> Predictions:
        """On all photos, also those beyond the sample that has maps, at each measured epoch."""
        study, chosen = self._study, self._study.network(network)
        return read_predictions(
            study, chosen, covered(study, study.scope()).listed, chosen.measured
        )

    def findings(
        self,
        b: float | None = None,
        convention: ConventionName = "paper",
        *,
        grain: float | None = None,
    ) -> dict[str, Any]:
        """What `kdviz report --json` prints: settings, notes, and tables as lists of rows."""
        evidence = gather(self._study, self._study.scope(grain), convention_named(convention))
        tables = report(evidence, self._b(b))
        findings = Findings(tables.as_dict())
        findings.as_html = partial(findings_html, tables)
        return findings

    def _repr_html_(self) -> str:
        return study_html(self._study)

    def _photo(self, name: str) -> Photo:
        if name not in (photos := self._study.scope().photos.named):
            raise KdvizError(f"The study has no photo {name!r}. {suggest(name, self.photos)}")
        return photos[name]

    def _find(self, name: str, layer: str | None) -> tuple[Network, str]:
        network = self._study.network(name)
        if not (known := [*network.spec.layers, *self._study.results.layers(network)]):
            raise KdvizError(no_maps(name).sentence)
        if layer is not None and layer not in known:
            raise KdvizError(f"{name} has no layer {layer!r}. {suggest(layer, known)}")
        return network, layer or known[0]

    def _b(self, b: float | None) -> float:
        return self._study.manifest.b if b is None else b


def open_study(folder: str | PathLike[str]) -> OpenStudy:
    """Open the study in `folder`. This does not import PyTorch, and the checkpoints may be gone."""
    return OpenStudy(Study(Path(folder)))
