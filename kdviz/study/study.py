"""An open study: its manifest and its files. It needs no PyTorch."""

import os
from collections.abc import Sequence
from pathlib import Path

from kdviz.data.classes import IMAGENET_SIZE, imagenet_names
from kdviz.data.inputs import View
from kdviz.entropy.result import GRAIN, require_grain
from kdviz.errors import KdvizError, Problem, suggest
from kdviz.files.access import study_folder
from kdviz.files.digests import key
from kdviz.files.paths import DEMOS, user_folder
from kdviz.networks.prediction import fitting_names
from kdviz.study.class_order import Dispute, dispute
from kdviz.study.fingerprints import Fingerprints
from kdviz.study.foregrounds import Foregrounds
from kdviz.study.manifest import read_manifest
from kdviz.study.networks import Network
from kdviz.study.photo_sets import PhotoIndex
from kdviz.study.resolving import resolve
from kdviz.study.results import Results
from kdviz.study.scope import MapSpec, Scope
from kdviz.study.store import RESULTS, Store


class Study:
    """A snapshot: files that change afterwards are seen by the next one.

    What is computed or edited for a read-only study, such as the demo, goes to the user's folder,
    `writable`. `problems` say why any network or checkpoint cannot be used.
    """

    def __init__(
        self, folder: Path, earlier: "Study | None" = None, read_only: bool = False
    ) -> None:
        """What `earlier`, the same study opened before, has read of the photos is reused."""
        self.folder = folder = study_folder(folder).resolve()
        self.manifest = manifest = read_manifest(folder)
        self.writable = writable_folder(folder, read_only)
        self.read_only = self.writable != folder
        self.results = results = results_of(folder, read_only)
        self._fingerprints: Fingerprints = (
            earlier._fingerprints if earlier else Fingerprints(folder, results)
        )
        images, view = manifest.images, View.of(spec.input for spec in manifest.networks.values())
        automatic = images is not None and images.foreground == "auto"
        self.foregrounds: Foregrounds = Foregrounds(
            [folder, self.writable], automatic, self._fingerprints, results
        )
        self.index: PhotoIndex = PhotoIndex(images, view, folder, self._fingerprints, results)
        if earlier and (earlier.index.spec, earlier.index.view) == (images, view):
            self.index, self.foregrounds = earlier.index, earlier.foregrounds
        self._disputes: dict[str, tuple[object, Dispute | None]] = {}
        self.networks: dict[str, Network]
        self.problems: list[Problem]
        if earlier and folder in DEMOS.values() and earlier.manifest == manifest:
            # A demo's checkpoints are part of kdviz, so they need not be looked for again.
            self.networks, self.problems = earlier.networks, earlier.problems
        else:
            self.networks, self.problems = resolve(
                manifest.networks, folder, self._fingerprints, results
            )

    @property
    def title(self) -> str:
        return self.manifest.title or self.folder.name

    @property
    def usual_grain(self) -> float:
        """What "With grain" means for this study."""
        return self.manifest.grain or GRAIN

    @property
    def mapped(self) -> dict[str, Network]:
        """The networks that can have maps. An exported one has no layers, and outputs alone."""
        return {name: network for name, network in self.networks.items() if network.spec.layers}

    @property
    def without_maps(self) -> list[Problem]:
        """For pages that need maps, why each of the other networks has none."""
        return [no_maps(name) for name, network in self.networks.items() if not network.spec.layers]

    def reopened(self) -> "Study":
        return Study(self.folder, self, self.read_only)

    def revision(self) -> object:
        """A value that differs whenever anything drawn from the study would."""
        stored = self.results.revision(), self.foregrounds.revision()
        return self.manifest, self.networks, self.problems, self.index, stored

    def network(self, name: str) -> Network:
        if name not in self.networks:
            reasons = [problem.sentence for problem in self.problems if problem.subject == name]
            unknown = f"The study has no network {name!r}. {suggest(name, self.networks)}"
            raise KdvizError(reasons[-1] if reasons else unknown)
        return self.networks[name]

    def scope(self, grain: float | None = None, planted: str | None = None) -> Scope:
        """The scope of this grain and planted alteration. Each defaults to the study's own."""
        manifest, images = self.manifest, self.manifest.images
        grain = manifest.grain if grain is None else require_grain(grain)
        planted = (planted or images.tag) if images and self.index.planted else None
        return Scope(MapSpec(manifest.method, grain, manifest.seed), planted, self.index)

    def scopes(self, grain: float | None = None) -> list[Scope]:
        """One for each planted alteration, or else the only one. The first is as in training."""
        return [self.scope(grain, name) for name in self.index.planted] or [self.scope(grain)]

    def measure_command(self, scope: Scope, *flags: str) -> str:
        """The command that measures this kind of map, in backticks for a sentence."""
        other = [f"--grain {scope.maps.grain:g}"] * (scope.maps.grain != self.manifest.grain)
        return f"`{' '.join(['kdviz measure', *other, *flags])}`"

    def class_names(self, network: Network, outputs: int) -> Sequence[str] | None:
        """The first list with a name for each output: the entry's, the files', or the study's.

        There is none while their order is in dispute, so that nothing is scored by it.
        """
        if self.dispute(network):
            return None
        lists: list[Sequence[str] | None] = [network.spec.classes]
        lists += [self.results.own_classes(network), self.manifest.classes]
        if network.spec.imagenet_if_1000:
            lists += [self.results.assumed_classes(network, outputs)]
            lists += [imagenet_names()] if outputs == IMAGENET_SIZE else []
        return fitting_names(outputs, *lists)

    def dispute(self, network: Network) -> Dispute | None:
        """What the last checkpoint's stored outputs say against classes that kdviz worked out."""
        if not (network.spec.classes_assumed and (names := network.spec.classes)):
            return None
        revision, last = self.results.revision(), network.measured[-1]
        if (known := self._disputes.get(network.name)) is None or known[0] != revision:
            scope = self.scope()
            photos = (scope.all_photos if self.results.cover_all_photos() else scope.photos).counted
            said = self.results.predictions(network, last, photos)
            labels = [photo.label for photo in photos]
            found = dispute(names, labels, said.output) if said.outputs == len(names) else None
            known = self._disputes[network.name] = revision, found
        return known[1]


def writable_folder(folder: Path, read_only: bool) -> Path:
    if read_only or folder in DEMOS.values() or not os.access(folder, os.W_OK):
        return user_folder() / "results" / key(str(folder))
    return folder


def results_of(folder: Path, read_only: bool) -> Results:
    """The results of the study in a resolved folder, without opening the study."""
    writable = writable_folder(folder, read_only)
    return Results(Store(writable / RESULTS, None if writable == folder else folder / RESULTS))


def no_maps(network: str) -> Problem:
    sentence = (
        f"{network} has no maps: they need a network's layers and gradients, and an exported "
        "network gives only its outputs."
    )
    return Problem("remark", "network", network, sentence)
