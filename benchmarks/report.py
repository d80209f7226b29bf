"""`kdviz report` on 50,000 photos, 1,000 classes and three networks, against kdviz 0.1's.

    python benchmarks/report.py [--photos N]

The outputs are random, with features 2,048 wide. 0.1 comes from git, and reads the KL and CKA
that it would have stored. Times are of the processor, on one thread. It exits with 1 if the report
takes longer than 0.1's plus the time to read the stored vectors.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from kdviz.files.digests import key
from kdviz.files.paths import ROOT
from kdviz.study.results import ResultBatch, output_source
from kdviz.study.store import RESULTS
from kdviz.study.study import Study

RELEASE, CLASSES, WIDTH, BLOCK = "24445a9", 1000, 2048, 500
ROLES = ("teacher", "student", "baseline")


def write_study(folder: Path, photos: int) -> None:
    names = [f"c{n:03}" for n in range(CLASSES)]
    for number in range(photos):
        (place := folder / "photos" / names[number % CLASSES]).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (1, 1), tuple(number.to_bytes(3))).save(place / f"{number}.bmp")
    lines = [f"classes = {names}", "[images]", 'folder = "photos"', "limit = 50"]
    for role in ROLES:
        lines += [f"[networks.{role}]", f'role = "{role}"', f'model = "timm:{role}"']
        lines += ['layers = ["pool"]']
    (folder / "study.toml").write_text("\n".join(lines), encoding="utf-8")


def plant(folder: Path, old: Path) -> None:
    """Store outputs in `folder`, and in its copy `old` what format 1 kept of them."""
    study, random = Study(folder), np.random.default_rng(0)
    images, teacher = [p.whole_key for p in study.scope().all_photos], study.network("teacher")
    logs = np.log(random.dirichlet(np.ones(CLASSES), BLOCK)).astype(np.float32)
    features, records = random.random((BLOCK, WIDTH), np.float32), []
    for network in study.networks.values():
        (last,) = network.measured
        kind = key(network.input_key(last), teacher.input_key(last), ("pool", "pool"), False, False)
        for start in range(0, len(images), BLOCK):
            some, batch = images[start : start + BLOCK], ResultBatch()
            rows = random.permutation(BLOCK)[: len(some)]
            batch.add_predictions(network, last, some, logs[rows])
            batch.add_vectors(output_source(network, last), some, logs[rows])
            batch.add_vectors(output_source(network, last, "pool"), some, features[rows])
            study.results.put(batch)
            kl, *hsic = random.random((4, len(some))).round(7).tolist()
            block = json.dumps({"images": some, "kl": kl, "hsic": hsic})
            records.append((f"outputs {kind}", key(*some), block))
    old.mkdir()
    (old / "photos").symlink_to(folder / "photos")
    for name in ("study.toml", RESULTS):
        shutil.copy(folder / name, old / name)
    with closing(sqlite3.connect(old / RESULTS)) as database:
        database.executemany("INSERT INTO records VALUES (?, ?, ?)", records)
        database.executescript("DROP TABLE vectors; PRAGMA user_version = 1")


def timed_report(name: str, code: Path, study: Path) -> float:
    command = [sys.executable, "-m", "kdviz", "report", str(study), "--json"]
    settings = os.environ | {"PYTHONPATH": str(code), "OMP_NUM_THREADS": "1"}
    child = subprocess.Popen(command, cwd=code, env=settings, stdout=subprocess.PIPE)
    assert child.stdout
    row = json.load(child.stdout)["likeness"][0]
    usage = os.wait4(child.pid, 0)[2]
    assert row["kl"] is not None and row["cka"] is not None
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{name}: {seconds:.1f} s, {usage.ru_maxrss / 1e3:.0f} MB", flush=True)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=50_000)
    with TemporaryDirectory() as place:
        new, old, code = (Path(place, name) for name in ("new", "old", "code"))
        write_study(new, parser.parse_args().photos)
        plant(new, old)
        archive = subprocess.check_output(["git", "archive", RELEASE, "kdviz"], cwd=ROOT)
        code.mkdir()
        subprocess.run(["tar", "x"], input=archive, cwd=code, check=True)
        before, now = timed_report("0.1", code, old), timed_report("Now", ROOT, new)
        began = time.process_time()
        with closing(sqlite3.connect(new / RESULTS)) as database:
            for (halves,) in database.execute("SELECT halves FROM vectors"):
                np.frombuffer(halves, "<f2").astype(np.float32)
        print(f"Reading the vectors: {(reading := time.process_time() - began):.1f} s")
    print(f"It takes {now / (before + reading):.2f} times the sum of those two")
    return int(now > before + reading)


if __name__ == "__main__":
    sys.exit(main())
