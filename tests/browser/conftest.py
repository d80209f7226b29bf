"""The real server in Chromium: fixtures for the tests of the pages."""

import json
import os
from contextlib import ExitStack

import pytest
from making import FACTORY, save
from playwright.sync_api import expect
from serving import PATIENCE, chromium, new_page, serving

from kdviz.files.paths import ROOT

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="package")
def browser():
    with ExitStack() as stack:
        try:
            launched = stack.enter_context(chromium())
        except FileNotFoundError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
        yield launched


@pytest.fixture(scope="package")
def factory(tmp_path_factory):
    """The one that the shared server may run."""
    return f"{save(FACTORY, tmp_path_factory.mktemp('code').resolve() / 'net.py')}:make"


@pytest.fixture(scope="package")
def demo(browser, tmp_path_factory, factory):
    """The app on a machine that has no network, and has never fetched the teacher's backbone."""
    home = tmp_path_factory.mktemp("home")
    offline = {
        "KDVIZ_LAUNCH": json.dumps({"factories": [factory]}),
        "HF_HUB_OFFLINE": "1",
        "HF_HOME": str(home / "hub"),
        "HF_HUB_CACHE": str(home / "hub"),
    }
    with serving(["streamlit", "run", ROOT / "app.py"], home, **offline) as server:
        yield server.address


@pytest.fixture
def page(browser):
    page = new_page(browser)
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    crashed = page.get_by_test_id("stException").count()
    page.close()
    assert not crashed and not errors
    assert all(url.startswith(("http://127.0.0.1", "data:", "blob:")) for url in requests)
