"""What a release has stored still opens whole. Change no study or recipe in `released/`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import typer
from making import kdviz_command

import kdviz
from kdviz.cli import app
from kdviz.training.recipe import read_recipe
from kdviz.training.resume import ResumeState, identities

RELEASED = Path(__file__).with_name("released")


def released(name):
    return json.loads((RELEASED / name).read_text(encoding="utf-8"))


def holds(now, then):
    """Whether all that was there still is. Tables may gain keys, and notes their wording.

    What format 1 concluded from its controls is withdrawn, and their scores stay. The `seeds`
    table is gone, and Holm's rule can unsettle a verdict, whose interval stays.
    """
    if isinstance(then, dict):
        free = ("notes", "trust", "warning", "entropy_is", "seeds")
        if then.get("verdict") != now.get("verdict") == "not settled":
            free += ("verdict", "how")
        if "methods" in then:  # which has gained measures
            metrics = {row["metric"] for row in then["methods"]}
            now = now | {"methods": [row for row in now["methods"] if row["metric"] in metrics]}
        return all(key in free or holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == pytest.approx(then, abs=1e-6)


@pytest.fixture
def old(tmp_path):
    """Format 1, with an edited foreground, and its checkpoints gone."""
    return shutil.copytree(RELEASED / "format-1", tmp_path / "old")


def test_a_study_of_format_1_opens_whole(old):
    assert holds(kdviz.open_study(old).findings(), released("format-1.json"))
    assert kdviz.open_study(old).foreground("two").sum() == 96
    assert "Measured 0 maps. The study has 14 of 14." in kdviz_command("measure", old).out


def test_a_recipe_of_format_1_reads(old):
    recipe = read_recipe(old / "recipe.toml")
    assert recipe.learners.model == "kdviz:small-resnet" and recipe.learners.keep[-1] == 96


@pytest.mark.parametrize(
    ("recipe", "identity"),
    [
        ("format-1/recipe.toml", "c31459f4292f8bd8641ec49e6d0d63eb"),
        ("format-1-grain/recipe-tags.toml", "5a67d13832c4e4f9d7f8e64a0d6c8a9c"),
    ],
)
def test_a_run_that_the_release_began_resumes(tmp_path, recipe, identity):
    """Each identity is the one that the release gave to the recipe with the photos a and b."""
    state = {"identity": identity, "finished": {"teacher": 0.5}}
    torch.save(state, tmp_path / "training-state.pt")
    known_as = identities(read_recipe(RELEASED / recipe), ["a", "b"])
    assert ResumeState(tmp_path, known_as, torch.device("cpu")).finished == {"teacher": 0.5}


def test_a_study_with_grain_opens_whole_and_its_recipes_read(tmp_path):
    """Both kinds of map, controls, likeness and two training seeds. Its checkpoints are gone."""
    folder = shutil.copytree(RELEASED / "format-1-grain", tmp_path / "old")
    study, then = kdviz.open_study(folder), released("format-1-grain.json")
    assert holds(study.findings(), then["0.5"]) and holds(study.findings(grain=0), then["0"])
    assert study.predictions("student").output.min() >= 0
    assert "Measured 0 maps. The study has 45 of 45." in kdviz_command("measure", folder).out
    assert read_recipe(folder / "recipe-stem.toml").learners.stem == "layer3.0"
    assert read_recipe(folder / "recipe-tags.toml").students["shuffled"].shuffle_tags


def test_a_study_of_format_2_opens_whole_and_its_recipe_reads(tmp_path):
    """Both kinds of map, a crop, an edit, alterations, controls and parts.

    Its checkpoints are gone, and so is its folder of photos for outputs alone.
    """
    folder = shutil.copytree(RELEASED / "format-2", tmp_path / "old")
    study, then = kdviz.open_study(folder), released("format-2.json")
    assert holds(study.findings(), then["0.5"]) and holds(study.findings(grain=0), then["0"])
    assert study.predictions("student").output.shape == (12, 3) and study.parts().min() >= 0
    assert "Measured 0 maps. The study has 42 of 42." in kdviz_command("measure", folder).out
    assert read_recipe(folder / "recipe.toml").format == 2


@pytest.mark.parametrize("command", ["measure", "report", "app", "fetch"])
def test_a_newer_study_is_refused_untouched(old, command):
    path = old / "study.toml"
    path.write_text(path.read_text("utf-8").replace("format = 1", "format = 3\nnew = 1"), "utf-8")
    before = {file: file.read_bytes() for file in old.rglob("*") if file.is_file()}
    ran = kdviz_command(command, old)
    assert ran.code == 1 and "Upgrade kdviz" in ran.err
    assert before == {file: file.read_bytes() for file in old.rglob("*") if file.is_file()}


def test_help_needs_no_pytorch_and_nothing_needs_a_utf8_locale(old):
    (old / "photos" / "photos.csv").write_text("file,label\none.png,é学\ntwo.png,é学\n", "utf-8")
    commands = typer.main.get_command(app).commands
    lines = [["--version"], ["--help"], *([name, "--help"] for name in commands)]
    lines += [["report", str(old)], ["report", str(old), "--json"]]
    lines += [
        ["report", str(old), "--out", str(old / f"r.{kind}")] for kind in ("html", "csv", "tex")
    ]
    program = f"""
import sys
from kdviz.cli import main
for sys.argv[1:] in {lines!r}:
    try:
        main()
    except SystemExit as stop:
        assert not stop.code
assert "torch" not in sys.modules
"""
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    ran = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | plain, capture_output=True
    )
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.startswith(f"kdviz {kdviz.__version__}".encode())
    assert "λ" in (old / "r.html").read_text("utf-8")
