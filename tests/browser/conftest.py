"""The real server in Chromium: fixtures for the tests of the pages."""

import json
from contextlib import ExitStack

import pytest
from making import FACTORY, save, unavailable
from playwright.sync_api import expect
from serving import PATIENCE, chromium, chromium_path, serving

from kdviz.files.paths import ROOT

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="package")
def browser():
    with ExitStack() as stack:
        try:
            launched = stack.enter_context(chromium())
        except FileNotFoundError as error:
            unavailable(error)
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


@pytest.fixture(scope="package")
def context(browser, tmp_path_factory):
    """It has a profile on disk, where Chromium keeps Streamlit's scripts once they are compiled."""
    context = browser.browser_type.launch_persistent_context(
        tmp_path_factory.mktemp("profile"),
        executable_path=chromium_path(browser.browser_type),
        viewport={"width": 1280, "height": 720},
    )
    context.set_default_timeout(1000 * PATIENCE)
    yield context
    context.close()


@pytest.fixture
def page(context):
    page = context.new_page()
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    crashed = page.get_by_test_id("stException").count()
    page.close()
    assert not crashed and not errors
    assert all(url.startswith(("http://127.0.0.1", "data:", "blob:", "file:")) for url in requests)
