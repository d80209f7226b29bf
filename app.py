"""The app's shell. Run it with `streamlit run app.py`, or as `kdviz`."""

import streamlit as st

from kdviz.errors import KdvizError
from kdviz.places import ROOT
from kdviz.ui import notices, session, status

PAGES = {
    "compare": ("Compare", ":material/view_column:"),
    "training": ("Training", ":material/timeline:"),
    "findings": ("Findings", ":material/balance:"),
    "study": ("Study", ":material/folder_open:"),
}


def main() -> None:
    st.set_page_config(page_icon=ROOT / "assets" / "icon.svg", layout="wide")
    for styles in ("app.css", "tables.css"):
        st.html(ROOT / "assets" / styles)
    st.logo(str(ROOT / "assets" / "logo.svg"), size="large")
    pages = [
        st.Page(ROOT / "pages" / f"{path}.py", title=title, icon=icon)
        for path, (title, icon) in PAGES.items()
    ]
    page = st.navigation(pages, position="top")
    st.set_page_config(page_title=f"{page.title} · kdviz")
    try:
        with st.sidebar:
            session.choose_study()
            if page.title != "Study":
                status.measuring_progress(session.folder(), "sidebar")
        page.run()
    except KdvizError as error:
        notices.problem(error)


app = st.App(main)
