"""Text that may hold users' names and paths. Streamlit's own elements would read it as Markdown."""

import re
from collections.abc import Iterable, Sequence
from html import escape

import streamlit as st

from kdviz.figures.palette import ROLES


def heading(title: str, question: str) -> None:
    st.html(
        f'<div class="kdviz-heading"><h1>{escape(title)}</h1><span>{escape(question)}</span></div>'
    )


def problem(message: object) -> None:
    st.html(f'<div class="kdviz-notice" role="alert">{escape(str(message))}</div>')


def note(message: str) -> None:
    st.html(f'<div class="kdviz-notice" role="status">{escape(message)}</div>')


def aside(text: str) -> None:
    st.html(f'<p class="kdviz-aside">{escape(text)}</p>')


def networks_table(headings: Sequence[str], rows: Iterable[tuple[str, str, Sequence[str]]]) -> None:
    """`headings` are our own HTML. Each row is a network's name, its role, and plain-text cells."""
    body = "".join(
        f'<tr><th style="--role: {ROLES[role]}">{escape(name)}</th>'
        + "".join(f"<td>{escape(cell)}</td>" for cell in cells)
        + "</tr>"
        for name, role, cells in rows
    )
    head = "".join(f"<th>{text}</th>" for text in ("Network", *headings))
    table = (
        f'<table class="kdviz-table"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    )
    st.html(f'<div style="overflow-x: auto">{table}</div>')


def code_span(name: str) -> str:
    """A name for a widget's label, where only a code span keeps Markdown off."""
    fence = "`" * (max(map(len, re.findall("`+", name)), default=0) + 1)
    return f"{fence} {' '.join(name.split())} {fence}"
