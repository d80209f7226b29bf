"""The manual's links lead somewhere, and its examples work."""

import re
import runpy

import pytest
from making import save

from kdviz.files.paths import ROOT
from kdviz.study.manifest import read_manifest
from kdviz.training.recipe import read_recipe


def example(page, language="toml"):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def sections(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links(page):
    for file, section in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists() and (not section or section in sections(target)), (file, section)


def test_toml_examples(tmp_path):
    save(example("study-format.md"), tmp_path / "study.toml")
    assert read_manifest(tmp_path).networks["student"].layers == ("avgpool",)
    recipe = read_recipe(save(example("training.md"), tmp_path / "recipe.toml"))
    assert (list(recipe.students), recipe.learners.model) == (
        ["features", "hinton"],
        "kdviz:resnet50",
    )


def test_the_figures_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(save(example("notebooks.md", "python"), tmp_path / "example.py"))
    assert {"student.png", "three.pdf", "curves.html"} <= {f.name for f in tmp_path.iterdir()}
