"""What the lesson reads from the demo's stored maps."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from kdviz.controls.scores import object_score
from kdviz.dynamics import defined_mean
from kdviz.entropy.result import LEAST_CONTRAST
from kdviz.findings.conventions import PAPER
from kdviz.findings.curves import curves
from kdviz.findings.methods import MethodPair, pooled_differences
from kdviz.findings.metrics import METRICS, metrics
from kdviz.findings.pairs import Pair, pairs
from kdviz.findings.stacks import Stack, stack
from kdviz.findings.verdicts import Verdict
from kdviz.study.manifest import NetworkSpec
from kdviz.study.networks import Network
from kdviz.study.scope import Scope
from kdviz.study.study import Study


@dataclass(frozen=True)
class Outcome:
    """By metric: the students' mean, the baselines' mean, and the verdict on their difference."""

    photos: int
    seeds: int
    students: dict[str, float]
    baselines: dict[str, float]
    verdicts: dict[str, Verdict]


@dataclass(frozen=True, eq=False)
class Evidence:
    """`runs` has, by role, the seeds whose maps are stored."""

    runs: dict[str, list[Stack]]

    def outcome(self, b: float) -> Outcome:
        ours, theirs = self.runs["student"], self.runs["baseline"]
        students, baselines = (
            {
                m: float(defined_mean([getattr(metrics(curves(s, b)), m) for s in runs]))
                for m in METRICS
            }
            for runs in (ours, theirs)
        )
        if ours[1:]:
            both = MethodPair(
                "student", "baseline", *([s.network for s in runs] for runs in (ours, theirs))
            )
            differences = pooled_differences(both, [*ours, *theirs], b)
        else:
            differences = Pair(ours[0], theirs[0], None, None).differences(b)
        verdicts = {name: one.verdict for name, one in differences.items()}
        return Outcome(len(ours[0].photos), len(ours), students, baselines, verdicts)


def read_evidence(study: Study, scope: Scope) -> Evidence:
    first, *others = pairs(study, scope, PAPER)
    measured = [first, *(pair for pair in others if pair.student.photos == first.student.photos)]
    return Evidence(
        {"student": [p.student for p in measured], "baseline": [p.baseline for p in measured]}
    )


def object_scores(study: Study, scope: Scope, network: Network) -> dict[str, float]:
    """By photo, how well the last checkpoint's map tells the object from the background."""
    photos = scope.photos.shown
    maps = stack(
        study,
        scope.maps,
        network,
        network.spec.layers[0],
        photos,
        checkpoints=network.measured[-1:],
    )
    return {
        photo.name: float(object_score(-entropy[0].astype(float), foreground))
        for photo, entropy, foreground in zip(photos, maps.entropy, maps.foreground, strict=True)
    }


def with_grain(picture: Image.Image, spec: NetworkSpec, grain: float) -> Image.Image:
    """One draw of what the network is given, at twice its size so that the pixels stay sharp."""
    image = spec.input.for_maps(picture)
    contrast = max(LEAST_CONTRAST, float(np.sqrt(image.var(axis=(1, 2)).mean())))
    grainy = image + grain * contrast * np.random.default_rng(0).standard_normal(image.shape)
    pixels = 255 * (grainy.transpose(1, 2, 0) * spec.std + spec.mean).clip(0, 1)
    return Image.fromarray(pixels.round().astype(np.uint8).repeat(2, 0).repeat(2, 1))
