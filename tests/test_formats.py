"""`study.toml` of format 1 keeps its meaning, also once it is written as format 2."""

import pytest
from making import edit, save

from kdviz import KdvizError
from kdviz.data.images import IMAGENET_MEAN, IMAGENET_STD
from kdviz.study.manifest import read_manifest, write_manifest

OLD = """
# Mine
[images]
folder = "photos"

[networks.teacher]
role = "teacher"
model = "timm:resnet18"
layers = ["fc"]
baseline = "baseline-seed4"

[networks.student-seed4]
role = "student"
model = "timm:resnet18"
checkpoints = "weights/student-seed4"
layers = ["fc"]
teacher = "teacher"
baseline = "baseline-seed4"
training_seed = 4

[networks.baseline-seed4]
role = "baseline"
model = "timm:resnet18"
checkpoints = "elsewhere"
layers = ["fc"]
training_seed = 4
"""


@pytest.mark.parametrize("stated", ["format = 1", ""])
def test_format_1_means_what_it_meant(tmp_path, stated):
    path = save(stated + OLD, tmp_path / "study.toml")
    old = read_manifest(tmp_path)
    assert path.read_text("utf-8") == stated + OLD
    assert [(p.kind, p.subject) for p in old.unused()] == [
        ("no effect", "networks.teacher.baseline")
    ]
    write_manifest(tmp_path, old)
    new = read_manifest(tmp_path)
    assert (old.format, new.format) == (1, 2) and "# Mine" in path.read_text("utf-8")
    for manifest in (old, new):
        teacher, student, baseline = manifest.networks.values()
        assert (manifest.grain, manifest.images.split, teacher.fit) == (0, "all", "squeeze")
        assert teacher.input.key_parts == [224, IMAGENET_MEAN, IMAGENET_STD]
        assert (student.training_method, baseline.training_method) == ("student", None)
        assert student.imagenet_if_1000


def test_format_2_assumes_no_input_has_grain_and_refuses_what_has_no_effect(tmp_path):
    path = save(f"format = 2{OLD}", tmp_path / "study.toml")
    with pytest.raises(KdvizError, match=r"teacher\.size: this key is missing"):
        read_manifest(tmp_path)
    edit(path, "layers", "size = 32\nmean = [0.5]\nstd = [0.5]\nlayers")
    with pytest.raises(KdvizError, match=r"teacher\.baseline has no effect"):
        read_manifest(tmp_path)
    edit(path, '["fc"]\nbaseline = "baseline-seed4"', '["fc"]')
    manifest = read_manifest(tmp_path)
    assert (manifest.grain, manifest.networks["teacher"].fit) == (0.5, None)
