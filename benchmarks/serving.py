"""The real app on 127.0.0.1, and a browser for it. The browser tests use this too."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from urllib.error import HTTPError
from urllib.parse import urljoin

from playwright.sync_api import Browser, BrowserType, Page, sync_playwright

PATIENCE = 240  # seconds

# `all(selector)` also looks inside the components, and `until(test)` gives the time of the first
# frame in which a test holds.
WATCHING = """
const all = (selector, root = document) => [
  ...root.querySelectorAll(selector),
  ...[...root.querySelectorAll("[data-testid^=stBidi], [data-testid^=stBidi] *")].flatMap(
    (host) => (host.shadowRoot ? [...host.shadowRoot.querySelectorAll(selector)] : [])),
];
const until = (test) => new Promise((done) => {
  const look = () => (test() ? done(performance.now()) : requestAnimationFrame(look));
  look();
});
"""
SETTLED = """(call) => {
  const moving = (a) => a.playState === "running" && a.effect.getTiming().iterations !== Infinity;
  const busy = !document.querySelector("[data-testid=stApp][data-test-script-state=notRunning]")
    || document.querySelector("[data-stale=true], [data-testid=stSkeleton]")
    || document.getAnimations().some(moving);
  if (busy || window.settling?.call !== call) window.settling = { call, since: performance.now() };
  return performance.now() - window.settling.since > 250;
}"""


@dataclass(frozen=True)
class Server:
    """`link` is the one that a shared app has printed, and otherwise the `address`."""

    address: str
    link: str
    process: int

    def megabytes(self, kind: str = "VmRSS") -> float:
        """Its own memory, or with `VmHWM` the most that it has had. Linux only."""
        return int(_status(self.process)[kind].split()[0]) * 1024 / 1e6

    def job_megabytes(self) -> float:
        """The memory of its job process, which holds PyTorch and the networks."""
        statuses = (_status(int(path.name)) for path in Path("/proc").glob("[0-9]*"))
        (job,) = (one for one in statuses if one.get("PPid") == str(self.process))
        return int(job["VmRSS"].split()[0]) * 1024 / 1e6


def _status(process: int) -> dict[str, str]:
    try:
        text = Path(f"/proc/{process}/status").read_text(encoding="ascii", errors="replace")
    except OSError:  # it has just ended
        return {}
    return dict(re.findall(r"^(\w+):\s*(.*)$", text, re.MULTILINE))


def wait_until_warm(browser: Browser, link: str) -> None:
    """Wait until the job process has loaded PyTorch and made a map, which the lesson shows."""
    with new_page(browser) as page:
        page.goto(link)
        page.goto(urljoin(link, "/learn?step=2+A+map"))
        page.get_by_text("the noise of the brightest").wait_for()


@contextmanager
def serving(command: Sequence[object], home: Path, **environment: str) -> Iterator[Server]:
    """`command` is `kdviz app …` or `streamlit run …`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    where = [f"--server.port={port}", "--server.address=127.0.0.1"]
    words = [*map(str, command), *(where if command[0] == "streamlit" else [f"--port={port}"])]
    environment |= {"KDVIZ_HOME": str(home), "STREAMLIT_SERVER_HEADLESS": "true"}
    with TemporaryFile("a+", encoding="utf-8") as printed:
        server = subprocess.Popen(
            [sys.executable, "-m", *words], env=os.environ | environment, stdout=printed
        )
        try:
            address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + PATIENCE
            while not _answers(address):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.2)
            printed.seek(0)
            link = re.search(r"http\S+token=\w+", printed.read())
            yield Server(address, link[0] if link else address, server.pid)
        finally:
            server.kill()
            server.wait()


def _answers(address: str) -> bool:
    """Tell whether the server is up. A shared one answers with a refusal."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(f"{address}/_stcore/health"):
            return True
    except OSError as error:
        return isinstance(error, HTTPError) and error.code == 403


def chromium_path(kind: BrowserType) -> str:
    """The headless shell comes first, since it loads a page with far less CPU time."""
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
    for path in (*map(shutil.which, names), kind.executable_path):
        if path and Path(path).exists():
            return path
    raise FileNotFoundError("Chromium is not installed")


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(playwright.chromium))


def new_page(browser: Browser) -> Page:
    """A visitor of its own, with nothing cached, on a projector's screen."""
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(1000 * PATIENCE)
    return page


def settle(page: Page) -> None:
    """Wait until the script has ended, and nothing is left of an earlier run or still moving.

    That must hold for a quarter of a second, since a click's run starts only after a moment.
    """
    page.wait_for_function(SETTLED, arg=time.monotonic_ns() % 10**12, polling=40)


def seconds_to_show(page: Page, address: str, selector: str) -> float:
    page.goto(address, wait_until="commit")
    script = f"selector => {{ {WATCHING} return until(() => all(selector).length); }}"
    return float(page.evaluate(script, selector)) / 1000


def seconds_to_change(page: Page, key: str, selector: str) -> float:
    """From a key's press until what the selector finds is drawn otherwise."""
    script = f"""selector => {{ {WATCHING}
      const drawn = () => all(selector).map((node) => node.outerHTML).join();
      const before = drawn();
      addEventListener("keydown", () => (window.pressed = performance.now()), {{ capture: true }});
      window.changed = until(() => drawn() && drawn() !== before);
    }}"""
    page.evaluate(script, selector)
    page.keyboard.press(key)
    return float(page.evaluate("async () => (await window.changed) - window.pressed")) / 1000
