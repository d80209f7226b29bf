"""`open_study`: a study's stored results, as arrays and tables for notebooks."""

from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from PIL import Image

from kdviz.api.findings import Findings
from kdviz.data.photos import Photo
from kdviz.errors import KdvizError, suggest
from kdviz.exports.notebook import findings_html, study_html
from kdviz.findings.conventions import ConventionName, convention_named
from kdviz.findings.curves import Curves, curves
from kdviz.findings.predictions import Predictions, covered, read_predictions
from kdviz.findings.report import gather, report
from kdviz.findings.stacks import read_maps, stack
from kdviz.grid import Cells, Floats
from kdviz.study.networks import Network
from kdviz.study.study import Study


class Results:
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
        return list(self._study.photos)

    def epochs(self, network: str) -> list[int | None]:
        """The measured epochs. A lone checkpoint with no number has None."""
        return [checkpoint.epoch for checkpoint in self._study.network(network).measured]

    def maps(self, network: str, layer: str | None = None, *, grain: float | None = None) -> Floats:
        """Photos × epochs × 16 × 16, in nats. A map that is not measured is NaN."""
        study, (chosen, layer) = self._study.with_grain(grain), self._find(network, layer)
        map_keys = [study.map_key(chosen, checkpoint, layer) for checkpoint in chosen.measured]
        return read_maps(study, map_keys, study.listing.photos)[0].astype(float)

    def picture(self, photo: str) -> Image.Image:
        """The photo as the networks see it: upright and cropped, but not yet resized."""
        return self._photo(photo).picture()

    def foreground(self, photo: str) -> Cells | None:
        """16 × 16, true on the object, or None where none is marked."""
        cells = self._study.foreground(self._photo(photo))
        return None if cells is None else cells.copy()

    def curves(
        self,
        network: str,
        layer: str | None = None,
        b: float | None = None,
        *,
        grain: float | None = None,
    ) -> Curves:
        """Counts, ρ and weight distance for every photo, those of no class included."""
        study = self._study.with_grain(grain)
        return curves(stack(study, *self._find(network, layer), study.listing.photos), self._b(b))

    def predictions(self, network: str) -> Predictions:
        """On all photos, also those beyond the sample that has maps, at each measured epoch."""
        study, chosen = covered(self._study), self._study.network(network)
        return read_predictions(study, chosen, study.listing.photos, chosen.measured)

    def findings(
        self,
        b: float | None = None,
        convention: ConventionName = "paper",
        *,
        grain: float | None = None,
    ) -> dict[str, Any]:
        """What `kdviz report --json` prints: settings, notes, and tables as lists of rows."""
        evidence = gather(self._study.with_grain(grain), convention_named(convention))
        tables = report(evidence, self._b(b))
        findings = Findings(tables.as_dict())
        findings.as_html = partial(findings_html, tables)
        return findings

    def _repr_html_(self) -> str:
        return study_html(self._study)

    def _photo(self, name: str) -> Photo:
        if name not in self._study.photos:
            raise KdvizError(f"The study has no photo {name!r}. {suggest(name, self.photos)}")
        return self._study.photos[name]

    def _find(self, name: str, layer: str | None) -> tuple[Network, str]:
        network = self._study.network(name)
        known = [*network.spec.layers, *(self._study.layers(network) or ())]
        if layer is not None and layer not in known:
            raise KdvizError(f"{name} has no layer {layer!r}. {suggest(layer, known)}")
        return network, layer or known[0]

    def _b(self, b: float | None) -> float:
        return self._study.manifest.b if b is None else b


def open_study(folder: str | PathLike[str]) -> Results:
    """Open the study in `folder`. This does not import PyTorch, and the checkpoints may be gone."""
    return Results(Study(Path(folder)))
