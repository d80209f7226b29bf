"""The lesson's first screen, while the job process is still loading or is busy with maps."""

from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from streamlit.testing.v1 import AppTest

from kdviz.measure.jobs import Job
from kdviz.tutorials.results import Disturbance
from kdviz.ui import components
from kdviz.ui.learn import opening
from kdviz.ui.shell import work

LESSON = """
import runpy
from kdviz.files.paths import ROOT
from kdviz.ui import address

with address.viewing("Learn"):
    runpy.run_path(str(ROOT / "pages" / "learn.py"))
"""


@pytest.fixture
def server(monkeypatch):
    """It lists the jobs that are asked for and the pictures that are drawn, and works on none."""
    seen = SimpleNamespace(jobs=[], pictures=[])

    def submit(wanted):
        seen.jobs.append(Job(wanted, bulk=False))
        return seen.jobs[-1]

    monkeypatch.setattr(work, "queue", lambda: SimpleNamespace(submit=submit, ahead_of=lambda _: 9))
    monkeypatch.setattr(work, "_prepared", {})
    monkeypatch.setattr(work, "PATIENCE", 0)
    monkeypatch.setattr(components, "mount_editor", lambda data, _: seen.pictures.append(data))
    return seen


def first_screen():
    page = AppTest.from_string(LESSON, default_timeout=120).run()
    assert not page.exception
    return " ".join(words.value for words in page.markdown)


def test_the_photo_and_a_question_show_before_the_network_has_run(server):
    assert "Will its feature move?" in first_screen()
    assert [sum(picture["foreground"]) for picture in server.pictures] == [16]


def test_what_the_server_prepares_is_what_the_page_asks_for(server):
    opening.prepare()
    (job,) = server.jobs
    job.result = Disturbance(Image.new("RGB", (16, 16)), np.ones(64), np.ones(64), 16, 4.0, 1.0)
    job.finished = True
    assert "2.0 times" in first_screen()
    assert server.jobs == [job]
