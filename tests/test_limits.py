"""What users bring works. Past a limit the refusal is quick, and hostile files do no harm."""

import json
import os
import struct
import subprocess
import sys
import zipfile
import zlib

import pytest
import torch
from making import edit, kdviz_command, left_half, measured, picture, save
from PIL import Image

import kdviz
from kdviz import KdvizError
from kdviz.files import limits
from kdviz.study.store import JOURNAL_MAGIC
from kdviz.study.study import Study

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs caps, links and sparse files")

# Runs commands with 400 MB and 10 seconds of processor time to spare, once PyTorch is loaded.
CAPPED = """
import json, resource, sys, time
import kdviz.measure.runner, kdviz.networks.inspection, kdviz.exports.formats
from making import kdviz_command
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 400 * 10**6,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10,) * 2)
print(json.dumps([vars(kdviz_command(*line.split())) for line in sys.argv[1:]]))
"""
LAUGHS = "<!DOCTYPE a [<!ENTITY e0 'ha'>{}]><annotation>&e9;</annotation>".format(
    "".join(f"<!ENTITY e{n + 1} '{f'&e{n};' * 10}'>" for n in range(9))
)


def sparse(path, megabytes):
    os.truncate(save("", path), megabytes * limits.MB + 1)


def png_claiming(path, width, height):
    data = bytearray(save(picture(), path).read_bytes())
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)


def study_of(folder, images):
    save(f'[images]\nfolder = "../{images}"\n', folder / f"of-{images}" / "study.toml")
    return f"report of-{images}"


@linux
def test_past_each_limit_the_refusal_is_quick_and_clear(study):
    png_claiming(study / "large.png", 11_000, 11_000)
    png_claiming(study / "vast.png", 10**6, 10**6)
    sparse(study / "large.pt", limits.CHECKPOINT_MB)
    with zipfile.ZipFile(study / "packed.pt", "w") as archive:
        archive.writestr("archive/data.pkl", b"")
        archive.filelist[0].file_size = 10**12
    sparse(study / "long" / "study.toml", limits.TOML_MB)
    sparse(study / "coco" / "annotations" / "instances_val.json", limits.JSON_MB)
    save(picture(), study / "table" / "a.png")
    sparse(study / "table" / "photos.csv", limits.TEXT_MB)
    for name in ("voc", "laughs"):
        save(picture(), study / name / "JPEGImages" / "a.jpg")
    sparse(study / "voc" / "Annotations" / "a.xml", limits.XML_MB)
    save(LAUGHS, study / "laughs" / "Annotations" / "a.xml")
    small = "map photos/one.png --model net.py:make"
    cases = {
        "map large.png --model net.py:make": "limit is 120 million",
        f"{small} --mask vast.png": "limit is 120 million",
        f"{small} --size 1025": "between 16 and 1024",
        f"{small} --weights large.pt": "limit is 16,000 MB",
        f"{small} --weights packed.pt": "limit is 16,000 MB",
        "report long": "limit is 10 MB",
        study_of(study, "coco"): "limit is 1,000 MB",
        study_of(study, "table"): "limit is 100 MB",
        study_of(study, "voc"): "limit is 10 MB",
        study_of(study, "laughs"): "EntitiesForbidden",
    }
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", CAPPED, *cases]
    ran = subprocess.run(command, cwd=study, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    for found, words in zip(json.loads(ran.stdout), cases.values(), strict=True):
        assert found["code"] == 1 and words in found["err"]


def test_too_many_photos(study, monkeypatch):
    monkeypatch.setattr(limits, "PHOTOS", 1)
    assert "images.limit" in kdviz_command("measure", study).err
    edit(study / "study.toml", '"photos"', '"photos"\nlimit = 1')
    assert len(kdviz.open_study(study).photos) == 1


def test_a_photo_of_50_megapixels_with_its_mask(study, monkeypatch):
    monkeypatch.chdir(study)
    save(picture().resize((8200, 6150), Image.Resampling.NEAREST), study / "large.jpg")
    save(left_half(8200, 6150), study / "mask.png")
    line = "map large.jpg --mask mask.png --model net.py:make --weights teacher.pt --json"
    line += " --preset imagenet --size 32"
    assert json.loads(kdviz_command(*line.split()).out)["n_fg"] > 0


@pytest.mark.skipif(not os.environ.get("KDVIZ_TEST_SLOW"), reason="set KDVIZ_TEST_SLOW: 1.7 GB")
def test_vgg19_with_the_state_of_adam(study):
    from torchvision.models import vgg19

    weights = vgg19().state_dict()
    moments = [{"exp_avg": w.clone(), "exp_avg_sq": w.clone()} for w in weights.values()]
    path = save(
        {"model": weights, "optimizer": {"state": dict(enumerate(moments))}}, study / "v.pt"
    )
    assert 1.7e9 < path.stat().st_size < limits.CHECKPOINT_UPLOAD_MB * limits.MB
    flags = "--preset", "imagenet", "--size", 32, "--json"
    ran = kdviz_command("map", study / "photos/one.png", "--weights", path, *flags)
    assert json.loads(ran.out)["model"] == "torchvision:vgg19"


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_that_would_run_code_does_not(study, zipped):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(study / "ran"),)

    content = {"model": torch.load(study / "teacher.pt"), "extra": Trap()}
    torch.save(content, study / "teacher.pt", _use_new_zipfile_serialization=zipped)
    ran = kdviz_command("measure", study, "--allow-code")
    assert not (study / "ran").exists() and "runs no code" in ran.err


@linux
@pytest.mark.parametrize("exists", [True, False])
def test_results_that_link_out_of_the_study_are_not_written(study, tmp_path, exists):
    outside = save("", tmp_path / "precious") if exists else tmp_path / "precious"
    (study / "results.sqlite").symlink_to(outside)
    ran = kdviz_command("measure", study, "--allow-code")
    assert ran.code == 1 and "leads out of its study" in ran.err
    assert outside.read_bytes() == b"" if exists else not outside.exists()


@linux
def test_other_links_out_of_the_study_are_not_written_through(study, tmp_path):
    from kdviz.study.manifest import write_manifest

    (study / "foregrounds").symlink_to(outside := tmp_path / "precious")
    outside.mkdir()
    (study / "study.toml").rename(outside / "own.toml")
    (study / "study.toml").symlink_to(outside / "own.toml")
    opened, before = Study(study), (outside / "own.toml").read_bytes()
    for mask in (left_half(), None):
        with pytest.raises(KdvizError, match="leads out of its study"):
            opened.foregrounds.edit(opened.scope().photos.named["one"], mask)
    write_manifest(study, opened.manifest.changed(title="new"))
    assert [path.read_bytes() for path in outside.iterdir()] == [before]


def test_a_journal_that_names_another_file_is_refused(study, tmp_path):
    measured(study)
    name = bytes(precious := save("mine", tmp_path / "precious"))
    pointer = struct.pack(">I", 262145) + name + struct.pack(">II", len(name), sum(name))
    head = JOURNAL_MAGIC + struct.pack(">5I", 0, 0, 100, 512, 4096)
    (study / "results.sqlite-journal").write_bytes(head.ljust(512, b"\0") + pointer + JOURNAL_MAGIC)
    assert "kdviz did not write it" in kdviz_command("report", study).err
    assert precious.exists()
