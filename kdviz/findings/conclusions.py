"""Students against their baselines: what is compared, and the verdicts that it comes to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from kdviz.errors import some
from kdviz.findings.controls import Controls, verdict_warning
from kdviz.findings.methods import MethodPair, pooled_differences
from kdviz.findings.metrics import HYPOTHESES, METRICS
from kdviz.findings.number_scope import NumberScope
from kdviz.findings.pairs import Pair
from kdviz.findings.stacks import Stack
from kdviz.findings.verdicts import Difference, Verdict, hypothesis
from kdviz.study.manifest import Manifest
from kdviz.study.pairing import partner

SWEEP = tuple(round(0.025 * step, 3) for step in range(2, 21))  # values of b
REMEMBERED = 4 * len(SWEEP)  # values of b for which a comparison keeps its differences
UNTRUSTED = (
    "In {} of the {} pairs, a network's maps do not clearly beat an untrained network's, so the "
    "verdicts may say little about what was learned."
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """Students against their baselines at one layer: one trained pair, or all of a method's seeds.

    students, baselines: the names of the two networks, or of the two methods.
    pairs: the trained pairs behind it.
    differences: the six metrics at a value of b.
    leads: whether it has photos to count, and no comparison over seeds covers it.
    """

    name: str
    students: str
    baselines: str
    ours: Sequence[Stack]
    theirs: Sequence[Stack]
    pairs: Sequence[Pair]
    differences: Callable[[float], Mapping[str, Difference]]
    leads: bool

    @property
    def has_epochs(self) -> bool:
        return all(one.checkpoints[1:] for one in (*self.ours, *self.theirs))

    def sweep(self, b: float) -> dict[float, Mapping[str, Difference]]:
        """How the differences move with b, the present one included."""
        return {value: self.differences(value) for value in sorted({*SWEEP, b})}


@dataclass(frozen=True, eq=False)
class Conclusion:
    """A comparison's verdicts at one b.

    hypotheses: each one's verdict, and in words how its metrics came out.
    warning: set where the controls show that the maps cannot be trusted.
    note: set where some run is not judged at its last epoch.
    """

    comparison: Comparison
    scope: NumberScope
    differences: Mapping[str, Difference]
    hypotheses: Mapping[int, tuple[Verdict, str]]
    warning: str | None
    note: str | None

    @property
    def name(self) -> str:
        return self.comparison.name

    @property
    def seeds(self) -> int:
        return len(self.comparison.ours)

    def has_reason(self, number: int) -> bool:
        """Whether any metric of that hypothesis gives a reason for its verdict."""
        return any(d.reason for m, d in self.differences.items() if METRICS[m].hypothesis == number)


def comparisons(
    manifest: Manifest, pairs: Sequence[Pair], methods: Mapping[MethodPair, list[list[Stack]]]
) -> list[Comparison]:
    """Each method of students against its baselines, and then each pair. Distilled layers lead."""
    pooled = [
        one
        for both, layers in methods.items()
        for one in _of_methods(manifest, pairs, both, layers)
    ]
    covered = [pair for one in pooled for pair in one.pairs]
    single = [
        Comparison(
            *(pair.name, pair.student.network.name, pair.baseline.network.name),
            *([pair.student], [pair.baseline], [pair]),
            lru_cache(REMEMBERED)(pair.differences),
            leads=bool(pair.student.photos) and pair not in covered,
        )
        for pair in sorted(
            pairs, key=lambda p: p.student.layer != p.student.network.spec.distilled_layer
        )
    ]
    return sorted([*pooled, *single], key=lambda one: not one.leads)


def _of_methods(
    manifest: Manifest, pairs: Sequence[Pair], both: MethodPair, layers: Sequence[list[Stack]]
) -> Iterator[Comparison]:
    """One for each layer with photos to count, if the second method is the first's baselines."""
    baselines = {partner(manifest, network.name, "baseline") for network in both.ours}
    if baselines != {network.name for network in both.theirs}:
        return
    for stacks in (stacks for stacks in layers if stacks and stacks[0].photos):
        ours, theirs = stacks[: len(both.ours)], stacks[len(both.ours) :]
        places = [(one.network.name, one.layer) for one in ours]
        if own := [p for p in pairs if (p.student.network.name, p.student.layer) in places]:
            name = f"{both.method} at {ours[0].layer}, all {len(ours)} seeds"
            differences = lru_cache(REMEMBERED)(partial(pooled_differences, both, stacks))
            yield Comparison(name, both.method, both.against, ours, theirs, own, differences, True)


def conclude(one: Comparison, scope: NumberScope, controls: list[Controls]) -> Conclusion:
    """The verdicts at the scope's b. The conclusion's own scope adds the runs, epoch and photos."""
    assert scope.b is not None
    stacks, differences = [*one.ours, *one.theirs], one.differences(scope.b)
    lacks_data = any(difference.verdict == "no data" for difference in differences.values())
    hypotheses = {
        n: hypothesis(n, differences, one.pairs[0].why_no_data(n, scope.b) if lacks_data else "")
        for n in HYPOTHESES
    }
    names = [(pair.student.network.name, pair.baseline.network.name) for pair in one.pairs]
    warnings = [text for pair in names if (text := verdict_warning(controls, pair))]
    if warnings and one.ours[1:]:
        warnings = [UNTRUSTED.format(len(warnings), len(names))]
    scope = replace(
        scope.at(s.checkpoints[-1] for s in stacks).of_two(stacks[0].network, stacks[-1].network),
        layer=" and ".join(dict.fromkeys(stack.layer for stack in stacks)),
        photos=len(one.ours[0].photos),
    )
    if one.ours[1:]:
        scope = replace(
            scope, runs=f"{one.students} against {one.baselines}, all {len(one.ours)} seeds"
        )
    warning = next(iter(warnings), None)
    return Conclusion(one, scope, differences, hypotheses, warning, _earlier_epoch(stacks))


def _earlier_epoch(stacks: Sequence[Stack]) -> str | None:
    """Says which runs made the others be judged before their last epoch, if any did."""
    if not (cut := [one for one in stacks if one.checkpoints[-1] != one.network.measured[-1]]):
        return None
    unit, shared = cut[0].network.unit, cut[0].checkpoints[-1].epoch
    latest = max(one.network.measured[-1].epoch or 0 for one in cut)
    causes = [
        f"{one.network.name} ends at {unit} {one.network.measured[-1].epoch}"
        for one in stacks
        if one.checkpoints[1:] and latest not in [c.epoch for c in one.network.measured]
    ]
    return (
        f"These verdicts are at {unit} {shared}, the last that all the runs have, and not at "
        f"{unit} {latest}: {some(causes)}."
    )
