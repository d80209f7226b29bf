"""Put a trained and measured study into `assets/`, without what does not ship.

    python tools/ship_demo.py STUDY demo|shortcut

To stay under 45 MB, the main demo ships the checkpoints of its first seed, and the shortcut each
network's last. The stem of the main demo's learners ships too. Maps are rounded to float16, by at
most 0.002 nats, and the results are packed. Features stay for all photos at each last checkpoint's
measured layer. The others stay for a sample, and for the photos that ship.

Parts are found anew from the photos that ship, so that each can be pictured. Each part that the
shipped demo has too takes its name from there.
"""

import lzma
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from kdviz.data.photos import Photo
from kdviz.entropy.result import ignore_progress
from kdviz.errors import KdvizError
from kdviz.files.paths import DEMO, DEMOS, MANIFEST, STEMS
from kdviz.measure.planning import finding_parts, pending_parts
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import PartsTask
from kdviz.networks.architectures import pretrained_stem
from kdviz.networks.names import STEM
from kdviz.study.outputs import PICTURED_PHOTOS, pictured_layers
from kdviz.study.results import ResultBatch, output_source
from kdviz.study.store import PACKED, RESULTS
from kdviz.study.study import Study
from kdviz.training.checkpointing import save_weights

EARLIER, FURTHER = 64, 24  # photos with features of earlier epochs, and of further layers


def ships(photo: Photo) -> bool:
    return (DEMO / "photos" / photo.path.name).exists()


def find_parts(study: Study, shipped: Study) -> None:
    runner = ModelRunner("cpu")

    def run(task: PartsTask) -> None:
        if (batch := runner.run(task, ignore_progress)).problems:
            raise KdvizError(batch.problems[0].sentence)
        study.results.put(batch)

    if study.results.centres() is None:
        photos = [*filter(ships, finding_parts(study).photos)]
        run(replace(finding_parts(shipped), photos=photos))
    for task in pending_parts(study):
        run(task)


def thin_features(study: Study, database: sqlite3.Connection) -> None:
    every = study.scope().all_photos.shuffled
    if all(map(ships, every)):
        return
    batch = ResultBatch()
    earlier = [p for at, p in enumerate(every) if at < EARLIER or ships(p)]
    pictured = [p for at, p in enumerate(every[:PICTURED_PHOTOS]) if at < FURTHER or ships(p)]
    for network in study.networks.values():
        (own,), last = network.spec.layers, network.measured[-1]
        further = set(pictured_layers(network, study.results.layers(network))) - {own}
        places = [(checkpoint, own, earlier) for checkpoint in network.measured[:-1]]
        for checkpoint, layer, photos in [*places, *((last, x, pictured) for x in sorted(further))]:
            source = output_source(network, checkpoint, layer)
            database.execute("DELETE FROM vectors WHERE source = ?", (source,))
            stored = study.results.features(network, checkpoint, layer, photos)
            rows = np.flatnonzero(stored.known)
            batch.add_vectors(source, [photos[row].whole_key for row in rows], stored.take(rows))
    database.executemany("REPLACE INTO vectors VALUES (?, ?, ?, ?, ?, ?)", batch.rows["vectors"])


def pack(study: Study, target: Path) -> None:
    def rounded(blob: bytes) -> bytes:
        return np.frombuffer(blob, "<f4").astype("<f2").astype("<f4").tobytes()

    with (
        closing(sqlite3.connect(study.folder / RESULTS)) as stored,
        closing(sqlite3.connect(":memory:")) as database,
    ):
        stored.backup(database)
        thin_features(study, database)
        database.create_function("rounded", 1, rounded)
        database.execute("UPDATE maps SET entropy = rounded(entropy)")
        database.execute("DELETE FROM files WHERE path NOT GLOB 'weights/*'")
        database.commit()
        database.execute("VACUUM")
        (target / PACKED).write_bytes(lzma.compress(database.serialize(), preset=7))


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
    pack(study, target)


if __name__ == "__main__":
    ship(Study(Path(sys.argv[1])), DEMOS[sys.argv[2]])
