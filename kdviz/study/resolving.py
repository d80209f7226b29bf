"""From the entries of `study.toml` to networks, by the files that are there and were there."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from kdviz.errors import KdvizError, Problem, some
from kdviz.files.access import within
from kdviz.files.digests import key
from kdviz.networks.epochs import Series, find_series, joined, root_of
from kdviz.networks.factories import imported_neighbours
from kdviz.networks.names import ModelName
from kdviz.networks.shards import is_whole, shards
from kdviz.study.fingerprints import Fingerprints
from kdviz.study.manifest import NetworkSpec
from kdviz.study.networks import Checkpoint, Network, diverged, gone, unreadable, weights_key
from kdviz.study.results import Results


def resolve(
    specs: Mapping[str, NetworkSpec], folder: Path, fingerprints: Fingerprints, results: Results
) -> tuple[dict[str, Network], list[Problem]]:
    """The networks that can be used, and why any network or checkpoint cannot."""
    resolver, networks = _Resolver(folder, fingerprints, results), {}
    for name, spec in specs.items():
        try:
            if network := resolver.network(name, spec):
                networks[name] = network
        except KdvizError as error:
            resolver.problems.append(Problem("unreadable", "network", name, f"{name}: {error}"))
    return networks, resolver.problems


class _Resolver:
    def __init__(self, folder: Path, fingerprints: Fingerprints, results: Results) -> None:
        self._folder, self._fingerprints, self._results = folder, fingerprints, results
        self._diverged = results.diverged()
        self._first_with: dict[str, ModelName] = {}  # by the key of a model's own file
        self.problems: list[Problem] = []

    def network(self, name: str, spec: NetworkSpec) -> Network | None:
        """Resolve one entry. With no checkpoint to measure it gives None, and a problem."""
        model = ModelName.parse(spec.model, self._folder)
        architecture, factory_key = self._architecture(model, spec), None
        if model.kind == "factory":
            factory_key = key(architecture, spec.checkpoints, spec.part)
            architecture = self._as_last_checked(architecture, factory_key)
        place = within(self._folder, spec.checkpoints) if spec.checkpoints else None
        if place is None and model.kind == "hf":
            place = model.path
        if place is None:
            own = Checkpoint(None, None, "pretrained")
            return Network(
                name, spec, model, architecture, (own,), (own,), "epoch", own, factory_key
            )

        places = [place, *(within(self._folder, more) for more in spec.added or ())]
        run = joined([self._series(one) for one in places])
        files = self._checkpoints(name, run, spec.part)
        series = tuple(one for one in files if isinstance(one, Checkpoint))
        measured = self._chosen(name, spec, series, run, place)
        self.problems += [
            one for one in files if isinstance(one, Problem) and (one.kind != "gone" or not series)
        ]
        if not measured:
            return None
        whole = Network(
            name, spec, model, architecture, series, measured, run.unit, files[-1], factory_key
        )
        return self._without_lost(whole)

    def _architecture(self, model: ModelName, spec: NetworkSpec) -> str:
        source = model.source and self._fingerprints.digest(model.source)
        options = [sorted(spec.options.items())] if spec.options else []
        architecture = key(model.kind, model.name, source, *options)
        twin = self._first_with.setdefault(architecture, model)
        if model.kind == "factory" and model.path and twin.path and twin.path != model.path:
            # Factory files of the same text build different networks if what they import differs.
            ours, theirs = (
                self._fingerprints.digests(imported_neighbours(p)) for p in (model.path, twin.path)
            )
            return architecture if ours == theirs else key(architecture, ours)
        return architecture

    def _as_last_checked(self, architecture: str, factory_key: str) -> str:
        """A factory's key, which differs once its network is found to have changed.

        It also differs from when a file that it imports is edited until it is checked again.
        """
        if not (signature := self._results.signature(factory_key)):
            return architecture
        paths = [within(self._folder, spelling) for spelling in signature.imports]
        digests = self._fingerprints.digests(paths, lenient=True)
        changes = [signature.version] if signature.version else []
        changes += digests if digests != list(signature.imports.values()) else []
        return key(architecture, *changes) if changes else architecture

    def _series(self, place: Path) -> Series:
        """Checkpoints that are gone keep their places, unless another run has begun in the folder.

        A new run writes over the earliest file that is left. A resumed one writes over later files.
        """
        seen = self._fingerprints.remembered(root_of(place))
        series = find_series(place, absent := [path for path in seen if not path.exists()])
        absent = [path for path in series.files.values() if path in absent]
        left = [path for path in series.files.values() if path not in absent]
        if absent and self._fingerprints.were_replaced(left[:1]):
            self._fingerprints.forget(absent)
            return find_series(place)
        return series

    def _checkpoints(self, name: str, run: Series, part: str | None) -> list[Checkpoint | Problem]:
        """Each of the run's files, or why it is left out: it was never whole, or has diverged."""
        every = [shard for path in run.files.values() for shard in shards(path)]
        whole = [shard for shard in every if self._fingerprints.has_seen(shard) or is_whole(shard)]
        digests = dict(zip(whole, self._fingerprints.digests(whole, checkpoints=True), strict=True))

        def checkpoint(epoch: int | None, path: Path) -> Checkpoint | Problem:
            if broken := [shard for shard in shards(path) if shard not in digests]:
                return unreadable(name, broken[0])
            weights = weights_key([digests[shard] for shard in shards(path)], part)
            if weights in self._diverged:
                return diverged(name, path) if path.exists() else gone(name, path)
            return Checkpoint(epoch, path, weights)

        return [checkpoint(epoch, path) for epoch, path in run.files.items()]

    def _chosen(
        self, name: str, spec: NetworkSpec, series: tuple[Checkpoint, ...], run: Series, place: Path
    ) -> tuple[Checkpoint, ...]:
        """The checkpoints that the entry's `epochs` ask for."""
        if not spec.epochs:
            return series[-1:] if spec.role == "teacher" else series
        if absent := [e for e in spec.epochs if isinstance(e, int) and e not in run.files]:
            sentence = (
                f"networks.{name}.epochs lists {some(absent)}, but {place} has no such checkpoint. "
                f"It has {some((e for e in run.files if e is not None), 12) or 'none numbered'}."
            )
            self.problems.append(Problem("gone", "checkpoint", name, f"{name}: {sentence}"))
        last = series[-1:] if any(isinstance(epoch, str) for epoch in spec.epochs) else ()
        return tuple(c for c in series if c.epoch in spec.epochs or c in last)

    def _without_lost(self, network: Network) -> Network:
        """The network without the checkpoints that went before anything of them was stored.

        The weight distance passes over one that went before its movements were stored.
        """
        absent = [c for c in network.series if not c.is_there]
        stored = self._results.having_predictions(network, absent)
        measured = tuple(c for c in network.measured if c not in absent or c in stored)
        if not (measured and absent):
            return network
        known: dict[Checkpoint, list[bool]] = {c: [] for c in network.series}
        moved = self._results.having_movements(pairwise(c.weights for c in network.series))
        for a, z in pairwise(network.series):
            if a in absent or z in absent:
                is_known = (a.weights, z.weights) in moved
                known[a].append(is_known)
                known[z].append(is_known)
        skipped = [c for c in absent if not (any if c in measured else all)(known[c])]
        steps = tuple(c for c in network.series if c not in skipped)
        series = tuple(c for c in network.series if c in steps or c in measured)
        return replace(network, series=series, measured=measured, steps=steps or None)
