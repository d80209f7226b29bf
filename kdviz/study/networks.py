"""A study's networks as they stand on disk: their checkpoints, and what identifies each."""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from kdviz.errors import KdvizError, some
from kdviz.files.access import within
from kdviz.networks.epochs import Series, Unit, find_series, joined, shards
from kdviz.networks.factories import imported_neighbours
from kdviz.networks.names import ModelName
from kdviz.networks.wholeness import cut_short, is_whole
from kdviz.study.fingerprints import Fingerprints
from kdviz.study.keys import key, weights_key
from kdviz.study.manifest import NetworkSpec
from kdviz.study.store import Store


@dataclass(frozen=True)
class Checkpoint:
    """`weights` identifies the tensors. With no `path` they are pretrained or a factory's."""

    epoch: int | None
    path: Path | None
    weights: str

    @property
    def is_there(self) -> bool:
        return self.path is None or self.path.exists()


@dataclass(frozen=True)
class Network:
    """`series` is every checkpoint there is or was. `measured` are those that want maps.

    `left_out` has a sentence for each checkpoint that cannot be used.
    """

    name: str
    spec: NetworkSpec
    model: ModelName
    architecture: str
    series: tuple[Checkpoint, ...]
    measured: tuple[Checkpoint, ...]
    unit: Unit
    left_out: tuple[str, ...] = ()

    def at(self, epoch: int | None) -> Checkpoint:
        """The checkpoint nearest to an epoch. A teacher stays as it is while students learn."""
        if epoch is None or len(self.series) == 1 or not self.follows_training:
            return self.measured[-1]
        return min(self.series, key=lambda checkpoint: abs((checkpoint.epoch or 0) - epoch))

    @property
    def follows_training(self) -> bool:
        return len(self.series) > 1 and (self.spec.role != "teacher" or len(self.measured) > 1)

    @property
    def controlled(self) -> tuple[Checkpoint, str]:
        """Where the controls score its maps: at its last measured checkpoint and first layer."""
        return self.measured[-1], self.spec.layers[0]

    def input_key(self, checkpoint: Checkpoint) -> str:
        """Identifies the function from a picture to the network's outputs."""
        return key(self.architecture, checkpoint.weights, *self.spec.input.key_parts)


def resolve(
    name: str,
    spec: NetworkSpec,
    folder: Path,
    fingerprints: Fingerprints,
    earlier: Iterable[Network],
    unusable: Container[str],
) -> Network:
    """`earlier` are the networks before this one in the study. `unusable` weights have diverged."""
    model = ModelName.parse(spec.model, folder)
    source = model.source and fingerprints.digest(model.source)
    options = [sorted(spec.options.items())] if spec.options else []
    architecture = key(model.kind, model.name, source, *options)
    twin = next((n.model for n in earlier if n.architecture == architecture), model)
    if model.kind == "factory" and model.path and twin.path and twin.path != model.path:
        # Factory files of the same text build different networks if what they import differs.
        ours, theirs = (
            fingerprints.digests(imported_neighbours(p)) for p in (model.path, twin.path)
        )
        architecture = architecture if ours == theirs else key(architecture, ours)
    place = within(folder, spec.checkpoints) if spec.checkpoints else None
    if place is None and model.kind == "hf":
        place = model.path
    if place is None:
        pretrained = (Checkpoint(None, None, "pretrained"),)
        return Network(name, spec, model, architecture, pretrained, pretrained, "epoch")

    places = [place, *(within(folder, more) for more in spec.added or ())]
    run = joined([_series(one, fingerprints) for one in places])
    series, left_out = _usable(run, spec.part, fingerprints, unusable)
    if not series:
        raise KdvizError(left_out[-1])
    measured = series[-1:] if spec.role == "teacher" else series
    if spec.epochs:
        measured = tuple(checkpoint for checkpoint in series if checkpoint.epoch in spec.epochs)
        if absent := [epoch for epoch in spec.epochs if epoch not in run.files]:
            left_out.append(
                f"networks.{name}.epochs lists {some(absent)}, but {place} has no such checkpoint. "
                f"It has {some((e for e in run.files if e is not None), 12) or 'none numbered'}."
            )
        if not measured:
            raise KdvizError(left_out[-1])
    return Network(name, spec, model, architecture, series, measured, run.unit, tuple(left_out))


def _usable(
    run: Series, part: str | None, fingerprints: Fingerprints, unusable: Container[str]
) -> tuple[tuple[Checkpoint, ...], list[str]]:
    """The run's checkpoints, and why any is left out: it was never whole, or has diverged."""
    left_out, files = [], {}
    for epoch, path in run.files.items():
        if broken := [s for s in shards(path) if not (fingerprints.has_seen(s) or is_whole(s))]:
            left_out.append(cut_short(broken[0]))
        else:
            files[epoch] = path
    every = [shard for path in files.values() for shard in shards(path)]
    digests = dict(zip(every, fingerprints.digests(every, checkpoints=True), strict=True))
    series = []
    for epoch, path in files.items():
        if (weights := weights_key([digests[shard] for shard in shards(path)], part)) in unusable:
            left_out.append(diverged(path))
        else:
            series.append(Checkpoint(epoch, path, weights))
    return tuple(series), left_out


def diverged(path: Path) -> str:
    return f"{path} has weights that are not finite, so it is left out."


def _series(place: Path, fingerprints: Fingerprints) -> Series:
    """Checkpoints that are gone keep their places, unless another run has begun in the folder.

    A new run writes over the earliest file that is left. A resumed one writes over later files.
    """
    run = place.parent if "*" in place.name else place
    seen = fingerprints.remembered(run)
    series = find_series(place, gone := [path for path in seen if not path.exists()])
    gone = [path for path in series.files.values() if path in gone]
    if gone and fingerprints.were_replaced(
        [path for path in series.files.values() if path not in gone][:1]
    ):
        fingerprints.forget(gone)
        return find_series(place)
    return series


def without_lost(network: Network, has_maps: Callable[[Checkpoint], bool], store: Store) -> Network:
    """Without the checkpoints that went before they were measured, so that they hold nothing up.

    One whose movements were stored stays in the series, for the weight distance.
    """
    measured = tuple(c for c in network.measured if c.is_there or has_maps(c))
    lost = [c for c in network.series if not c.is_there and c not in measured]
    if not (lost and measured):
        return network
    unknown = {
        c
        for a, z in pairwise(network.series)
        if (a in lost or z in lost) and not store.movement(a.weights, z.weights)
        for c in (a, z)
    }
    series = tuple(c for c in network.series if not (c in lost and c in unknown))
    return replace(network, series=series, measured=measured)
