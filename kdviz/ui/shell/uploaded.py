"""Taking files out of an uploader."""

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.uploaded_file_manager import UploadedFile


def taken(key: str) -> list[UploadedFile]:
    """The uploader's files. Streamlit would hold their bytes to the session's end, so it lets go.

    The caller gives the uploader another key, so that it shows empty.
    """
    held = st.session_state.get(key) or []
    files = held if isinstance(held, list) else [held]
    if run := get_script_run_ctx():
        for file in files:
            run.uploaded_file_mgr.remove_file(run.session_id, file.file_id)  # type: ignore[attr-defined]
    return files
