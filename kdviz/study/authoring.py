"""The one way to add a network to a study, and the one way to make a study.

`init`, the Study page, the Recorder and the trainer all come through here.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from kdviz.data.classes import numbered, places
from kdviz.data.dataset import ImagesSpec, detect_layout, list_photos, run_factory
from kdviz.data.images import InputSize, plain_size, sides, size_words
from kdviz.data.layouts.listing import Listing
from kdviz.data.name_lists import parse_names
from kdviz.errors import ChoiceError, KdvizError, QuestionError, listed, plural, some, suggest
from kdviz.files.access import expanded, relative
from kdviz.files.limits import require_photos
from kdviz.networks.epochs import Series
from kdviz.networks.names import INPUT, ModelName
from kdviz.study import trial
from kdviz.study.class_order import natural
from kdviz.study.manifest import USUAL_LIMIT, Manifest, NetworkSpec, Relations, Role
from kdviz.study.parsing import Settings, parse_options, spelt
from kdviz.study.trial import Answers, Names, Trial

if TYPE_CHECKING:
    from torch import nn

    from kdviz.networks.inspection import Inspection

MOST_EPOCHS = 10


@dataclass(frozen=True, eq=False)
class Photos:
    """A study's photos. `listing` has all of them, and not just the sample that gets maps.

    `of_study` are the `classes` of its study.toml, which go before the dataset's.
    """

    spec: ImagesSpec
    listing: Listing
    of_study: Names | None = None

    @classmethod
    def of(cls, spec: ImagesSpec, folder: Path) -> "Photos":
        listing = list_photos(spec.changed(limit=None, output_limit=None), folder)
        require_photos(min(len(listing.photos), spec.limit or len(listing.photos)))
        return cls(spec.changed(split=spec.split or listing.split), listing)

    @classmethod
    def at(cls, place: Path, folder: Path, may_run: bool = True, **settings: Any) -> "Photos":
        """The photos for a study in `folder`. `settings` are keys of its `[images]`.

        A limit of 0 gives maps of all. A dataset factory is run, unless `may_run` is false.
        """
        values = {"folder": relative(place, folder), **settings}
        values["limit"] = USUAL_LIMIT if values.get("limit") is None else values["limit"]
        values["layout"] = values.get("layout") or detect_layout(place)
        given = {key: value for key, value in values.items() if value}
        spec = ImagesSpec.checked(given, "the photos' settings")
        if may_run:
            run_factory(spec, folder, allowed=True)
        return cls.of(spec, folder)

    @cached_property
    def sizes(self) -> set[InputSize]:
        """The one size that all photos have, or the first two that differ."""
        sizes: set[InputSize] = set()
        for photo in self.listing.photos:
            with suppress(KdvizError):
                sizes.add(plain_size(photo.whole_size()[::-1]))
            if len(sizes) > 1:
                break
        return sizes

    def numbering(self, outputs: int) -> Names | None:
        """The training classes, or else those that have photos here, if they are so many."""
        labels = numbered(photo.label for photo in self.listing.photos)
        every = self.listing.classes or labels
        present = tuple(every[place] for place in sorted(set(places(labels, every)) - {-1}))
        lists = (self.of_study or (), every, present)
        return next((names for names in lists if len(names) == outputs > 1), None)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A network of which all is known that a study needs.

    assumed: whether kdviz worked out the `classes`, so that photos may still speak against them.
    declined: the settings, given for all networks, in whose place it has its own.
    """

    places: tuple[Path, ...]
    inspection: "Inspection"
    classes: Names | None
    assumed: bool
    declined: frozenset[str]
    trial: Trial

    def entry(
        self,
        relations: Relations,
        folder: Path,
        layers: Sequence[str] = (),
        epochs: Sequence[int | str] = (),
    ) -> NetworkSpec:
        """Its entry for a study in `folder`."""
        found, have = self.inspection, numbers(self.inspection.series)
        known = [layer.name for layer in found.layers]
        if layers and not known:
            raise KdvizError("It has outputs alone, so it has no layer to measure. Name none.")
        for layer in layers:
            if layer not in known and layer.removesuffix(INPUT) not in known:
                raise KdvizError(f"The network has no layer {layer!r}. {suggest(layer, known)}")
        if absent := [epoch for epoch in epochs if epoch not in (*have, "last")]:
            raise KdvizError(
                f"There is no checkpoint of epoch {some(absent)}. "
                f"There are: {some(have, 12) or 'no numbered one'}."
            )
        places = [relative(place, folder) for place in self.places]
        values = {
            **relations.model_dump(),
            "model": found.model.spelt(folder),
            "checkpoints": places[0] if places else None,
            "added": places[1:] or None,
            "part": found.part,
            "epochs": [epoch for epoch in (*have, "last") if epoch in epochs] or None,
            "layers": list(dict.fromkeys(layers)) or [*filter(None, [found.default_layer])],
            "options": found.options or None,
            **vars(found.input),
            "classes": self.classes,
            "classes_assumed": self.assumed or None,
        }
        return NetworkSpec.checked(values, "the network's settings")


def load(
    settings: Settings, at: Sequence[Path], role: Role = "other", **more: Any
) -> "tuple[nn.Module, Inspection]":
    """Load the network whose checkpoints are `at` these places, or else a pretrained one."""
    from kdviz.networks.inspection import inspect_network

    return inspect_network(
        ModelName.parse(settings.model) if settings.model else None,
        at[0] if at else None,
        added=at[1:],
        role=role,
        part=(settings.part or "").strip() or None,
        options=parse_options(settings.options, "Options"),
        **settings.input | more,
    )


def examine(
    settings: Settings,
    at: Sequence[Path],
    role: Role,
    photos: Photos | None,
    shared: Collection[str] = (),
    teachers: Collection[Candidate] = (),
) -> Candidate:
    """Load a network and settle it. What is not known raises a QuestionError.

    `shared` names those of `preset` and `classes` that were given for all networks, and so give
    way to a network's own. Beside `teachers` with no classes, a learner may end in a projector.
    """
    copies_features = role in ("student", "baseline") and any(
        not teacher.inspection.outputs for teacher in teachers
    )
    try:
        network, found = load(settings, at, role, preset_gives_way="preset" in shared)
        return settle(network, found, settings, at, photos, shared, True, copies_features)
    except ChoiceError as error:
        if error.setting != "options" or not settings.options:
            raise
        given = parse_options(settings.options, "Options")
        whole = (spelt(given | parse_options(one, "Options")) or "" for one in error.options)
        raise ChoiceError(error.question, "options", whole) from None


def settle(
    network: "nn.Module",
    found: "Inspection",
    settings: Settings,
    at: Sequence[Path],
    photos: Photos | None,
    shared: Collection[str] = (),
    is_trained: bool = True,
    copies_features: bool = False,
) -> Candidate:
    """Settle a loaded network's input and classes, and try it on the photos."""
    require_input(found, photos.sizes if photos else ())
    answers = Answers(network, found.input, photos.listing.photos if photos else ())
    declined = set() if found.has_preset else {"preset"}
    given = parse_names(settings.classes) if settings.classes else ()
    if "classes" in shared and (found.classes or len(given) != found.outputs):
        declined, given = declined | {"classes"}, ()
    width = found.readout.width
    of_photos = photos and photos.numbering(width)
    found.readout.require_certain(
        bool(len(given) == width or found.classes or of_photos or trial.imagenet_orders(width)),
        copies_features,
    )
    known = require_names(given, found) or found.classes
    names = known or (_worked_out(found, photos, answers, is_trained) if photos else None)
    tried = trial.try_network(answers, names, found.outputs, is_trained)
    return Candidate(tuple(at), found, names, names != known, frozenset(declined), tried)


def require_names(names: Names, found: "Inspection") -> Names:
    if names and len(names) != found.outputs:
        raise KdvizError(
            f"The network has {plural(found.outputs, 'output')}, and "
            f"{plural(len(names), 'class is', 'classes are')} given: "
            f"{some(names, 3)}. Name each output, in order."
        )
    return names


def require_input(found: "Inspection", photo_sizes: Collection[InputSize]) -> None:
    """Ask for the parts of the input that nothing states. Photos of its size need no fit."""
    offer, sizes = dict(found.unknown), set(photo_sizes)
    small = [one for one in sizes if max(sides(one)) < max(sides(found.input.size))]
    if "size" in offer and len(small) == len(sizes) == 1:
        offer["size"] = small[0]  # as CIFAR's photos are used
    if "fit" in offer and sizes <= {offer.get("size", found.input.size)}:
        offer = {key: value for key, value in offer.items() if key not in ("fit", "interpolation")}
        if found.input.interpolation != "bilinear":
            raise KdvizError("The interpolation has no effect without a fit. Give both or neither.")
    if not offer:
        return
    answers, advice = [{key: spelt(value) or "" for key, value in offer.items()}], ""
    if "fit" in offer:
        answers += [{"preset": "imagenet"}] if len(found.input.mean) > 1 else []
        advice = " The fit is squeeze for Resize((N, N)), and N/M for Resize(M), CenterCrop(N)."
    raise QuestionError(
        f"No file states the {listed([*offer])} of its input. Give the values of the code that "
        f"evaluates it: those here are only the usual ones.{advice}",
        answers,
    )


def _worked_out(
    found: "Inspection", photos: Photos, answers: Answers, is_trained: bool
) -> Names | None:
    """The dataset's classes in its trainer's order, or ImageNet's if the photos bear them out."""
    if names := photos.numbering(found.outputs):
        if found.sorts_naturally and photos.spec.layout == "folder":
            names = tuple(sorted(names, key=natural))
        if is_trained:
            trial.check_order(answers, names)
        return names
    labels = [photo.label for photo in photos.listing.photos if photo.label]
    for names in trial.imagenet_orders(found.outputs) if labels else ():
        if trial.borne_out(answers, names):
            return names
    return None


def make_study(
    base: Manifest,
    photos: Photos | None,
    networks: Mapping[str, NetworkSpec],
    new_runs: Mapping[str, Series | None] | None = None,
    **settings: object,
) -> Manifest:
    """Put photos and networks into `base`. `settings` are further keys, and None keeps its value.

    Each of the `new_runs` that lists no epochs gets up to ten.
    """
    for name, spec in networks.items():
        if photos and spec.fit is None and not photos.sizes <= {spec.size}:
            raise KdvizError(
                f"Not all photos have the size of {name}'s input, {size_words(spec.size)}. "
                "Give it a fit."
            )
    open_ = {n: run for n, run in (new_runs or {}).items() if not networks[n].epochs}
    chosen = epochs_to_measure({n: r for n, r in open_.items() if networks[n].role != "teacher"})
    values = {"grain": base.grain, "b": base.b, "images": photos.spec if photos else base.images}
    return base.upgraded().changed(
        **values | {key: value for key, value in settings.items() if value is not None},
        networks={**networks, **{n: networks[n].changed(epochs=at) for n, at in chosen.items()}},
    )


def role_for(name: str) -> Role:
    """The role is the start of the name: `student` and `student-kd` are students."""
    roles: tuple[Role, ...] = get_args(Role)
    return next((role for role in roles if name.lower().startswith(role)), "other")


def split_source(source: str) -> tuple[str | None, list[Path]]:
    """What the user points at is either a model's name or the place of checkpoints."""
    is_spelled = re.match(r"(timm|torchvision|hf|kdviz):|.*\.py:\w+$", source)
    if not source or (is_spelled and not Path(source).exists()):
        return source or None, []
    return None, [expanded(source)]


def numbers(series: Series | None) -> list[int]:
    return [number for number in series.files if number is not None] if series else []


def epochs_to_measure(runs: Mapping[str, Series | None]) -> dict[str, list[int | str]]:
    """Choose at most ten for each run, shared where they can be, and closer together early on.

    The last is "last", and a run with no more is left out, so that later epochs are taken up.
    """
    have = {name: epochs for name, series in runs.items() if len(epochs := numbers(series)) > 1}
    shared = sorted(set.intersection(*map(set, have.values()))) if have else []
    chosen: dict[str, list[int | str]] = {}
    for name, own in have.items():
        pool = shared if len(shared) > 1 else own
        if len(pool) > MOST_EPOCHS:
            spare = (len(pool) - MOST_EPOCHS) * np.linspace(0, 1, MOST_EPOCHS) ** 2
            pool = [pool[place + round(extra)] for place, extra in enumerate(spare)]
        if (wanted := sorted({*pool, own[-1]})) != own:
            chosen[name] = [*wanted[:-1], "last"]
    return chosen


def describe_series(series: Series | None) -> str:
    if series is None:
        return "its own weights"
    if not (epochs := numbers(series)):
        return f"one checkpoint, {next(iter(series.files.values())).name}"
    if len(epochs) == 1:
        return f"one checkpoint, of {series.unit} {epochs[0]}"
    return f"{len(epochs)} checkpoints, {series.unit}s {epochs[0]} to {epochs[-1]}"


def describe_listing(
    listing: Listing, marked: Collection[str] = (), limit: int | None = None
) -> str:
    """`marked` names the photos whose foreground the study holds, and `limit` of them get maps."""
    photos = listing.photos
    labels = {photo.label for photo in photos if photo.label}
    parts = [
        plural(len(photos), "photo"),
        f"with maps of {limit:,}" if limit and limit < len(photos) else "",
        f"{sum(p.region is not None or p.name in marked for p in photos):,} with a foreground",
        f"{len(labels):,} classes" if len(labels) > 1 else "",
        f"from the split {listing.split}" if listing.split else "",
        f"{len(listing.left_out):,} left out" if listing.left_out else "",
    ]
    return ", ".join(filter(None, parts))
