"""A study's findings as plain data: what `kdviz report --json` prints."""

import math
from dataclasses import asdict
from typing import Any

from kdviz.study.curves import curves
from kdviz.study.findings import matching_layer, metrics, pairs, side_by_side
from kdviz.study.measuring import OUTDATED, plan
from kdviz.study.study import Study

METRICS = ("n_fg", "n_bg", "ratio", "d_mean", "d_std", "rho")


def report(study: Study, b: float) -> dict[str, Any]:
    """Undefined values are None."""
    notes = [*study.listing.left_out, *(f"{n}: {why}" for n, why in study.unavailable.items())]
    todo = plan(study)
    if todo.missing:
        notes.append(f"{len(todo.missing)} of {todo.wanted} maps are missing. Run `kdviz measure`.")
    if todo.outdated:
        notes.append(OUTDATED)
    if unclassed := len(study.photos) - len(study.counted):
        notes.append(f"Photos of no class, left out of every mean: {unclassed}.")

    rows = []
    for network in study.networks.values():
        for layer in network.spec.layers:
            own = curves(study, network, layer, b, study.counted)
            notes += own.notes
            rows.append(
                {
                    "network": network.name,
                    "role": network.spec.role,
                    "layer": layer,
                    "epochs": list(own.epochs),
                    "accuracy": study.store.record("accuracy", network.measured[-1].weights),
                    **asdict(metrics(own)),
                    "exact_distance": own.exact,
                }
            )
    if not todo.missing and (
        lost := len(study.counted) - min((r["photos"] for r in rows), default=len(study.counted))
    ):
        notes.append(f"Photos with no foreground or no background, left out of every mean: {lost}.")

    differences = []
    for student, baseline in pairs(study):
        for layer in student.spec.layers:
            both = side_by_side(study, [student, baseline], layer, b, study.counted)
            notes += both[0].notes
            ours, theirs = map(metrics, both)
            differences.append(
                {
                    "student": student.name,
                    "baseline": baseline.name,
                    "layer": layer,
                    "baseline_layer": matching_layer(baseline, student, layer),
                    "photos": ours.photos,
                    **{name: getattr(ours, name) - getattr(theirs, name) for name in METRICS},
                }
            )
    return {
        "title": study.title,
        "b": b,
        "method": study.manifest.method,
        "seed": study.manifest.seed,
        "networks": [without_nan(row) for row in rows],
        "differences": [without_nan(row) for row in differences],
        "notes": list(dict.fromkeys(notes)),
    }


def without_nan(row: dict[str, Any]) -> dict[str, Any]:
    return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in row.items()}
