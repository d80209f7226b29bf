"""What a study has stored, as typed values. This is the only code that knows how it is laid out.

Each result is a fact about one checkpoint on one photo, and is found by what it was made from.
`docs/study-format.md` describes the tables.
"""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, field
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from kdviz.controls.scores import PhotoScores
from kdviz.data.photos import Photo
from kdviz.data.regions import Mask
from kdviz.dynamics import Movement
from kdviz.entropy.result import EntropyMap
from kdviz.errors import Problem
from kdviz.files.digests import key
from kdviz.grid import GRID, Cells, Floats, Singles
from kdviz.networks.prediction import Prediction
from kdviz.parts import NO_PART, Centres, PhotoParts
from kdviz.study.networks import Checkpoint, Network
from kdviz.study.store import Row, Store

NO_MAP = np.full((GRID, GRID), np.nan, "<f4").tobytes()
NOT_MEASURED, NOT_FINITE = -1, -2  # in place of the index of an output
CACHES = ("cells", "photos")  # kinds of record that only repeat what the study's files say


@dataclass(frozen=True)
class FileRecord:
    """A file as last seen. `modified` is in nanoseconds and `digest` is of its bytes."""

    size: int
    modified: int
    digest: str


@dataclass(frozen=True)
class Signature:
    """How a factory's network behaved when it was last checked.

    version: empty at first, and new each time that the network is found to have changed.
    imports: the digests of the neighbours that the factory imports, by their paths in the study.
    outputs: what it put out for one fixed picture, by the key of the checkpoint and input.
    """

    version: str
    imports: dict[str, str]
    outputs: dict[str, list[float]]


@dataclass(frozen=True)
class Cost:
    """What one checkpoint costs. A count is None where an exported network does not tell it.

    flops, seconds: for one picture. Seconds compare only within one `timing` and `device`.
    """

    parameters: int | None
    bytes: int | None
    flops: int | None
    seconds: float
    device: str
    timing: str


@dataclass(frozen=True)
class PartName:
    text: str
    is_model_labelled: bool


@dataclass(frozen=True, eq=False)
class StoredMaps:
    """Maps as photos × sources (× 16 × 16), NaN where missing.

    flagged: true where a map never reached its target. version: of its solver, or 0.
    """

    entropy: Singles
    error: Floats
    flagged: Cells
    version: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class StoredPredictions:
    """For each photo, the likeliest of `outputs` outputs, or `NOT_MEASURED` or `NOT_FINITE`."""

    output: NDArray[np.int64]
    probability: Floats
    outputs: int


@dataclass(frozen=True, eq=False)
class Vectors:
    """A vector for each photo that is `known`, held in float16 until it is taken."""

    known: Cells
    _rows: NDArray[np.intp]
    _halves: NDArray[np.float16]
    _scales: Singles

    @property
    def width(self) -> int:
        return int(self._halves.shape[1])

    def take(self, photos: NDArray[np.intp]) -> Singles:
        """The vectors of these known photos, by their places, as photos × width."""
        rows = self._rows[photos]
        return np.asarray(self._halves[rows] * self._scales[rows, None], dtype=np.float32)


@dataclass
class ResultBatch:
    """Results that are stored together, and the problems that were met on the way.

    failed: the checkpoint cannot be used, so its other tasks are dropped.
    changes_networks: the study must be opened again, to see its networks as they are.
    """

    rows: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    problems: list[Problem] = field(default_factory=list)
    failed: bool = False
    changes_networks: bool = False

    @property
    def maps(self) -> int:
        return len(self.rows["maps"])

    def fail(self, problem: Problem) -> None:
        self.problems.append(problem)
        self.failed = True

    def add_map(self, map_key: str, image: str, one: EntropyMap, device: str) -> None:
        """One seed gives other noise on another kind of `device`, so that is noted too."""
        entropy = one.entropy.astype("<f4").tobytes()
        values = one.error, one.reached, one.passes, one.method, one.solver
        self.rows["maps"].append((map_key, image, entropy, *values))
        if len(self.rows["maps"]) < 2 or self.rows["maps"][-2][0] != map_key:
            self._add("noise drawn on", f"{map_key} {device}", True)

    def add_grain(self, grain: float) -> None:
        self._add("grain", f"{grain!r}", True)

    def add_predictions(
        self, network: Network, checkpoint: Checkpoint, images: Sequence[str], logs: Singles
    ) -> None:
        """`logs` are log-probabilities, images × classes. A NaN gives a probability of 0."""
        source, classes = network.input_key(checkpoint), logs.shape[1]
        best = np.nan_to_num(np.exp(logs.max(axis=1, initial=-np.inf).astype(float)))
        outputs = logs.argmax(axis=1).tolist() if classes else [0] * len(logs)
        rows = zip(images, outputs, best.tolist(), strict=True)
        self.rows["predictions"] += [(source, *row, classes) for row in rows]

    def add_vectors(self, source: str, images: Sequence[str], vectors: Singles) -> None:
        """Add vectors in float16, scaled by a power of two so that they fit its range."""
        largest = float(np.abs(vectors).max(where=np.isfinite(vectors), initial=0))
        scale = 2.0 ** (np.frexp(largest)[1] - 14)
        halves = (vectors / scale).astype("<f2").tobytes()
        row = source, key(*images), " ".join(images), scale, vectors.shape[1], halves
        self.rows["vectors"].append(row)

    def add_layers(self, network: Network, shapes: Mapping[str, Sequence[int]]) -> None:
        self._add("layers", key(network.architecture, network.spec.size), shapes)

    def add_own_classes(
        self, network: Network, checkpoint: Checkpoint, names: Sequence[str] | None
    ) -> None:
        self._add("own classes", key(network.architecture, checkpoint.weights), names)

    def add_independent(self, network: Network) -> None:
        self._add("multi-label", network.architecture, True)

    def add_cost(self, network: Network, checkpoint: Checkpoint, cost: Cost) -> None:
        self._add("cost", network.input_key(checkpoint), asdict(cost))

    def add_diverged(self, checkpoint: Checkpoint) -> None:
        self._add("unusable", checkpoint.weights, True)
        self.changes_networks = True

    def add_unreadable(self, photo: Photo, reason: str) -> None:
        self._add("unreadable photo", photo.whole_key, reason)

    def add_signature(self, factory_key: str, signature: Signature) -> None:
        self._add("factory", factory_key, asdict(signature))
        self.changes_networks = True

    def add_movement(self, before: str, after: str, movement: Movement) -> None:
        """`before` and `after` identify two checkpoints' weights."""
        self._add("movement", f"{before} {after}", asdict(movement))

    def add_parameters(self, network: Network, layer: str, names: Sequence[str]) -> None:
        self._add("w", key(network.architecture, layer), names)

    def add_controls(self, map_key: str, image: str, version: int, scores: PhotoScores) -> None:
        self._add(f"controls {map_key}", image, {"solver": version, **scores.record()})

    def add_model_label(self, photo: Photo, mask: Mask) -> None:
        Image.fromarray(mask).save(file := io.BytesIO(), "png")
        text = base64.b64encode(file.getvalue()).decode()
        self._add("model-labelled foreground", photo.whole_key, text)

    def add_centres(self, centres: Centres) -> None:
        """Replace the study's parts. What was stored under other centres no longer shows."""
        self._add("centres", "parts", _centres_text(centres))

    def add_parts(self, centres: Centres, photo: Photo, parts: PhotoParts) -> None:
        both = np.stack([parts.numbers, (127 * parts.closeness).round()]).astype(np.int8)
        self._add(f"parts {centres_key(centres)}", photo.key, base64.b64encode(both.data).decode())

    def add_part_name(self, centres: Centres, part: int, name: PartName) -> None:
        self._add(f"part names {centres_key(centres)}", str(part), asdict(name))

    def add_cells(self, photo: Photo, origin: str, cells: Cells | None) -> None:
        bits = None if cells is None else np.packbits(cells).tobytes().hex()
        self._add("cells", photo.key, [origin, bits])

    def add_backgrounds(self, names: Mapping[str, str]) -> None:
        self._add("backgrounds", "", names)

    def add_photos(self, place: str, rows: Sequence[Sequence[object]]) -> None:
        self._add("photos", place, rows)

    def _add(self, kind: str, name: str, value: object) -> None:
        self.rows["records"].append((kind, name, json.dumps(value)))


def output_source(network: Network, checkpoint: Checkpoint, layer: str | None = None) -> str:
    """The key of a layer's feature or, with no layer, of the log-probabilities."""
    return key(
        network.input_key(checkpoint), layer, network.spec.relu and layer in network.spec.layers
    )


def centres_key(centres: Centres) -> str:
    return key(_centres_text(centres))


def _centres_text(centres: Centres) -> list[str]:
    arrays = centres.trend, centres.directions
    return [base64.b64encode(array.astype("<f4").tobytes()).decode() for array in arrays]


class Results:
    def __init__(self, store: Store) -> None:
        self._store = store

    def put(self, batch: ResultBatch) -> None:
        """Store all of a batch or, after a crash, none."""
        self._store.put(batch.rows)

    def revision(self) -> list[Any]:
        """A value that changes with every result that is stored. Vectors come with predictions."""
        newest = (f"(SELECT max(rowid) FROM {table})" for table in ("maps", "predictions"))
        records = (
            f"(SELECT rowid FROM records WHERE kind NOT IN {CACHES} ORDER BY rowid DESC LIMIT 1)"
        )
        return self._store.read(f"SELECT {', '.join(newest)}, {records}")

    # Maps

    def map(self, map_key: str, photo: Photo) -> EntropyMap | None:
        query = "SELECT * FROM maps WHERE source = ? AND image = ?"
        for _, _, blob, error, reached, *rest in self._store.read(query, map_key, photo.key)[-1:]:
            return EntropyMap(_entropies(blob)[0].astype(np.float64), error, bool(reached), *rest)
        return None

    def maps(self, map_keys: Sequence[str], photos: Sequence[Photo]) -> StoredMaps:
        entropy = np.empty((len(photos), len(map_keys), GRID, GRID), np.float32)
        facts, images = np.empty((len(photos), len(map_keys), 3)), [photo.key for photo in photos]
        for column, map_key in enumerate(map_keys):
            stored = self._by_image("entropy, error, reached, solver FROM maps", map_key, images)
            rows = [stored.get(image, (NO_MAP, np.nan, True, 0)) for image in images]
            entropy[:, column] = _entropies(b"".join(row[0] for row in rows))
            facts[:, column] = np.array([row[1:] for row in rows], dtype=float).reshape(-1, 3)
        return StoredMaps(entropy, facts[..., 0], facts[..., 1] == 0, facts[..., 2].astype(int))

    def versions(self, map_key: str) -> dict[str, int]:
        """The solver's version of each map under this key, by the photo's key."""
        return dict(self._store.read("SELECT image, solver FROM maps WHERE source = ?", map_key))

    def having_maps(self, map_keys: Sequence[str]) -> set[str]:
        return self._having("maps", map_keys)

    def grains(self) -> list[float]:
        """The grains that the study has been measured with. A map's key does not tell."""
        return sorted(map(float, self._records("grain")))

    def noise_devices(self, map_keys: Iterable[str]) -> set[str]:
        """The kinds of device on which these maps drew their noise. Empty if there is only one."""
        drawn = [entry.split() for entry in self._records("noise drawn on")]
        wanted = set(map_keys) if len({device for _, device in drawn}) > 1 else set()
        return {device for map_key, device in drawn if map_key in wanted}

    def controls(self, map_key: str) -> dict[str, PhotoScores]:
        """The scored maps by the photo's key, without those of a map that was since renewed."""
        versions = self.versions(map_key)
        return {
            image: PhotoScores.read(record)
            for image, record in self._records(f"controls {map_key}").items()
            if record["solver"] == versions.get(image)
        }

    # Outputs

    def predictions(
        self, network: Network, checkpoint: Checkpoint, photos: Sequence[Photo]
    ) -> StoredPredictions:
        images, source = [photo.whole_key for photo in photos], network.input_key(checkpoint)
        stored = self._by_image("output, probability, outputs FROM predictions", source, images)
        rows = [stored.get(image, (NOT_MEASURED, np.nan, 0)) for image in images]
        output, probability, outputs = np.array(rows, dtype=float).reshape(-1, 3).T
        is_nan = (probability == 0) & (outputs > 0)
        return StoredPredictions(
            np.where(is_nan, NOT_FINITE, output).astype(int),
            np.where(is_nan, np.nan, probability),
            int(outputs.max(initial=0)),
        )

    def prediction(
        self, network: Network, checkpoint: Checkpoint, photo: Photo
    ) -> Prediction | None:
        """One photo's prediction, or None where it is not measured or not finite."""
        one = self.predictions(network, checkpoint, [photo])
        output, probability = int(one.output[0]), float(one.probability[0])
        return Prediction(output, probability, one.outputs) if output >= 0 else None

    def predicted(self, network: Network, checkpoint: Checkpoint) -> set[str]:
        """The whole keys of the photos that have a prediction."""
        query = "SELECT image FROM predictions WHERE source = ?"
        return {image for (image,) in self._store.read(query, network.input_key(checkpoint))}

    def having_predictions(
        self, network: Network, checkpoints: Sequence[Checkpoint]
    ) -> list[Checkpoint]:
        sources = [network.input_key(checkpoint) for checkpoint in checkpoints]
        stored = self._having("predictions", sources)
        return list(compress(checkpoints, (source in stored for source in sources)))

    def log_probabilities(
        self, network: Network, checkpoint: Checkpoint, photos: Sequence[Photo]
    ) -> Vectors:
        return self._vectors(output_source(network, checkpoint), photos)

    def features(
        self, network: Network, checkpoint: Checkpoint, layer: str, photos: Sequence[Photo]
    ) -> Vectors:
        return self._vectors(output_source(network, checkpoint, layer), photos)

    def with_vectors(self, source: str) -> set[str]:
        """The whole keys of the photos that have a vector under an `output_source`."""
        rows = self._store.read("SELECT images FROM vectors WHERE source = ?", source, since=2)
        return {image for (images,) in rows for image in images.split()}

    def is_multi_label(self, network: Network) -> bool:
        return bool(self._record("multi-label", network.architecture))

    def unreadable(self) -> dict[str, str]:
        """By a photo's whole key, why it could not be decoded."""
        return self._records("unreadable photo")

    def compared_blocks(self, comparison: str) -> list[dict[str, Any]]:
        """What format 1 stored of a network against its teacher, oldest first."""
        return list(self._records(f"outputs {comparison}").values())

    def cover_all_photos(self) -> bool:
        """Whether a measurement has ever listed the photos beyond the sample."""
        query = "SELECT 1 FROM records WHERE kind = 'photos' OR kind GLOB 'outputs *' LIMIT 1"
        return bool(self._store.read(query))

    # Networks

    def layers(self, network: Network) -> dict[str, list[int]]:
        """Every layer's output shape. It is empty until the network has been loaded."""
        return dict(self._record("layers", key(network.architecture, network.spec.size)) or {})

    def own_classes(self, network: Network) -> list[str] | None:
        """The names that the last checkpoint's files, or its library, give to its outputs."""
        name = key(network.architecture, network.measured[-1].weights)
        names: list[str] | None = self._record("own classes", name)
        return names

    def assumed_classes(self, network: Network, outputs: int) -> list[str] | None:
        """The names that format 1 gave to so many outputs: a config's, or else ImageNet's."""
        names: list[str] | None = self._record("classes", key(network.architecture, outputs))
        return names

    def cost(self, network: Network, checkpoint: Checkpoint) -> Cost | None:
        values = self._record("cost", network.input_key(checkpoint))
        return Cost(**values) if values else None

    def diverged(self) -> set[str]:
        """The weights that were found not to be finite."""
        return set(self._records("unusable"))

    def signature(self, factory_key: str) -> Signature | None:
        values = self._record("factory", factory_key)
        return Signature(**values) if values else None

    def movement(self, before: str, after: str) -> Movement | None:
        values = self._record("movement", f"{before} {after}")
        return Movement(**values) if values else None

    def having_movements(self, steps: Iterable[tuple[str, str]]) -> set[tuple[str, str]]:
        """Those of these pairs of weights between which the movement is stored."""
        named = {f"{before} {after}": (before, after) for before, after in steps}
        stored = "SELECT 1 FROM records WHERE kind = 'movement' AND records.key = step.value"
        query = f"SELECT value FROM json_each(?) AS step WHERE EXISTS ({stored})"
        return {named[name] for (name,) in self._store.read(query, json.dumps(list(named)))}

    def parameters(self, network: Network, layer: str) -> list[str] | None:
        """The names of the parameters that the layer depends on: the w of weight distance."""
        names: list[str] | None = self._record("w", key(network.architecture, layer))
        return names

    def noted_accuracies(self, network: Network) -> dict[Checkpoint, float]:
        """The held-out accuracies that the trainer or the Recorder noted."""
        noted = self._records("accuracy")
        return {c: noted[c.weights] for c in network.series if c.weights in noted}

    def note_accuracy(self, weights: str, accuracy: float | None) -> None:
        if accuracy is not None:
            self._store.put({"records": [("accuracy", weights, json.dumps(accuracy))]})

    # Parts

    def centres(self) -> Centres | None:
        """What defines the study's parts, or None until they are found."""
        if not (texts := self._record("centres", "parts")):
            return None
        trend, directions = (np.frombuffer(base64.b64decode(text), "<f4") for text in texts)
        return Centres(trend.reshape(3, -1), directions.reshape(-1, len(trend) // 3))

    def having_parts(self, centres: Centres) -> set[str]:
        """The keys of the photos that have been given these parts."""
        query, kind = "SELECT key FROM records WHERE kind = ?", f"parts {centres_key(centres)}"
        return {image for (image,) in self._store.read(query, kind)}

    def parts(self, centres: Centres, photos: Sequence[Photo]) -> PhotoParts:
        """Photos × 16 × 16, with `NO_PART` throughout a photo that has not been given them."""
        stored = self._records(f"parts {centres_key(centres)}") if photos else {}
        both = np.full((len(photos), 2, GRID, GRID), NO_PART, np.int8)
        for row, photo in zip(both, photos, strict=True):
            if text := stored.get(photo.key):
                row[:] = np.frombuffer(base64.b64decode(text), np.int8).reshape(row.shape)
        return PhotoParts(both[:, 0], (both[:, 1] / 127).astype(np.float32))

    def part_names(self, centres: Centres) -> dict[int, PartName]:
        stored = self._records(f"part names {centres_key(centres)}")
        return {int(part): PartName(**name) for part, name in stored.items() if name["text"]}

    # Photos and files

    def model_labelled(self) -> set[str]:
        """The whole keys of the photos that have a model-labelled foreground."""
        query = "SELECT key FROM records WHERE kind = 'model-labelled foreground'"
        return {image for (image,) in self._store.read(query)}

    def model_label(self, photo: Photo) -> Mask | None:
        """The mask of the whole photo, squeezed to a square."""
        if not (text := self._record("model-labelled foreground", photo.whole_key)):
            return None
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(text)), formats=["png"]))

    def cells(self) -> dict[str, tuple[str, Cells | None]]:
        """By a photo's key, where its foreground last came from, and the cells that it covers."""

        def unpacked(bits: str) -> Cells:
            return np.unpackbits(np.frombuffer(bytes.fromhex(bits), np.uint8)).reshape(GRID, -1) > 0

        return {
            image: (record[0], record[1] and unpacked(record[1]))
            for image, record in self._records("cells").items()
            if isinstance(record, list)  # format 1 kept them under other keys
        }

    def backgrounds(self) -> dict[str, str]:
        """By a photo's name, the name of the photo whose background it has been set on."""
        return dict(self._record("backgrounds", "") or {})

    def photos(self, place: str) -> list[list[Any]]:
        """The photos of one folder, as they were last listed."""
        return list(self._record("photos", place) or ())

    def files(self) -> dict[str, FileRecord]:
        return {path: FileRecord(*rest) for path, *rest in self._store.read("SELECT * FROM files")}

    def put_files(self, files: Mapping[str, FileRecord]) -> None:
        self._store.put({"files": [(path, *astuple(file)) for path, file in files.items()]})

    def forget_files(self, paths: Iterable[str]) -> None:
        self._store.write({"DELETE FROM files WHERE path = ?": [(path,) for path in paths]})

    def _vectors(self, source: str, photos: Sequence[Photo]) -> Vectors:
        """Read these photos' vectors, from only the chunks that hold any of them."""
        wanted, where = {photo.whole_key for photo in photos}, "FROM vectors WHERE source = ?"
        listed = self._store.read(f"SELECT chunk, images {where}", source, since=2)
        names = json.dumps([name for name, own in listed if not wanted.isdisjoint(own.split())])
        among = "AND chunk IN (SELECT value FROM json_each(?)) ORDER BY rowid"
        query = f"SELECT images, scale, width, halves {where} {among}"
        chunks = self._store.read(query, source, names, since=2)
        images = [chunk[0].split() for chunk in chunks]
        place = {image: row for row, image in enumerate(i for some in images for i in some)}
        rows = np.array([place.get(photo.whole_key, -1) for photo in photos], dtype=np.intp)
        scales = np.repeat([chunk[1] for chunk in chunks], list(map(len, images))).astype("f4")
        halves = np.frombuffer(b"".join(chunk[3] for chunk in chunks), "<f2")
        return Vectors(
            rows >= 0, rows, halves.reshape(len(scales), chunks[0][2] if chunks else 0), scales
        )

    def _by_image(self, columns: str, source: str, images: Sequence[str]) -> dict[str, Any]:
        """A source's rows by image. For one image alone, only its row is read."""
        query = f"SELECT image, {columns} WHERE source = ?"
        asked = (f"{query} AND image = ?", source, *images) if len(images) == 1 else (query, source)
        return {row[0]: row[1:] for row in self._store.read(*asked)}

    def _having(self, table: str, sources: Sequence[str]) -> set[str]:
        if not sources:
            return set()
        stored = f"SELECT 1 FROM {table} WHERE source = value"
        query = f"SELECT value FROM json_each(?) WHERE EXISTS ({stored})"
        return {source for (source,) in self._store.read(query, json.dumps(list(sources)))}

    def _record(self, kind: str, name: str) -> Any:
        rows = self._store.read("SELECT json FROM records WHERE kind = ? AND key = ?", kind, name)
        return json.loads(rows[-1][0]) if rows else None

    def _records(self, kind: str) -> dict[str, Any]:
        rows = self._store.read("SELECT key, json FROM records WHERE kind = ? ORDER BY rowid", kind)
        return {name: json.loads(text) for name, text in rows}


def is_sound(table: str, row: tuple[Any, ...]) -> bool:
    """Whether a row that was read from a damaged file can be kept."""
    try:
        if table == "records":
            json.loads(row[2])
        if table == "vectors":
            return bool(len(row[5]) == 2 * row[4] * len(row[2].split()))
        return None not in row[:2] and (table != "maps" or len(row[2]) == len(NO_MAP))
    except (ValueError, TypeError, AttributeError):
        return False


def _entropies(blob: bytes) -> Singles:
    return np.frombuffer(blob, "<f4").reshape(-1, GRID, GRID)
