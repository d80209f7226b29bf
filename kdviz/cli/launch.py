"""`kdviz app`."""

import secrets
from typing import Annotated

import typer

from kdviz.cli.terminal import AllowCode, Device, StudyOrDemo
from kdviz.errors import KdvizError
from kdviz.files.access import study_folder
from kdviz.files.limits import PHOTO_UPLOAD_MB
from kdviz.files.paths import ROOT
from kdviz.networks.names import ModelName
from kdviz.ui.shell.launch import Launch

# Also in .streamlit/config.toml. As flags they overrule a user's own Streamlit settings.
SAFE_FLAGS = (
    "--server.showEmailPrompt=false",
    "--browser.gatherUsageStats=false",
    "--client.showErrorDetails=none",
    "--runner.postScriptGC=false",
)
PRIVATE_FLAGS = (
    "--server.address=127.0.0.1",
    "--server.allowedHosts=127.0.0.1",
    "--server.allowedHosts=localhost",
)
SHARED_FLAGS = (
    "--server.allowedHosts=*",
    f"--server.maxUploadSize={PHOTO_UPLOAD_MB}",
    "--server.enableStaticServing=false",
    "--logger.hideWelcomeMessage=true",  # its links lack the token
)
EVERY_INTERFACE = "0.0.0.0"


def launch(
    folder: StudyOrDemo = None,
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default, 8501.")] = None,
    device: Device = None,
    allow_code: AllowCode = False,
    factory: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE.py:FUNCTION", help="Offer this factory on the Study page."),
    ] = None,
    share: Annotated[
        bool,
        typer.Option("--share", help="Print a link that lets others look, and change nothing."),
    ] = False,
    address: Annotated[
        str | None, typer.Option(help="With --share, listen on this address alone.")
    ] = None,
) -> None:
    """Serve the app, and print the address to open. Without --share it is for this machine only."""
    from kdviz.data.dataset import run_factory
    from kdviz.study.manifest import read_manifest

    if address and not share:
        raise KdvizError("--address goes with --share. Without it, kdviz listens on 127.0.0.1.")
    models = [ModelName.parse(text) for text in factory or []]
    for model in models:
        if model.kind != "factory" or not (model.path and model.path.is_file()):
            raise KdvizError(
                f"--factory takes FILE.py:FUNCTION of a file that exists, not {model}."
            )
    if folder:
        folder = study_folder(folder)
        manifest = read_manifest(folder)
        if allow_code:
            run_factory(manifest.images, folder, allowed=True)
        networks = manifest.networks.values()
        models += [ModelName.parse(spec.model, folder) for spec in networks if allow_code]
    factories = [str(model.resolved()) for model in models if model.kind == "factory"]
    token = secrets.token_hex(16) if share else None
    Launch(str(folder.resolve()) if folder else None, device, factories, token).export()

    from streamlit.web import cli

    ports = [f"--server.port={port}"] if port else []
    shared = (f"--server.address={address or EVERY_INTERFACE}", *SHARED_FLAGS)
    flags = [*SAFE_FLAGS, *(shared if share else PRIVATE_FLAGS), *ports]
    cli.main(["run", str(ROOT / "app.py"), *flags], prog_name="streamlit")
