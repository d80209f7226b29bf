import os
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Each of `make test`'s two processes takes a part of the browser tests, with one server."""
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        if item.path.parent.name == "browser":
            is_second = item.path.stem in ("test_address", "test_study", "test_likeness")
            item.add_marker(pytest.mark.xdist_group("forms" if is_second else "pictures"))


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
