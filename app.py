"""The app's shell. Run it with `streamlit run app.py`, or as `kdviz`."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import streamlit as st
from starlette.middleware import Middleware

from kdviz.files.paths import ROOT
from kdviz.study import staging
from kdviz.tutorials.jobs import warm_up
from kdviz.ui import address, components
from kdviz.ui.shell import admission, notices, session, status, work
from kdviz.ui.shell.launch import Launch

MENUS = {
    "Look": {"gallery": "Gallery", "compare": "Compare", "parts": "Parts", "training": "Training"},
    "Judge": {"diagnosis": "Diagnosis", "likeness": "Likeness", "findings": "Findings"},
    "Learn": {"distil": "Distil", "learn": "The lesson", "batch_norm": "Batch norm"},
    "": {"study": "Study"},
}
HOSTS_ONLY = ""  # the Study page reads folders and loads checkpoints
LESSONS = MENUS["Learn"].values()  # they do not depend on the open study
TOKEN = Launch.current().token


def main() -> None:
    st.set_page_config(page_icon=ROOT / "assets" / "icon.svg", layout="wide")
    for styles in ("app.css", "tables.css"):
        st.html(ROOT / "assets" / styles)
    st.logo(str(ROOT / "assets" / "logo.svg"), size="large")
    pages = {
        menu: [st.Page(ROOT / "pages" / f"{path}.py", title=title) for path, title in own.items()]
        for menu, own in MENUS.items()
        if menu != HOSTS_ONLY or not session.sharing()
    }
    page = st.navigation(pages, position="top")
    st.set_page_config(page_title=f"{page.title} · kdviz")
    work.turn_to(page.title)
    components.manage_history()
    unknown = st.empty()
    with notices.show_user_errors(), address.viewing(page.title):
        with st.sidebar:
            if page.title not in LESSONS:
                session.choose_study()
                session.choose_grain()
            if page.title != "Study":
                status.measuring_progress(session.folder(), "sidebar")
        page.run()
    if lines := address.unknown():
        with unknown:
            notices.problem("\n".join(lines))


def prepare_lesson() -> None:
    from kdviz.ui.learn import opening  # with the charts, which the server need not wait for

    opening.prepare()


@asynccontextmanager
async def lifespan(_: st.App) -> AsyncIterator[None]:
    if TOKEN:
        print(f"Hand out this link: {admission.link(TOKEN)}", flush=True)
    work.queue().submit(warm_up, bulk=True)
    threading.Thread(target=prepare_lesson, daemon=True).start()
    try:
        yield
    finally:
        work.queue().close()
        staging.remove_all()  # a server that ends on a signal runs no exit handlers


guards = [Middleware(admission.Admission, TOKEN)] if TOKEN else []
app = st.App(main, lifespan=lifespan, middleware=guards)
