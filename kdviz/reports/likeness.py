"""The Likeness page: how like its teacher is the student, and what did it lose?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from kdviz.dynamics import defined_mean
from kdviz.errors import listed, plural
from kdviz.figures.colours import colours_of
from kdviz.figures.likeness import classes_figure, layers_figure, measures_figure
from kdviz.findings.gallery import arranged
from kdviz.findings.likeness import (
    CHANGES,
    MEASURES,
    Likeness,
    Measure,
    by_class,
    likeness_problems,
    likeness_row,
)
from kdviz.findings.methods import likeness_rows, method_pairs
from kdviz.findings.number_scope import NumberScope
from kdviz.findings.report import study_scope
from kdviz.findings.summaries import Group, groups
from kdviz.reports.blocks import (
    BLANK,
    Block,
    Choice,
    Columns,
    Figure,
    Photos,
    Row,
    Section,
    Sentence,
    Slot,
    Table,
    present,
    table,
    titled,
)
from kdviz.reports.tables import epoch_cell, methods_table, with_photos
from kdviz.reports.wording import ONE_SAMPLE, OVER_SEEDS, count, number, percent, with_interval
from kdviz.study.pairing import by_seed, pairing_problems
from kdviz.study.scope import Scope
from kdviz.study.study import Study

LIKENESS_HEADING = "Likeness", "How like its teacher is the student, and what did it lose?"
MOST_CLASSES = 12  # in the chart
FOR_FREE = "A baseline never saw the teacher, so it shows how much likeness comes for free."
OTHER_MAPS = "So does the correlation with the teacher's maps of other photos."
LAYERS_LEGEND = (
    "CKA is 1 where two layers tell the photos apart in the same way, and 0 where not at all."
)


def likeness_page(study: Study, chosen: Scope, every: Sequence[Likeness]) -> list[Block]:
    """The page of these networks. It has curves if they were read at every epoch."""
    if not (every and chosen.photos):
        needs = "This needs photos, a teacher and a student. Add them on the Study page."
        problems = (Sentence(one.sentence, "warning") for one in pairing_problems(study.manifest))
        return [Sentence(needs, "note"), *problems]
    named = groups(study, every)
    measures = {
        name: measure
        for name, measure in MEASURES.items()
        if any(not math.isnan(group.last[name].mean) for group in named)
    }
    has_maps = "map_likeness" in measures
    scope = study_scope(study, chosen) if has_maps else study_scope(study, chosen).of_outputs
    last = scope.at(one.network.measured[-1] for one in every)
    compared = [row for pair in method_pairs(study) for row in likeness_rows(pair, every)]
    curves, words = with_photos(scope, _photo_counts(every, measures, of_curves=True))
    words += _earlier_photos(every, measures)
    draw = partial(measures_figure, named, measures, colours_of(study.manifest))
    closer = {group.name: _by_seed(study, group, scope.of_outputs) for group in named}
    of_students = [b for group in named if group.role == "student" for b in closer[group.name]]
    return present(
        *(Sentence(problem.sentence) for problem in likeness_problems(every)),
        Slot("measuring"),
        Sentence(_closest(named), "note"),
        Figure("measures", draw, curves, f"{words}Bands are 95% intervals.") if measures else None,
        _summary(named, measures, last),
        titled(methods_table("One method against another, in likeness", compared, scope)),
        Choice("likeness.of", "Look closer at", closer, of_students or None),
        titled(_each_network(every, measures if len(named) < len(every) else {}, scope), True),
    )


def _photo_counts(
    every: Sequence[Likeness], measures: Mapping[str, Measure], of_curves: bool = False
) -> list[tuple[str, int]]:
    return [
        (
            measure.title,
            int(np.isfinite((one.curve(name) if of_curves else one.values[name])[:, -1]).sum()),
        )
        for name, measure in measures.items()
        for one in every
    ]


def _earlier_photos(every: Sequence[Likeness], measures: Mapping[str, Measure]) -> str:
    """Name the measures that rest on fewer photos before the last epoch."""
    fewest: dict[str, int] = {}
    for one, (name, measure) in product(every, measures.items()):
        *earlier, last = np.isfinite(one.curve(name)).sum(axis=0).tolist()
        for photos in (photos for photos in earlier if 0 < photos < last):
            fewest[measure.title] = min(photos, fewest.get(measure.title, photos))
    return "".join(f"Before the last epoch, {title} is on {n:,}. " for title, n in fewest.items())


def _closest(every: Sequence[Group]) -> str:
    """Which is closest to its teacher by each measure, in words."""
    students = [group for group in every if group.role == "student"]
    among_students, among_all = _leaders(students), _leaders(every)
    if among_students and among_students != among_all:
        return f"Closest student: {among_students} With the baselines counted: {among_all}"
    return among_all and f"Closest to the teacher: {among_all}"


def _leaders(every: Sequence[Group]) -> str:
    """Who leads by each measure. A lead is clear where its interval does not overlap the next."""
    leads: dict[str, list[str]] = {}
    clear = []
    for name, measure in MEASURES.items():
        known = [(g.last[name], g.name) for g in every if not math.isnan(g.last[name].mean)]
        known.sort(key=lambda entry: entry[0].mean, reverse=measure.higher_is_closer)
        if not measure.is_accuracy and len({round(span.mean, 3) for span, _ in known}) > 1:
            (first, leader), (second, _) = known[:2]
            title = measure.title if measure.title.isupper() else measure.title.lower()
            leads.setdefault(leader, []).append(title)
            if first.low > second.high or first.high < second.low:
                clear.append(title)
    clauses = "; ".join(f"{name} by {listed(titles)}" for name, titles in leads.items())
    certainty = f"clear for {listed(clear)}" if clear else "the intervals overlap"
    return f"{clauses} ({certainty})." if leads else ""


def _summary(named: Sequence[Group], measures: Mapping[str, Measure], scope: NumberScope) -> Table:
    """A row for each method, and for each network that is no repeat."""
    every = [one for group in named for one in group.runs]
    rows = (
        {"": group.name, "Runs": count(len(group.runs))}
        | {m.title: with_interval(group.last[name], m.is_share) for name, m in measures.items()}
        | {"Other photos' maps": number(group.last["other_maps"].mean)}
        for group in named
    )
    scope, fewer = with_photos(scope, _photo_counts(every, measures))
    taught = {
        one.teacher.name: percent(float(defined_mean(one.theirs.right[:, -1]))) for one in every
    }
    nearest = {one.teacher.name: percent(one.teacher_neighbour_accuracy) for one in every}
    has_baseline = any(group.role == "baseline" for group in named)
    words = [
        f"{fewer}Ranges are 95% intervals.",
        *(f"The accuracy of {name} is {own}." for name, own in taught.items() if own != BLANK),
        *(f"The neighbour accuracy of {n} is {own}." for n, own in nearest.items() if own != BLANK),
        *(group.note for group in named),
        has_baseline and FOR_FREE + (f" {OTHER_MAPS}" if "map_likeness" in measures else ""),
        OVER_SEEDS if len(named) < len(every) else ONE_SAMPLE,
    ]
    return table("Likeness at the last epoch", rows, 2, scope, " ".join(w for w in words if w))


def _each_network(
    every: Sequence[Likeness], measures: Mapping[str, Measure], scope: NumberScope
) -> Table:
    def cells(one: Likeness) -> Row:
        row = likeness_row(one)
        return {
            "Network": one.network.name,
            "Teacher": one.teacher.name,
            "Layers": ", ".join(one.layers or [BLANK]),
            **epoch_cell(scope, one.ours.epochs[-1]),
            **{
                m.title: with_interval(m.of(one.values[n][:, -1]), m.is_share)
                for n, m in measures.items()
            },
            "Lost": count(row["lost"]),
            "Gained": count(row["gained"]),
            "Shared mistakes": percent(row["shared_mistakes"]),
        }

    judged = [("Lost", int(np.isfinite(one.changes["lost"]).sum())) for one in every]
    counts = _photo_counts(every, measures) or judged
    own, words = with_photos(scope if measures else scope.of_outputs, counts)
    return table("Each network against its teacher", map(cells, every), 4, own, words.strip())


def _by_seed(study: Study, group: Group, scope: NumberScope) -> list[Block]:
    """A closer look at the group's run of the chosen training seed."""
    if not group.runs[1:]:
        return _closer(group.runs[0], scope)
    options = {
        seed: _closer(one, scope)
        for seed, names in by_seed(study.manifest).items()
        for one in group.runs
        if one.network.name in names
    }
    return present(Choice("run", "Training seed", options))


def _closer(one: Likeness, scope: NumberScope) -> list[Block]:
    """What one run lost and gained, by class and as photos, and its layers beside the teacher's."""
    name, changes = one.network.name, by_class(one)
    scope = scope.at(one.network.measured[-1:]).of_two(one.network, one.teacher)
    sections: list[Block] = []
    photos = _photos(one) if changes else None
    if photos:
        lost, gained, inherited = (len(photos.sets[change]) for change in CHANGES)
        mistakes, shown = np.isfinite(one.changes["inherited"]).sum(), changes[:MOST_CLASSES]
        said = (
            f"Against {one.teacher.name}, {name} loses {plural(lost, 'photo')} and "
            f"gains {gained:,}."
        )
        said += f" It repeats {inherited:,} of the teacher's {plural(mistakes, 'mistake')}." * bool(
            mistakes
        )
        some = f"These are the {MOST_CLASSES} of {len(changes):,} classes that lost most."
        bars = Figure(
            f"classes {name}",
            partial(classes_figure, shown),
            replace(scope, photos=sum(row.photos for row in changes)),
            some if changes[MOST_CLASSES:] else "",
            [[photos.link(change, row.label) for row in shown] for change in CHANGES],
        )
        title = f"What {name} lost and gained"
        sections.append(Section(title, [Sentence(said, "plain"), bars], network=name))
    if one.layer_cka:
        draw = partial(layers_figure, one.layer_cka, name, one.teacher.name)
        pictured = replace(scope, photos=one.layer_cka.photos)
        layers = Figure(f"layers {name}", draw, pictured, LAYERS_LEGEND)
        sections.append(Section("Layer against layer", [layers], network=name))
    return present(Columns(sections) if sections else None, photos)


def _photos(one: Likeness) -> Photos:
    """The photos of each change. Those furthest from the teacher's probabilities come first."""
    ours, theirs = one.layers or (next(iter(n.spec.layers), "") for n in (one.network, one.teacher))
    rows = {c: arranged(one.values["kl"][:, -1], one.changes[c] == 1) for c in CHANGES}
    return Photos(
        "likeness",
        [(one.teacher, theirs), (one.network, ours)],
        {change: [one.photos[row] for row in own] for change, own in rows.items()},
        {change: f"{one.network.name}, where {words}" for change, words in CHANGES.items()},
    )
