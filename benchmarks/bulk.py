"""`kdviz measure` on 100 and on 1,000 maps of a small network: its time and its peak memory.

    python benchmarks/bulk.py

It exits with 1 unless memory stays within a tenth, and time grows no more than in proportion.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from synthetic import write_study

EPOCHS = 5


def measure(folder: Path, maps: int) -> tuple[float, float]:
    write_study(folder, maps // (2 * EPOCHS), ["student", "baseline"], EPOCHS)
    command = [sys.executable, "-m", "kdviz", "measure", str(folder), "--allow-code"]
    began, child = time.perf_counter(), subprocess.Popen(command, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    seconds, megabytes = time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6
    print(f"{maps:,} maps: {seconds:.0f} s, {megabytes:.0f} MB", flush=True)
    return seconds, megabytes


if __name__ == "__main__":
    with TemporaryDirectory() as place:
        few, many = (measure(Path(place, str(maps)), maps) for maps in (100, 1000))
    slower, larger = many[0] / few[0], many[1] / few[1]
    print(f"ten times the maps take {slower:.1f} times as long, and {larger:.2f} times the memory")
    sys.exit(slower > 11 or larger > 1.1)
