"""What the pages add for a study with tags: the key to the tags' colours."""

from html import escape

import streamlit as st

from kdviz.data.tags import tag_colour
from kdviz.study.study import Study


def show_key(
    study: Study, opening: str = "In training, a coloured corner gave the class away:"
) -> None:
    classes = (study.manifest.images and study.manifest.images.tag_classes) or ()
    keys = "".join(
        f'<span><i style="background: rgb{tag_colour(label, classes)}"></i>{escape(label)}</span>'
        for label in classes
    )
    st.html(f'<p class="kdviz-tags"><span>{opening}</span>{keys}</p>')
