"""Is a candidate network worse than a reference? It is judged on the photos that have a class."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from kdviz.errors import KdvizError, Problem
from kdviz.findings.predictions import read_predictions
from kdviz.grid import Cells
from kdviz.study.study import Study

GateVerdict = Literal["pass", "worse", "too few photos"]

LEVEL = 0.025  # the chance of a false alarm overall, and again for all the classes together
ONE_SIDED_Z = 1.644854


@dataclass(frozen=True)
class Check:
    """Candidate against reference on all photos, or on those of the class `label`.

    lost, gained: the photos that only the reference gets right, and only the candidate.
    drop: the reference's accuracy minus the candidate's. `drop_high` is its upper 95% bound.
    p: the chance of so many lost among the lost and gained, if the two were equally good.
    """

    label: str | None
    photos: int
    reference_accuracy: float
    candidate_accuracy: float
    lost: int
    gained: int
    drop: float
    drop_high: float
    p: float
    verdict: GateVerdict


@dataclass(frozen=True)
class Gate:
    """`verdict` is "worse" if any check is, and else that of `overall`."""

    verdict: GateVerdict
    margin: float
    class_margin: float
    overall: Check
    classes: list[Check]


def check(
    label: str | None, reference: Cells, candidate: Cells, margin: float, level: float
) -> Check:
    """The arrays say which photos each gets right.

    "worse" needs a drop above the margin, and McNemar's exact test. "pass" needs the upper bound
    of the drop, Agresti and Min's, to lie within the margin.
    """
    n = len(reference)
    lost, gained = int((reference & ~candidate).sum()), int((candidate & ~reference).sum())
    drop, p = (lost - gained) / n, float(bdtrc(lost - 1, lost + gained, 0.5)) if lost else 1.0
    spread = math.sqrt(lost + gained + 1 - (lost - gained) ** 2 / (n + 2))
    high = min(1.0, max(drop, (lost - gained + ONE_SIDED_Z * spread) / (n + 2)))
    verdict: GateVerdict = "pass" if high <= margin else "too few photos"
    if drop > margin and p < level:
        verdict = "worse"
    accuracies = float(reference.mean()), float(candidate.mean())
    return Check(label, n, *accuracies, lost, gained, drop, high, p, verdict)


def judge(
    reference: Cells, candidate: Cells, labels: NDArray[np.str_], margin: float, class_margin: float
) -> Gate:
    """The classes share their chance of a false alarm, by Bonferroni's rule."""
    overall = check(None, reference, candidate, margin, LEVEL)
    names, index = np.unique(labels, return_inverse=True)
    classes = [
        check(
            name, reference[index == at], candidate[index == at], class_margin, LEVEL / len(names)
        )
        for at, name in enumerate(names.tolist())
    ]
    failed = any(one.verdict == "worse" for one in classes)
    classes.sort(key=lambda one: -one.drop)
    return Gate("worse" if failed else overall.verdict, margin, class_margin, overall, classes)


def gate(study: Study, candidate: str, reference: str, margin: float, class_margin: float) -> Gate:
    """On the photos whose class the reference knows. A class that the candidate lacks is lost."""
    if not (0 <= margin < 1 and 0 <= class_margin < 1):
        raise KdvizError("A margin is a share of the photos, from 0 to below 1, such as 0.02.")
    if candidate == reference:
        raise KdvizError(f"{candidate} is both the candidate and the reference. Name two networks.")
    networks = [study.network(name) for name in (reference, candidate)]
    if not (photos := [photo for photo in study.scope().all_photos if photo.label]):
        raise KdvizError("The gate needs photos with classes, such as a subfolder for each class.")
    measured, rights = np.ones(len(photos), dtype=bool), []
    for network in networks:
        if isinstance(judged := network.judged(), Problem):
            raise KdvizError(judged.sentence)
        predictions = read_predictions(study, network, photos, [judged])
        if predictions.not_finite.any():
            raise KdvizError(f"The outputs of {network.name} are not finite.")
        unreadable = study.results.unreadable()
        if any(
            photos[row].whole_key not in unreadable
            for row in np.flatnonzero(predictions.output < 0)
        ):
            raise KdvizError(
                f"{network.name} has no outputs on some photos. Run `kdviz measure --no-maps`."
            )
        measured &= predictions.output[:, 0] >= 0
        rights.append(predictions.right[:, 0])
        if np.isnan(rights[-1]).all():
            raise KdvizError(
                f"No photo's class is among the names of the outputs of {network.name}. "
                "List those names as `classes` in study.toml."
            )
    rows = measured & np.isfinite(rights[0])
    labels = np.array([photo.label for photo in photos])[rows]
    return judge(rights[0][rows] == 1, rights[1][rows] == 1, labels, margin, class_margin)
