"""A text box for a path, with an uploader that fills it in."""

import shutil
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from uuid import uuid4

import streamlit as st

from kdviz.errors import KdvizError
from kdviz.files.access import confined
from kdviz.files.limits import CHECKPOINT_UPLOAD_MB

UPLOADS = "uploads"


@st.cache_resource(show_spinner=False)
def _staging() -> TemporaryDirectory[str]:
    """Holds uploads until their study is saved. It goes when the server stops."""
    return TemporaryDirectory(prefix="kdviz-")


def place_input(
    label: str, key: str, value: str, placeholder: str, suffixes: list[str] | None
) -> str:
    """The text typed, without the quotes that a copied path brings along."""

    def keep_uploads() -> None:
        folder = Path(_staging().name, uuid4().hex[:12])
        folder.mkdir()
        for file in st.session_state[f"{key} files"]:
            (folder / PureWindowsPath(file.name).name).write_bytes(file.getbuffer())
            st.session_state[key] = str(folder)

    st.session_state.setdefault(key, value)
    with st.container(horizontal=True, vertical_alignment="bottom", wrap=False):
        text = st.text_input(label, key=key, placeholder=placeholder, persist_state="session")
        with st.popover("Upload", key=f"{key} popover"):
            st.file_uploader(
                "They are copied into the study when you save it.",
                suffixes,
                accept_multiple_files=True,
                key=f"{key} files",
                on_change=keep_uploads,
                max_upload_size=CHECKPOINT_UPLOAD_MB,
            )
    return text.strip().strip("\"'")


def copied_into_study(path: Path, study: Path) -> Path:
    """The path for a study to keep. Uploads are copied into the study, and the rest stay put."""
    staging = Path(_staging().name).resolve()
    if staging not in path.resolve().parents:
        return path
    batch, *rest = path.resolve().relative_to(staging).parts
    try:
        shutil.copytree(
            staging / batch, confined(study / UPLOADS / batch, study), dirs_exist_ok=True
        )
    except OSError as error:
        raise KdvizError(f"Cannot copy the uploaded files into {study}: {error}.") from None
    return study.joinpath(UPLOADS, batch, *rest)
