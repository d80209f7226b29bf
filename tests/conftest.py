import os
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """One of `make test`'s two processes takes all the browser tests, which share a server."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        if item.path.parent.name == "browser":
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    """No test reads or writes the user's data folder."""
    monkeypatch.setenv("KDVIZ_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("KDVIZ_LAUNCH", raising=False)


@pytest.fixture
def study(tmp_path):
    """A study of three tiny networks and two photos, with nothing measured."""
    from making import make_study  # here, so that the GPU tests need no more than PyTorch

    return make_study(tmp_path / "study")


@pytest.fixture
def real_data():
    if not os.environ.get("KDVIZ_TEST_DATA"):
        pytest.skip("set KDVIZ_TEST_DATA to a folder of real datasets")
    return Path(os.environ["KDVIZ_TEST_DATA"])
