"""`kdviz app`."""

from pathlib import Path
from typing import Annotated

import typer

from kdviz.cli.terminal import AllowCode, Device
from kdviz.errors import KdvizError
from kdviz.launch import Launch
from kdviz.networks.names import ModelName
from kdviz.places import ROOT

# Also in .streamlit/config.toml. As flags they overrule a user's own Streamlit settings.
SAFE_FLAGS = (
    "--server.address=127.0.0.1",
    "--server.allowedHosts=127.0.0.1",
    "--server.allowedHosts=localhost",
    "--server.showEmailPrompt=false",
    "--browser.gatherUsageStats=false",
    "--client.showErrorDetails=none",
)


def launch(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[STUDY]", help="By default, the demo.")
    ] = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default, 8501.")] = None,
    device: Device = None,
    allow_code: AllowCode = False,
    factory: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py:FUNCTION", help="Offer this factory on the Study page."),
    ] = None,
) -> None:
    """Open the app in a browser, on this machine only."""
    from kdviz.study.manifest import read_manifest

    models = [ModelName.parse(text) for text in factory or []]
    for model in models:
        if model.kind != "factory" or not (model.path and model.path.is_file()):
            raise KdvizError(
                f"--factory takes FILE.py:FUNCTION of a file that exists, not {model}."
            )
    if folder:
        networks = read_manifest(folder).networks.values()
        models += [ModelName.parse(spec.model, folder) for spec in networks if allow_code]
    factories = [str(model.resolved()) for model in models if model.kind == "factory"]
    Launch(str(folder.resolve()) if folder else None, device, factories).export()

    from streamlit.web import cli

    ports = [f"--server.port={port}"] if port else []
    cli.main(["run", str(ROOT / "app.py"), *SAFE_FLAGS, *ports], prog_name="streamlit")
