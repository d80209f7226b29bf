"""What the pages add for a study with tags: the tags' colours, and who goes by them."""

from html import escape

import streamlit as st

from kdviz.data.tags import tag_colour
from kdviz.exports import sheets
from kdviz.findings.shortcut import tag_rows
from kdviz.study.study import Study
from kdviz.ui.shell import notices, session


def show_key(
    study: Study, opening: str = "In training, a coloured corner gave the class away:"
) -> None:
    classes = (study.manifest.images and study.manifest.images.tag_classes) or ()
    keys = "".join(
        f'<span><i style="background: rgb{tag_colour(label, classes)}"></i>{escape(label)}</span>'
        for label in classes
    )
    st.html(f'<p class="kdviz-tags"><span>{opening}</span>{keys}</p>')


def show_table(study: Study, b: float) -> None:
    rows = session.cached(study, "tags", b, lambda: tag_rows(study, b))
    notices.table(study, sheets.tags(rows, len(study.counted)))
