"""What the commands share: common options, and progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
err = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

StudyFolder = Annotated[
    Path, typer.Argument(metavar="STUDY", help="A study's folder, or kdviz:demo or kdviz:shortcut.")
]
StudyOrDemo = Annotated[
    Path | None,
    typer.Argument(
        metavar="[STUDY]", help="A study's folder, kdviz:shortcut, or by default kdviz:demo."
    ),
]
Device = Annotated[
    str | None, typer.Option(help="cpu, cuda, cuda:N or mps. By default, the best there is.")
]
GRAIN_HELP = "0.5, the default, finds the object far better than 0, which gives the paper's map."
# The flags of a network that `init` and `map` share: how each is typed, and its help.
SETTINGS = {
    "preset": ("imagenet", "--fit 0.875, bilinear, RGB, and ImageNet's mean and std."),
    "size": ("N|H,W", "The input's side, or its height and width."),
    "fit": ("squeeze|SHARE", "A centre crop keeps this share of the shorter side: 0.875, 224/256."),
    "interpolation": ("NAME", "bilinear unless a file says otherwise; bicubic, nearest, lanczos."),
    "channels": ("RGB|BGR", "The input's channel order."),
    "mean": ("R,G,B", "The input's normalisation."),
    "std": ("R,G,B", "The input's normalisation."),
    "classes": ("A,B,C|FILE", "The names of its outputs, in order; a file of them; or imagenet."),
}
OPTIONS_HELP = "For the network's constructor, such as transform_input=true; or multi_label=true."
StudyGrain = Annotated[
    float | None,
    typer.Option(help="The maps of this grain, not the study's own. 0 is the paper's."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
AllowCode = Annotated[
    bool,
    typer.Option("--allow-code", help="Run the FILE.py:FUNCTION factories that a study names."),
]


@contextmanager
def progress_bars() -> Iterator[Callable[[str, float, float], None]]:
    """Yields a function of a stage, its work done and its work in all. A log gets every tenth."""
    is_live = err.file.isatty()  # Jupyter forces colour, which Rich takes for a terminal
    bars = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.percentage:3.0f}%"),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=err,
        disable=not is_live,
        speed_estimate_period=300,
    )
    tasks: dict[str, TaskID] = {}
    logged: dict[str, int] = {}

    def report(stage: str, done: float, total: float) -> None:
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage, completed=int(done))
        bars.update(tasks[stage], completed=done, total=total)
        tenths = int(10 * done / total) if total else 10
        if not is_live and tenths > logged.get(stage, 0):
            logged[stage] = tenths
            left = bars.tasks[tasks[stage]].time_remaining
            rest = f", {timedelta(seconds=left)} left" if left and tenths < 10 else ""
            err.print(f"{stage}: {10 * tenths}%{rest}")

    with bars:
        yield report
