"""How far a study's maps can be trusted: their scores, beside those of simpler maps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kdviz.controls.learned import FEWEST_PHOTOS, LearnedTest, learned_test
from kdviz.controls.scores import FRESH, MAP_KINDS, MapKind, PhotoScores, object_score
from kdviz.errors import plural
from kdviz.findings.intervals import Interval, crossed_interval, mean_interval
from kdviz.findings.rows import ControlRow, TrustRow
from kdviz.findings.stacks import read_foregrounds
from kdviz.grid import Cells, Floats
from kdviz.study.networks import Network
from kdviz.study.scope import Scope
from kdviz.study.study import Study

Standing = Literal["ahead", "mixed", "not settled", "behind"]

NOT_KNOWN = "How far these maps can be trusted is not known"
TOO_FEW = f"the test needs {FEWEST_PHOTOS} scored photos with a mask or a box"


@dataclass(frozen=True, eq=False)
class Controls:
    """One network's scores on so many `photos`, which may be none.

    outdated: whether format 1 stored them. Those take no test, and their Grad-CAM no comparison.
    values: for each kind of map, 3 × photos: the object score, the class score and the logarithm
        of the removal score, or NaN.
    untrained_object: the object score of the fresh copies, over both them and the photos.
    command: the one that scores these maps.
    """

    network: Network
    photos: int
    outdated: bool
    values: dict[MapKind, Floats]
    untrained_object: Interval | None
    grad_cam_layer: str | None
    test: LearnedTest | None
    command: str

    @property
    def learned(self) -> bool | None:
        return self.test.learned if self.test else None

    def against(self, rival: MapKind) -> Standing | None:
        """Say how the entropy maps stand to a rival, on the object and the class scores.

        Removal does not count, since it measures the very feature that they were made from.
        """
        if rival == "untrained":
            return None if not self.test else "ahead" if self.learned else "not settled"
        if rival == "entropy" or (rival == "grad-cam" and self.outdated):
            return None
        leads = (self.values["entropy"] - self.values[rival])[:2]
        spans = [mean_interval(lead) for lead in leads if np.isfinite(lead).sum() >= FEWEST_PHOTOS]
        if any(span.low > 0 for span in spans):
            return "mixed" if any(span.high < 0 for span in spans) else "ahead"
        return "behind" if any(span.high < 0 for span in spans) else "not settled"


def read_controls(study: Study, scope: Scope) -> list[Controls]:
    """Read every network's scores. Where some were renewed, the outdated ones are left out."""
    controls, photos = [], scope.photos.counted
    foregrounds, command = None, study.measure_command(scope, "--controls")
    for network in study.networks.values():
        stored = {}
        if network.spec.layers:
            stored = study.results.controls(scope.maps.key(network, *network.controlled))
        scored = {at: stored[photo.key] for at, photo in enumerate(photos) if photo.key in stored}
        scored = {at: one for at, one in scored.items() if not one.outdated} or scored
        if scored and foregrounds is None:
            foregrounds = read_foregrounds(study, photos)[0]
        cells = [] if foregrounds is None else [foregrounds[at] for at in scored]
        controls.append(_controls(network, list(scored.values()), cells, command))
    return controls


def _controls(
    network: Network, scores: list[PhotoScores], foregrounds: list[Cells], command: str
) -> Controls:
    values = {kind: np.full((3, len(scores)), math.nan) for kind in MAP_KINDS}
    fresh = []
    for at, (photo, foreground) in enumerate(zip(scores, foregrounds, strict=True)):
        objects = object_score(np.stack([m.importance for m in photo.maps.values()]), foreground)
        for (kind, one), on_object in zip(photo.maps.items(), objects, strict=True):
            values[kind][:, at] = on_object, one.class_score, math.log(one.removal)
        if photo.one_pass is not None:
            fresh.append(object_score(photo.one_pass[-FRESH:], foreground))
    return Controls(
        network,
        len(scores),
        any(photo.outdated for photo in scores),
        values,
        crossed_interval([np.array(fresh).T]) if fresh else None,
        next((photo.grad_cam_layer for photo in scores if photo.grad_cam_layer), None),
        learned_test(scores, foregrounds),
        command,
    )


def control_rows(controls: Controls) -> list[ControlRow]:
    """Give a row for each kind of map that has a score."""
    rows = []
    for kind, values in controls.values.items():
        on_object, on_class, logs = map(mean_interval, values)
        if kind == "untrained":
            on_object = controls.untrained_object or on_object
        with_object, _, photos = np.isfinite(values).sum(axis=1).tolist()
        removal, bounded = np.exp(logs).tolist(), np.clip(on_object, 0, 1).tolist()
        if photos:
            rows.append(
                ControlRow(
                    network=controls.network.name,
                    layer=controls.network.controlled[1],
                    map=kind,
                    photos=photos,
                    removal=removal[0],
                    removal_low=removal[1],
                    removal_high=removal[2],
                    object_photos=with_object,
                    object=bounded[0],
                    object_low=bounded[1],
                    object_high=bounded[2],
                    class_=on_class.mean,
                    class_low=on_class.low,
                    class_high=on_class.high,
                    entropy_is=controls.against(kind),
                    learned=controls.learned if kind == "entropy" else None,
                    grad_cam_layer=controls.grad_cam_layer if kind == "grad-cam" else None,
                    outdated=controls.outdated,
                )
            )
    return rows


def trust_row(controls: Controls) -> TrustRow:
    name, reason = controls.network.name, _reason(controls)
    if not (test := controls.test):
        return TrustRow(name, None, reason)
    return TrustRow(name, test.learned, reason, **vars(test))


def _reason(controls: Controls) -> str:
    if controls.test:
        how = "more" if controls.learned else "not clearly more"
        return f"Its maps are {how} on the object than untrained networks'"
    if controls.photos and not controls.outdated:
        return f"Cannot be told: {TOO_FEW}"
    if not controls.network.spec.layers:
        return "Not scored: it has no layers to map"
    state = "Has only the scores of kdviz 0.1" if controls.outdated else "Not scored"
    if controls.network.measured[-1].is_there:
        return f"{state}: run {controls.command}"
    return f"{state}, and its checkpoint is not here"


def trust(controls: Sequence[Controls]) -> str:
    """Say in one sentence how far the maps can be trusted."""
    tested = [one.learned for one in controls if one.test]
    if not tested:
        if any(one.photos and not one.outdated for one in controls):
            return f"{NOT_KNOWN}: {TOO_FEW}."
        anew = " anew" if any(one.outdated for one in controls) else ""
        command = controls[0].command if controls else "`kdviz measure --controls`"
        return f"{NOT_KNOWN} until {command} scores them{anew}."
    untested = len(controls) - len(tested)
    rest = f", and {untested} more {'was' if untested == 1 else 'were'} not tested" * bool(untested)
    if not any(tested):
        return f"Do not rely on these maps: none clearly beat untrained networks'{rest}."
    if all(tested) and not untested:
        return "The maps show what was learned, for every network."
    networks = plural(len(tested), "network")
    return f"The maps show what was learned for {tested.count(True)} of {networks}{rest}."


def verdict_warning(controls: Sequence[Controls], names: tuple[str, ...]) -> str | None:
    """Warn of a verdict on these networks, if the maps of any failed the test of "learned"."""
    failing = [c.network.name for c in controls if c.network.name in names and c.learned is False]
    if not failing:
        return None
    return (
        f"The maps of {' and '.join(failing)} do not clearly beat an untrained network's, "
        "so a verdict on them may say nothing about what was learned."
    )
