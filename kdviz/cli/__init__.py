"""The `kdviz` command. Each command imports what it needs when it runs, so help is quick."""

import io
import sys
from typing import Annotated

import typer

from kdviz import __version__
from kdviz.cli import gate, init, launch, single, studies, train
from kdviz.cli.terminal import err
from kdviz.errors import KdvizError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
app.command("app")(launch.launch)
app.command("map")(single.map_image)
app.command()(single.layers)
app.command()(init.init)
app.command()(train.train)
app.command()(studies.measure)
app.command()(studies.report)
app.command()(studies.site)
app.command()(gate.gate)
app.command()(studies.fetch)


@app.callback(invoke_without_command=True)
def default(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """See what knowledge distillation taught a network. With no command, serve the demo."""
    if version:
        print(f"kdviz {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        launch.launch()


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A console that lacks λ must not end the run.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="kdviz")
    except KdvizError as error:
        err.print(f"Error: {error}")
        sys.exit(1)
