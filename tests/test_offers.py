"""What Compare offers when some maps can no longer be computed."""

import shutil

from making import edit, make_study, measured
from streamlit.testing.v1 import AppTest

SIDEBAR = """
from pathlib import Path
import streamlit as st
from kdviz.study.study import Study
from kdviz.ui import address
from kdviz.ui.compare.views import choose_views
from kdviz.ui.offers import Offer

study = Study(Path({folder!r}))
with address.viewing("Compare"):
    st.text([view.checkpoint.epoch for view in choose_views(Offer(study, study.scope().maps))])
"""


def test_compare_opens_on_an_epoch_that_every_network_has_a_map_at(tmp_path):
    folder = make_study(tmp_path)
    edit(
        folder / "study.toml", 'checkpoints = "student"', 'checkpoints = "student"\nepochs = [0, 1]'
    )
    measured(folder)
    shutil.rmtree(folder / "student")
    page = AppTest.from_string(SIDEBAR.format(folder=str(folder)), default_timeout=120).run()
    assert not page.exception
    assert page.text[0].value == "[None, 1, 1]"
