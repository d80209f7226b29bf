"""A dataset's splits, and which of them is read."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from kdviz.errors import ChoiceError, KdvizError, suggest

ALL = "all"
Side = Literal["train", "val", "test"]
SIDES: dict[str, Side] = {
    **dict.fromkeys(("train", "training", "trainval", "trainset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "valset", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing", "testset", "holdout", "heldout"), "test"),
}


def side(name: str) -> Side | None:
    """What a split is for, by the words of its name, as in `val2017` or `seg_train`."""
    sides = {SIDES[word] for word in re.findall("[a-z]+", name.lower()) if word in SIDES}
    return sides.pop() if len(sides) == 1 else "train" if sides == {"train", "val"} else None


def is_bare(name: str) -> bool:
    """Whether a split's name has no other word, as `val2017` has none and `test tube` has."""
    return re.sub(r"[\W\d_]", "", name.lower()) in SIDES


@dataclass(frozen=True)
class Splits:
    """The names of a dataset's splits."""

    names: tuple[str, ...] = ()

    @property
    def training(self) -> str | None:
        return min((name for name in self.names if side(name) == "train"), key=len, default=None)

    @property
    def held_out(self) -> tuple[str, ...]:
        """The splits for validation, and then those for testing."""
        return tuple(n for wanted in ("val", "test") for n in self.names if side(n) == wanted)

    def chosen(
        self, asked: str | None, folder: Path, has_classes: Callable[[str], bool] = bool
    ) -> str | None:
        """The split to read, or None for all photos.

        With none `asked` for, it is the one held-out split whose photos have classes.
        """
        if asked:
            return self._named(asked, folder)
        if not any(map(side, self.names)):
            return None
        usable = [name for name in self.held_out if has_classes(name)]
        if len(usable) == 1:
            return usable[0]
        reason = "several held-out splits" if usable else "no held-out split with classes"
        options = dict.fromkeys([*usable, *self.names, ALL])
        raise ChoiceError(
            f"{folder} has {reason}. Accuracy on training photos would be too high.",
            "split",
            options,
        )

    def _named(self, asked: str, folder: Path) -> str | None:
        """The split of that name. `train`, `val` and `test` also stand for their like."""
        wanted = asked.lower()
        same = [name for name in self.names if name.lower() == wanted]
        alike = [name for name in self.names if wanted in SIDES and side(name) == side(wanted)]
        if same or len(alike) == 1:
            return (same or alike)[0]
        if wanted == ALL:
            return None
        advice = suggest(asked, [*self.names, ALL]) if self.names else "It has no splits."
        raise KdvizError(f"There is no split {asked!r} in {folder}. {advice}")
