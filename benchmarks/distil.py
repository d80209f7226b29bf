"""The Distil page's races in five seeds: their accuracies, and their time.

    python benchmarks/distil.py

It exits with 1 if a race takes 5 seconds or more, its maps included.
"""

import sys
import time
from typing import Any

from kdviz.tutorials.distil.copying import mapped
from kdviz.tutorials.distil.fashion import CLASSES
from kdviz.tutorials.distil.results import ROLES, Distilled, Recipe
from kdviz.tutorials.distil.training import Pair

SEEDS, LONGEST = range(5), 5
RACES: dict[str, dict[str, Any]] = {
    **{f"{n} pictures": {"pictures": n} for n in (100, 500, 2000)},
    **{f"500 pictures, T = {t}": {"pictures": 500, "temperature": t} for t in (1, 20)},
    "500 pictures, features": {"pictures": 500, "copies_feature": True},
    **{f"no {name}": {"pictures": 1500, "omitted": at} for at, name in enumerate(CLASSES)},
}


def run(recipe: Recipe) -> tuple[Distilled, float]:
    began = time.perf_counter()
    *_, race = (pair := Pair(recipe)).train()
    race = mapped(pair, race) if recipe.copies_feature else race
    return race, time.perf_counter() - began


def accuracy(race: Distilled, role: str) -> float:
    """On the omitted class, if there is one."""
    label = race.recipe.omitted
    return race.accuracy[role][-1] if label is None else race.answers_to(label, role)[label]


def main() -> int:
    run(Recipe(100, 0, copies_feature=True))  # the app warms up too
    longest = 0.0
    for name, settings in RACES.items():
        races, seconds = zip(*(run(Recipe(seed=seed, **settings)) for seed in SEEDS), strict=True)
        own = {role: [accuracy(race, role) for race in races] for role in ROLES}
        ranges = ", ".join(f"{role} {min(a):.1%} to {max(a):.1%}" for role, a in own.items())
        print(f"{name}: {ranges}, at most {max(seconds):.1f} s", flush=True)
        longest = max(longest, *seconds)
    return int(longest >= LONGEST)


if __name__ == "__main__":
    sys.exit(main())
