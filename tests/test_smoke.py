"""From checkpoints to a report. `.ci/lowest` runs this on the lowest versions that are allowed."""

from making import kdviz_command, picture


def test_init_measure_and_report(study, tmp_path):
    picture().save(study / "photos" / "three.avif")
    flags = ["--images", study / "photos", "--model", f"{study / 'net.py'}:make", "--size", 32]
    for role, place in {
        "teacher": "teacher.pt",
        "student": "student",
        "baseline": "baseline",
    }.items():
        flags += [f"--{role}", study / place]
    for words in (
        ["--help"],
        ["init", tmp_path / "new", *flags, "--preset", "imagenet"],
        ["measure", tmp_path / "new", "--allow-code", "--controls"],
        ["report", tmp_path / "new", "--out", tmp_path / "report.html"],
        ["layers", "--model", "timm:test_resnet"],
    ):
        ran = kdviz_command(*words)
        assert ran.code == 0, ran.err
    assert "student" in (tmp_path / "report.html").read_text("utf-8")
