"""Text that may hold users' names and paths. Streamlit's own elements would read it as Markdown."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from pathlib import Path

import streamlit as st

from kdviz.errors import KdvizError
from kdviz.exports import markup
from kdviz.figures.colours import colours_of
from kdviz.files.paths import DEMO
from kdviz.palette import ROLES
from kdviz.reports.blocks import Table
from kdviz.study.manifest import cached_manifest
from kdviz.study.privacy import for_others
from kdviz.study.study import Study
from kdviz.ui.shell.launch import Launch


def shareable(message: object) -> str:
    """Return the message, for visitors without the host's folders."""
    if not (launch := Launch.current()).share:
        return str(message)
    folder, manifest = Path(launch.study or DEMO), None
    with suppress(KdvizError):  # the message may be about study.toml itself
        manifest = cached_manifest(folder)
    return for_others(message, folder, manifest)


def heading(title: str, question: str) -> None:
    st.html(
        f'<div class="kdviz-heading"><h1>{escape(title)}</h1><span>{escape(question)}</span></div>'
    )


def lead(markdown: str, task: str = "") -> None:
    """A page's opening words. It is not for users' text."""
    to_try = f'<span class="kdviz-task"><b>Try</b> {escape(task)}</span>' if task else ""
    st.html(f'<p class="kdviz-lead">{markup.emphasised(markdown)}{to_try}</p>')


def network_heading(name: str, role: str) -> None:
    st.html(f'<h2 class="kdviz-network" {markup.toned(ROLES[role])}>{escape(name)}</h2>')


def section_heading(title: str, depth: int, colour: str | None) -> None:
    """The heading of a section that lies within `depth` others."""
    tag = "h3" if depth else "h2"
    st.html(f'<{tag} class="kdviz-section" {markup.toned(colour)}>{escape(title)}</{tag}>')


def problem(message: object) -> None:
    st.html(f'<div class="kdviz-notice" role="alert">{escape(shareable(message))}</div>')


@contextmanager
def show_user_errors() -> Iterator[None]:
    """Show a user's error in place. A fragment needs its own, or Streamlit hides the message."""
    try:
        yield
    except KdvizError as error:
        problem(error)


def note(message: str) -> None:
    st.html(f'<div class="kdviz-notice" role="status">{escape(shareable(message))}</div>')


def aside(text: str) -> None:
    if text:
        st.html(f'<p class="kdviz-aside">{escape(shareable(text))}</p>')


def table(study: Study, block: Table) -> None:
    st.html(markup.Html(colours_of(study.manifest)).draw([block]))


def code_span(name: str) -> str:
    """A name for a widget's label, where only a code span keeps Markdown off."""
    fence = "`" * (max(map(len, re.findall("`+", name)), default=0) + 1)
    return f"{fence} {' '.join(name.split())} {fence}"
