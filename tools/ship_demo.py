"""Put a trained and measured study into `assets/`, without the checkpoints that do not ship.

    python tools/ship_demo.py STUDY demo|shortcut

The results ship whole. To stay under 35 MB, the main demo ships the checkpoints of its first seed,
and the shortcut each network's last. The stem of the main demo's learners ships too.
"""

import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from kdviz.files.paths import DEMOS, MANIFEST, STEMS
from kdviz.networks.architectures import pretrained_stem
from kdviz.networks.names import STEM
from kdviz.study.store import RESULTS
from kdviz.study.study import Study
from kdviz.training.checkpointing import save_weights


def ship(study: Study, target: Path) -> None:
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
    (target / RESULTS).unlink(missing_ok=True)
    with closing(sqlite3.connect(study.folder / RESULTS)) as database:
        database.execute("PRAGMA page_size = 16384")  # which holds 1 kB maps with less waste
        database.execute("VACUUM INTO ?", (str(target / RESULTS),))


if __name__ == "__main__":
    ship(Study(Path(sys.argv[1])), DEMOS[sys.argv[2]])
