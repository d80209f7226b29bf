"""A visitor of a site's file in Chromium, or in Firefox, which Playwright cannot drive."""

import shutil
import socket
import time
from contextlib import contextmanager

from making import unavailable

PATIENCE = 60  # seconds
# `all(selector)` also looks inside the components.
LOOKING = """
const all = (selector) => [document, ...[...document.querySelectorAll("[data-component]")]
  .map((host) => host.shadowRoot)].flatMap((root) => [...root.querySelectorAll(selector)]);
const texts = (selector) => all(selector).map((node) => node.textContent);
const focused = document.activeElement?.shadowRoot?.activeElement ?? document.activeElement;
"""
# Marionette's own scripts do not see the page's `let` and `const`.
AS_THE_PAGE = """
const script = document.createElement("script");
script.textContent = `window.result = JSON.stringify((() => { ${arguments[0]} })() ?? null);`;
window.result = undefined;
document.head.appendChild(script).remove();
return JSON.parse(window.result);
"""
KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Home": "\ue011", "ArrowRight": "\ue014"}  # WebDriver's


class Visitor:
    def read(self, expression):
        return self.run(f"{LOOKING} return {expression};")

    def expect(self, expression, value):
        deadline = time.monotonic() + PATIENCE
        while (got := self.read(expression)) != value and time.monotonic() < deadline:
            time.sleep(0.05)
        assert got == value, expression

    def open(self, file, view=""):
        self.go("about:blank")
        self.go(f"{file.as_uri()}#{view}")
        self.expect("all('nav a[href][data-page=likeness]').length", 1)

    def tab_to(self, condition):
        for _ in range(40):
            self.press("Tab")
            if self.read(condition):
                return
        raise AssertionError(f"the keyboard never reaches {condition}")


class InChromium(Visitor):
    def __init__(self, page):
        self.go, self.press = page.goto, page.keyboard.press
        self.run = lambda body: page.evaluate(f"() => {{ {body} }}")


class InFirefox(Visitor):
    def __init__(self, driver):
        self.driver, self.go = driver, driver.navigate

    def run(self, body):
        return self.driver.execute_script(AS_THE_PAGE, [body], sandbox=None)

    def press(self, key):
        self.driver.actions.sequence("key", "keys").send_keys(KEYS[key]).perform()


@contextmanager
def firefox(folder):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        unavailable("Firefox is not installed")
    try:
        from marionette_driver.marionette import Marionette
    except ImportError as error:  # it needs telnetlib, which Python 3.13 dropped
        unavailable(error)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    driver = Marionette(
        bin=program, headless=True, port=port, workspace=str(folder), gecko_log=str(folder / "log")
    )
    try:
        driver.start_session()
        yield InFirefox(driver)
    finally:
        driver.cleanup()
