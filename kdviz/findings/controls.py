"""How far a study's maps can be trusted: their scores, beside those of simpler maps."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from kdviz.controls.scores import MAP_KINDS, MapKind, object_score
from kdviz.errors import listed, some
from kdviz.findings.intervals import mean_interval
from kdviz.findings.rows import ControlRow
from kdviz.findings.stacks import read_foregrounds
from kdviz.findings.verdicts import FEWEST_PHOTOS
from kdviz.grid import Floats
from kdviz.study.networks import Network
from kdviz.study.scope import Scope
from kdviz.study.study import Study

Standing = Literal["ahead", "not settled", "behind"]

NOT_SCORED = (
    "How far these maps can be trusted is not known until `kdviz measure --controls` scores them."
)
RIVALS: dict[MapKind, str] = {
    "untrained": "an untrained network's maps",
    "grad-cam": "Grad-CAM",
    "edges": "the photo's edges",
}


@dataclass(frozen=True, eq=False)
class Controls:
    """One network's scores. For each kind of map, one value a photo, or NaN."""

    network: Network
    log_removal: dict[MapKind, Floats]
    object: dict[MapKind, Floats]

    @property
    def photos(self) -> int:
        return len(self.log_removal["entropy"])

    def against(self, rival: MapKind) -> Standing:
        """How the entropy maps stand to a rival, by the intervals of their paired differences.

        They are ahead if they lead on one of the two scores and trail on neither.
        """
        leads = [scores["entropy"] - scores[rival] for scores in (self.log_removal, self.object)]
        spans = [mean_interval(lead) for lead in leads if np.isfinite(lead).sum() >= FEWEST_PHOTOS]
        ahead, behind = any(s.low > 0 for s in spans), any(s.high < 0 for s in spans)
        return "not settled" if ahead == behind else "ahead" if ahead else "behind"


def read_controls(study: Study, scope: Scope) -> list[Controls]:
    """Of the networks that have any photo scored."""
    controls, photos = [], scope.photos.counted
    for network in study.networks.values():
        if not (stored := study.results.controls(scope.maps.key(network, *network.controlled))):
            continue
        scored = [
            (stored[image], foreground)
            for image, foreground in zip(
                (photo.key for photo in photos), read_foregrounds(study, photos)[0], strict=True
            )
            if image in stored
        ]
        removal = {kind: np.full(len(scored), math.nan) for kind in MAP_KINDS}
        objects = {kind: np.full(len(scored), math.nan) for kind in MAP_KINDS}
        for row, (maps, foreground) in enumerate(scored):
            for kind in (kind for kind in MAP_KINDS if kind in maps):
                removal[kind][row] = math.log(maps[kind].removal)
                objects[kind][row] = object_score(maps[kind].importance, foreground)
        if scored:
            controls.append(Controls(network, removal, objects))
    return controls


def control_rows(controls: Controls) -> list[ControlRow]:
    rows = []
    for kind in MAP_KINDS:
        logs, objects = controls.log_removal[kind], controls.object[kind]
        removal = np.exp(mean_interval(logs)).tolist()
        on_object = np.clip(mean_interval(objects), 0, 1).tolist()
        rows.append(
            ControlRow(
                network=controls.network.name,
                layer=controls.network.controlled[1],
                map=kind,
                photos=int(np.isfinite(logs).sum()),
                removal=removal[0],
                removal_low=removal[1],
                removal_high=removal[2],
                object_photos=int(np.isfinite(objects).sum()),
                object=on_object[0],
                object_low=on_object[1],
                object_high=on_object[2],
                entropy_is=None if kind == "entropy" else controls.against(kind),
            )
        )
    return rows


def trust(controls: list[Controls]) -> str:
    """One sentence on how far the maps can be trusted."""
    if not controls:
        return NOT_SCORED
    photos = min(one.photos for one in controls)
    if photos < FEWEST_PHOTOS:
        return (
            f"Saying how far these maps can be trusted needs {FEWEST_PHOTOS} scored photos, "
            f"and there are {photos}."
        )
    beaten: dict[tuple[str, ...], list[str]] = {}  # the rivals, by the networks that beat them
    for rival, words in RIVALS.items():
        names = tuple(one.network.name for one in controls if one.against(rival) == "ahead")
        beaten.setdefault(names, []).append(words)

    def whose(names: tuple[str, ...]) -> str:
        if len(names) == len(controls):
            return "every network"
        return f"{listed(names) if len(names) < 5 else some(names, 3)} alone"

    trusted, unbeaten = next(iter(beaten)), beaten.pop((), [])
    clauses = [f"beat {listed(rivals)} for {whose(names)}" for names, rivals in beaten.items()]
    if unbeaten:
        clauses.append(f"do not clearly beat {listed(unbeaten, 'or')}")
    opening = "Do not rely on these maps"
    if trusted:
        opening = f"These maps show what was learned, for {whose(trusted)}"
    return f"{opening}: on {photos} photos they {', and '.join(clauses)}."


def verdict_warning(controls: list[Controls], names: tuple[str, ...]) -> str | None:
    """For a verdict on these networks, if the maps of any do not beat the untrained network's."""
    failing = [
        one.network.name
        for one in controls
        if one.network.name in names and one.against("untrained") != "ahead"
    ]
    if not failing:
        return None
    return (
        f"The maps of {' and '.join(failing)} do not clearly beat an untrained network's, "
        "so a verdict on them may say nothing about what was learned."
    )
