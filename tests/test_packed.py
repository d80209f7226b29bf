"""Datasets whose photos are no files of their own: CIFAR's, Parquet, and a factory's."""

import io
import json
import os
import pickle
import struct

import numpy as np
import pyarrow.parquet
import pytest
from making import FACTORY as NETWORK
from making import kdviz_command, save, tiny
from PIL import Image
from test_layouts import listed

from kdviz import KdvizError
from kdviz.data.dataset import ImagesSpec, list_photos, run_factory
from kdviz.data.layouts import snapshot
from kdviz.measure.measuring import Wanted
from kdviz.measure.on_demand import measure_study
from kdviz.measure.runner import ModelRunner

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 32, 32, 3), np.uint8)
LABELS, CLASSES = [2, 0, 1, 2, 0, 0], ("rock", "paper", "scissors")
ROWS = PIXELS.transpose(0, 3, 1, 2).reshape(6, -1)


def as_in_another_process():
    snapshot.allowed.clear()
    snapshot._running.clear()


def assert_is_the_dataset(listing):
    assert listing.classes == CLASSES
    assert [photo.label for photo in listing.photos] == [CLASSES[n] for n in LABELS]
    sent = pickle.loads(pickle.dumps(listing.photos))  # as to a worker
    assert np.array_equal([photo.whole() for photo in sent], PIXELS)


def write_cifar(folder, protocol=2, rows=ROWS):
    folder.mkdir(exist_ok=True)
    for name, values in {
        "batches.meta": {b"label_names": [name.encode() for name in CLASSES]},
        "data_batch_1": {"data": rows[:2], "labels": np.array(LABELS[:2])},
        "test_batch": {b"data": rows, b"labels": LABELS},
    }.items():
        (folder / name).write_bytes(pickle.dumps(values, protocol))


@pytest.mark.parametrize("protocol", [2, 5])
def test_cifars_test_batch_is_read_in_its_own_order_of_classes(tmp_path, protocol):
    write_cifar(tmp_path / "cifar-10-batches-py", protocol)
    assert_is_the_dataset(listed(tmp_path))
    assert len(listed(tmp_path, split="train").photos) == 2


def test_cifar_100s_binary_version_gives_the_fine_classes(tmp_path):
    save("\n".join(CLASSES), tmp_path / "fine_label_names.txt")
    np.column_stack([np.zeros(6), LABELS, ROWS]).astype(np.uint8).tofile(tmp_path / "test.bin")
    assert_is_the_dataset(listed(tmp_path))


def test_a_batch_runs_no_code_and_one_that_changes_is_noticed(tmp_path):
    class Making:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write_cifar(tmp_path)
    photo = listed(tmp_path).photos[0]
    write_cifar(tmp_path, 4, 255 - ROWS)
    with pytest.raises(KdvizError, match="changed while it was in use"):
        photo.whole()
    (tmp_path / "test_batch").write_bytes(pickle.dumps({"data": Making()}))
    with pytest.raises(KdvizError, match=r"test_batch .*asks to run \w+\.mkdir"):
        listed(tmp_path)
    assert not (tmp_path / "made").exists()


def write_parquet(path, rows, labels):
    files = [io.BytesIO() for _ in rows]
    for row, file in zip(rows, files, strict=True):
        Image.fromarray(PIXELS[row]).save(file, "PNG")
    cells = [{"bytes": file.getvalue(), "path": None} for file in files]
    features = {"img": {"_type": "Image"}, "label": {"names": CLASSES, "_type": "ClassLabel"}}
    stated = {"huggingface": json.dumps({"info": {"features": features}})}
    table = pyarrow.table({"img": cells, "label": labels}).replace_schema_metadata(stated)
    path.parent.mkdir(exist_ok=True)
    pyarrow.parquet.write_table(table, path, row_group_size=3)


def test_parquet_shards_of_the_split_that_has_classes_are_read(tmp_path):
    write_parquet(tmp_path / "data/validation-00000-of-00002.parquet", range(4), LABELS[:4])
    write_parquet(tmp_path / "data/validation-00001-of-00002.parquet", [4, 5], LABELS[4:])
    write_parquet(tmp_path / "data/test-00000-of-00001.parquet", [0], [-1])
    write_parquet(train := tmp_path / "data/train-00000-of-00001.parquet", [1], [0])
    assert_is_the_dataset(listed(tmp_path))
    assert len(list_photos(ImagesSpec(folder=str(train)), tmp_path).photos) == 1
    train.write_bytes(train.read_bytes()[:100])
    with pytest.raises(KdvizError, match=r"train-00000-of-00001\.parquet as Parquet"):
        listed(tmp_path)


SPEC = ImagesSpec(folder="../photos.py:Held")
FACTORY = f"""
import io, pathlib, numpy, torch
from PIL import Image
here = pathlib.Path(__file__).parent
class Held:
    classes = {CLASSES}
    def __init__(self): self.pixels = numpy.load(here / "pixels.npy")
    def __len__(self): return len(self.pixels)
    def __getitem__(self, n):
        x, y = self.pixels[n], {LABELS}[n]
        return ITEM
"""


def taken(folder, item="x, y", source=FACTORY, pixels=PIXELS):
    np.save(folder / "pixels.npy", pixels)
    save(source.replace("ITEM", item), folder / "photos.py")
    run_factory(SPEC, folder / "study", allowed=True)
    return list_photos(SPEC, folder / "study")


@pytest.mark.parametrize(
    "item",
    [
        "Image.fromarray(x), y",
        "x, numpy.array([y])",
        "torch.tensor(x).permute(2, 0, 1) / 255, torch.tensor(y), n",
        "{'image': x.astype(float), 'label': y}",
    ],
)
def test_a_factorys_pictures_may_be_images_arrays_or_tensors(tmp_path, item):
    assert_is_the_dataset(taken(tmp_path, item))


@pytest.mark.parametrize(
    ("item", "said"),
    [
        ("(torch.tensor(x) / 255 - 0.5) / 0.25, y", "normalised"),
        ("numpy.roll(x, numpy.random.randint(32), 1), y", "random transforms"),
        ("x, [0, 1]", "one whole number"),
        ("x, 3", "has 3 classes"),
        ("x.ravel(), y", r"shape \(3072,\)"),
        ("1 / 0", r"item 0 of .*photos\.py:Held failed: ZeroDivisionError"),
    ],
)
def test_what_a_dataset_cannot_give_is_refused(tmp_path, item, said):
    with pytest.raises(KdvizError, match=said):
        taken(tmp_path, item)


def test_a_factory_runs_only_when_allowed_and_a_changed_one_is_not_listed(tmp_path):
    taken(tmp_path, source=FACTORY + "(here / 'ran').touch()")
    (tmp_path / "ran").unlink()
    with pytest.raises(KdvizError, match="--allow-code"):
        run_factory(SPEC, tmp_path / "study", allowed=False)
    os.utime(tmp_path / "pixels.npy", (0, 0))  # as a fresh checkout has another time
    assert_is_the_dataset(list_photos(SPEC, tmp_path / "study"))
    np.save(tmp_path / "pixels.npy", 255 - PIXELS)
    with pytest.raises(KdvizError, match=r"changed, in pixels\.npy"):
        list_photos(SPEC, tmp_path / "study")
    assert not (tmp_path / "ran").exists()
    assert np.array_equal(taken(tmp_path, pixels=255 - PIXELS).photos[0].whole(), 255 - PIXELS[0])


@pytest.mark.parametrize(
    "more", ["", "Whole = Held\ndef Held(): return ((x, Whole.classes[y]) for x, y in Whole())"]
)
def test_past_its_room_a_study_keeps_previews_and_reads_the_dataset_to_measure(
    tmp_path, monkeypatch, more
):
    monkeypatch.setattr(snapshot, "EXACT_BYTES", 0)
    monkeypatch.setattr(snapshot, "ALWAYS_EXACT", 1)
    allowed = taken(tmp_path, source=FACTORY + more).photos
    as_in_another_process()
    shown = list_photos(SPEC, tmp_path / "study").photos
    (sampled,) = list_photos(SPEC.changed(limit=1), tmp_path / "study").photos
    assert sampled.packed.is_exact and not all(photo.packed.is_exact for photo in shown)
    for photo, pixels in zip(shown, PIXELS, strict=True):
        assert np.array_equal(photo.whole(), pixels) == photo.packed.is_exact
    assert not snapshot._running
    assert np.array_equal([photo.whole() for photo in allowed[::-1]], PIXELS[::-1])


@pytest.mark.parametrize("place", ["raw", "tissue.npz"])
def test_another_packing_is_refused_with_a_factory_that_reads_it(tmp_path, place):
    grey, labels = PIXELS[:, :28, :28, 0], np.array(LABELS, np.uint8)
    np.savez(tmp_path / "tissue.npz", test_images=grey, test_labels=labels[:, None])
    (tmp_path / "raw").mkdir()
    header = struct.pack(">4I", 2051, 6, 28, 28)
    (tmp_path / "raw/t10k-images-idx3-ubyte").write_bytes(header + grey.tobytes())
    (tmp_path / "raw/t10k-labels-idx1-ubyte").write_bytes(header[:8] + labels.tobytes())
    with pytest.raises(KdvizError, match=r"--images photos\.py:held_out") as refusal:
        list_photos(ImagesSpec(folder=place), tmp_path)
    listing = taken(tmp_path, source=str(refusal.value).partition("\n\n")[2] + "\nHeld = held_out")
    assert [photo.label for photo in listing.photos] == list(map(str, LABELS))
    assert np.array_equal([photo.whole().convert("L") for photo in listing.photos], grey)


def test_a_study_of_a_factorys_photos_needs_its_code_for_measuring_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(FACTORY.replace("ITEM", "x, y") + NETWORK, tmp_path / "code.py")
    np.save("pixels.npy", PIXELS)
    for name in "ts":
        save(tiny().state_dict(), tmp_path / f"{name}.pt")
    flags = "--teacher t.pt --student s.pt --model code.py:make --size 32 --mean 0,0,0 --std 1,1,1"
    made = kdviz_command("init", "study", "--images", "code.py:Held", "--limit", 1, *flags.split())
    assert made.code == 0, made.err
    assert "--allow-code" in kdviz_command("measure", "study").err

    def photos_judged():
        assert kdviz_command("measure", "study", "--no-maps", "--allow-code").code == 0
        as_in_another_process()
        return json.loads(kdviz_command("report", "study", "--json").out)["likeness"][0]["photos"]

    assert photos_judged() == 6
    np.save("pixels.npy", 255 - PIXELS[:4])
    refused = kdviz_command("gate", "study", "--candidate", "student", "--reference", "teacher")
    assert refused.code == 1 and "pixels.npy" in refused.err
    assert photos_judged() == 4


def test_the_apps_job_process_may_run_the_dataset_that_the_server_may(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "EXACT_BYTES", 0)
    monkeypatch.setattr(snapshot, "ALWAYS_EXACT", 1)
    taken(tmp_path)
    (tmp_path / "study" / "study.toml").write_text(
        f'format = 2\n[images]\nfolder = "{SPEC.folder}"'
    )
    sent = pickle.dumps(measure_study(tmp_path / "study", Wanted()))
    as_in_another_process()
    assert not all(p.packed.is_exact for p in list_photos(SPEC, tmp_path / "study").photos)
    pickle.loads(sent)(ModelRunner("cpu"), lambda _: None)
    assert all(p.packed.is_exact for p in list_photos(SPEC, tmp_path / "study").photos)
