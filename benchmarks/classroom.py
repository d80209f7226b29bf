"""A class on `kdviz app --share`, over loopback: 30 visitors browse while 5 more compute maps.

    python benchmarks/classroom.py

The 30 speak the browser's protocol directly, since one machine cannot also run 30 browsers. The 5
are Chromium pages, and upload a photo each in every wave. It exits with 1 on any error, on a photo
seen by another, if the queue shows no place, if browsing gets over 3 times slower under the maps,
or if the memory of the server and its job process together grows by over 5% in the last wave.
"""

import random
import re
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from playwright.sync_api import Page
from serving import PATIENCE, chromium, new_page, serving, settle, wait_until_warm
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from kdviz.files.paths import DEMO

BROWSING, COMPUTING, WAVES = 30, 5, 3
QUIET = 40  # seconds of browsing with no map computed
THINKING = (4, 12)  # seconds between one visitor's clicks
SLOWEST, MOST_GROWTH = 3, 0.05
SECRET = "private-photo"
PHOTOS = sorted(DEMO.glob("photos/*.jpg"))
DRAWN = {"": b"kdviz_gallery", "compare": b"kdviz_panels", "training": b"kdviz_scrubber"}


def browse(link: str, seed: int, over: threading.Event) -> list[tuple[float, float]]:
    """When each page was asked for, and the seconds until its last element had come."""
    chance, times, path = random.Random(seed), [], "findings"
    stream = link.replace("http", "ws").replace("/?", "/_stcore/stream?")
    with connect(stream, proxy=None, max_size=None, open_timeout=PATIENCE) as socket:
        while not over.wait(chance.uniform(*THINKING)):
            path = chance.choice([other for other in DRAWN if other != path])
            asked, began, received = BackMsg(), time.monotonic(), b""
            asked.rerun_script.page_name = path
            asked.rerun_script.query_string = f"photo={chance.choice(PHOTOS).stem}"
            socket.send(asked.SerializeToString())
            while True:
                received += (raw := socket.recv(PATIENCE, decode=False))
                message = ForwardMsg.FromString(raw)
                assert not message.delta.new_element.HasField("exception")
                assert 'role="alert">' not in message.delta.new_element.html.body
                if message.HasField("script_finished"):
                    break
            assert DRAWN[path] in received and SECRET.encode() not in received
            times.append((began, time.monotonic() - began))
    return times


def wave(pages: list[Page], place: Path, number: int) -> int:
    """Each page uploads a 12-megapixel photo. Gives the longest line that any was shown."""
    names = [f"{SECRET}-{number}-{visitor}.jpg" for visitor in range(len(pages))]
    for page, name, photo in zip(pages, names, PHOTOS[number * len(pages) :], strict=False):
        with Image.open(photo) as picture:
            picture.resize((4000, 3000)).save(place / name)
        settle(page)
        page.get_by_role("button", name="Use my own photo").click()
        page.locator("input[type=file]").set_input_files(place / name)
        page.get_by_role("heading", name=name).wait_for()
        page.keyboard.press("Escape")
    longest, deadline = 0, time.monotonic() + 4 * PATIENCE
    while any(page.get_by_text("map error").count() < 3 for page in pages):
        assert time.monotonic() < deadline
        for page in pages:
            assert not page.get_by_role("alert").count()
            shown = " ".join(page.locator(".status").all_inner_texts())
            longest = max([longest, *map(int, re.findall(r"(\d+) ahead", shown))])
        time.sleep(2)
    for page, name in zip(pages, names, strict=True):
        assert set(re.findall(rf"{SECRET}[\d-]+\.jpg", page.content())) == {name}
    return longest


def main(place: Path) -> bool:
    command = ["kdviz", "app", "--share", "--address", "127.0.0.1"]
    over, memory, longest = threading.Event(), [], 0
    with (
        serving(command, place) as server,
        chromium() as browser,
        ThreadPoolExecutor(BROWSING) as pool,
    ):
        wait_until_warm(browser, server.link)
        pages = [new_page(browser) for _ in range(COMPUTING)]
        for page in pages:
            page.goto(server.link.replace("/?", "/compare?"))
            page.locator(".n-fg").first.wait_for()
        visitors = [pool.submit(browse, server.link, seed, over) for seed in range(BROWSING)]
        try:
            time.sleep(QUIET)
            began = time.monotonic()
            for number in range(WAVES):
                longest = max(longest, wave(pages, place, number))
                memory.append((server.megabytes(), server.job_megabytes()))
        finally:
            over.set()
        times = np.concatenate([visitor.result() for visitor in visitors])
    quiet, busy = times[times[:, 0] < began, 1], times[times[:, 0] >= began, 1]
    for name, seconds in (("with no map computed", quiet), ("under the maps", busy)):
        middle, worst = np.quantile(seconds, [0.5, 0.95])
        print(f"{len(seconds)} pages {name}: median {middle:.2f} s, 95% within {worst:.2f} s")
    print(f"no error and no photo leaked; the longest line shown had {longest} ahead")
    for number, (own, job) in enumerate(memory, start=1):
        print(f"after wave {number}: {own:.0f} MB in the server, {job:.0f} MB in its job process")
    slower, growth = np.median(busy) / np.median(quiet), sum(memory[-1]) / sum(memory[-2]) - 1
    print(f"the median page took {slower:.1f} times as long under the maps (at most {SLOWEST})")
    print(f"memory changed by {growth:+.1%} in the last wave (at most {MOST_GROWTH:+.0%})")
    return bool(longest and slower <= SLOWEST and growth <= MOST_GROWTH)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder)))
