"""The one family of errors that a user can cause, and problems as values."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import PurePath
from typing import Literal

ANSWERS = 12  # that are shown of a question

ProblemKind = Literal[
    "gone",  # its file is no longer there
    "unreadable",  # its file is damaged, cut short or of another kind
    "not finite",  # its weights or its outputs
    "changed",  # it is no longer what was planned for
    "failed",  # loading or running it raised an error
    "left out",  # of a listing
    "ambiguous",
    "unmatched",  # it has no partner, layer or class to be compared with
    "no effect",
    "not measured",
    "not comparable",
    "remark",  # nothing is withheld, but a reader should know
]
SubjectKind = Literal["study", "network", "checkpoint", "photo", "setting"]


@dataclass(frozen=True)
class Problem:
    """Something that is amiss. Code goes by its kind and subject, and users read its sentence.

    `subject` is the name of a network, a photo or a setting. For a checkpoint it is the name of
    its network.
    """

    kind: ProblemKind
    about: SubjectKind
    subject: str
    sentence: str

    def __str__(self) -> str:
        return self.sentence


class KdvizError(Exception):
    """A problem with the user's input. The message names the cause and the remedy."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A sentence that offers the known names nearest to a wrong one."""
    names = list(known)
    by_lower = {name.lower(): name for name in names}
    near = [by_lower[n] for n in get_close_matches(wrong.lower(), by_lower, n=3, cutoff=0.5)]
    if near:
        return f"Did you mean {' or '.join(map(repr, near))}?"
    return f"Choose from {some(names)}." if names else "There is none to choose from."


def some(items: Iterable[object], most: int = 6) -> str:
    """The first few items as a list in a sentence, with a count of the rest."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    """All of the words, as "a, b and c"."""
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def plural(count: float, one: str, many: str = "") -> str:
    """The count with the words that agree with it. `many` is by default `one` with an s."""
    return f"{count:,} {one if count == 1 else many or f'{one}s'}"


def without_folders(message: str, known: Iterable[PurePath] = ()) -> str:
    """Take the `known` folders off the front of each path in a message, whatever they are called.

    A path elsewhere, which a library's message may hold, is cut down to its last name by its look.
    """
    folders = {f"{folder}{os.sep}" for folder in known if folder.name}
    if spelled := sorted(folders | {repr(one)[1:-1] for one in folders}, key=len, reverse=True):
        message = re.sub(rf"(?<!\w)(?:{'|'.join(map(re.escape, spelled))})", "", message)
    start, folder = r"""(?<![^\s(\['"`=:,])(?:[A-Za-z]:)?[\\/](?! )""", r"[^\\/:\n]+(?<! )[\\/]+"
    return re.sub(f"{start}(?:{folder})+", "", message)


class NoMapError(KdvizError):
    """A layer has no map of this image, though it may have one of others."""


class DeviceMemoryError(KdvizError):
    """The device ran out of memory. Less work at once may still fit."""


class QuestionError(KdvizError):
    """Nothing states what a number depends on. Each of the `answers` is settings that settle it."""

    def __init__(self, question: str, answers: Iterable[Mapping[str, str]]) -> None:
        self.question, self.answers = question, list(answers)
        super().__init__(self.worded(flag))

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return QuestionError, (self.question, self.answers)

    def worded(self, spell: Callable[[str, str], str]) -> str:
        """The question, and a line to paste for each answer. `spell` writes a setting's value."""
        lines = [" ".join(spell(*pair) for pair in one.items()) for one in self.answers[:ANSWERS]]
        more = [f"one of {rest} more"] if (rest := len(self.answers) - len(lines)) else []
        return f"{self.question}\n     " + "\n  or ".join([*lines, *more])


class ChoiceError(QuestionError):
    """The input allows several readings. The user must give `setting` one of `options`."""

    def __init__(self, question: str, setting: str, options: Iterable[str]) -> None:
        self.setting, self.options = setting, list(options)
        super().__init__(question, [{setting: option} for option in self.options])

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return ChoiceError, (self.question, self.setting, self.options)


def flag(setting: str, value: str) -> str:
    """A setting as it is typed on the command line."""
    return f"--{setting} {shlex.quote(value)}"
