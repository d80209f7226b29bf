"""What the Distil page says of its results. Every number comes from the data."""

from collections.abc import Sequence
from dataclasses import replace

from kdviz.tutorials.distil.fashion import CLASSES
from kdviz.tutorials.distil.results import ROLES, STEPS, Distilled


def of_race(race: Distilled, earlier: Sequence[Distilled]) -> str:
    student, baseline = (race.accuracy[role][-1] for role in ROLES)
    words = (
        f"After {race.steps[-1]} steps the student is right on **{student:.1%}**, and the baseline "
        f"on **{baseline:.1%}**."
    )
    words += " The faint lines are from before." * bool(earlier)
    repeats = [one for one in earlier if replace(one.recipe, seed=race.recipe.seed) == race.recipe]
    if not repeats or race.steps[-1] < STEPS:
        return words
    leads = [100 * one.lead for one in (*repeats, race)]
    return (
        f"{words} In {len(leads)} races with these settings, the student's lead was "
        f"**{min(leads):+z.1f} to {max(leads):+z.1f} points**."
    ).replace("-", "−")


def of_omitted(race: Distilled, label: int) -> str:
    student, baseline = (race.answers_to(label, role)[label] for role in ROLES)
    return (
        f"Neither saw a picture of the class **{CLASSES[label]}**. The student gets "
        f"**{student:.0%}** of them right, and the baseline **{baseline:.0%}**."
    )


def of_copying(race: Distilled) -> str:
    student, baseline = (race.likeness[role] for role in ROLES)
    right = " and ".join(f"{race.accuracy[role][-1]:.0%}" for role in ROLES)
    return (
        f"On a scale up to 1, the student's feature is **{student:.2f}** like the teacher's, and "
        f"the baseline's **{baseline:.2f}** (CKA). They are right on {right} of unseen pictures."
    )
