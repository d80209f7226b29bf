"""Put a trained and measured study into `assets/`, without the checkpoints that do not ship.

    python tools/ship_demo.py STUDY demo|shortcut

The results ship whole. To stay under 45 MB, the main demo ships the checkpoints of its first seed,
and the shortcut each network's last. The stem of the main demo's learners ships too. Parts are
found if the study has none, and each that the shipped demo has too takes its name from there.
"""

import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from kdviz.entropy.result import ignore_progress
from kdviz.errors import KdvizError
from kdviz.files.paths import DEMOS, MANIFEST, STEMS
from kdviz.measure.planning import finding_parts, pending_parts
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import PartsTask
from kdviz.networks.architectures import pretrained_stem
from kdviz.networks.names import STEM
from kdviz.study.store import RESULTS
from kdviz.study.study import Study
from kdviz.training.checkpointing import save_weights


def find_parts(study: Study, shipped: Study) -> None:
    runner = ModelRunner("cpu")

    def run(task: PartsTask) -> None:
        if (batch := runner.run(task, ignore_progress)).problems:
            raise KdvizError(batch.problems[0].sentence)
        study.results.put(batch)

    if study.results.centres() is None:
        run(replace(finding_parts(study), named=finding_parts(shipped).named))
    for task in pending_parts(study):
        run(task)


def compact(study: Study, target: Path) -> None:
    (target / RESULTS).unlink(missing_ok=True)
    with closing(sqlite3.connect(study.folder / RESULTS)) as database:
        database.execute("PRAGMA page_size = 16384")  # which holds 1 kB maps with less waste
        database.execute("VACUUM INTO ?", (str(target / RESULTS),))


def ship(study: Study, target: Path) -> None:
    find_parts(study, Study(target))
    shutil.rmtree(target / "weights", ignore_errors=True)
    for network in study.networks.values():
        if network.spec.training_seed:
            continue
        for checkpoint in network.series[-1:] if study.scope().planted else network.series:
            assert checkpoint.path
            copy = target / checkpoint.path.relative_to(study.folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(checkpoint.path, copy)
        if network.model.name.startswith(STEM):
            _, backbone, last = network.model.name.split("/")
            stem = pretrained_stem(backbone, last).state_dict()
            save_weights(stem, STEMS / f"{backbone}-{last}.safetensors", half=True)
    shutil.copyfile(study.folder / MANIFEST, target / MANIFEST)
    compact(study, target)


if __name__ == "__main__":
    ship(Study(Path(sys.argv[1])), DEMOS[sys.argv[2]])
