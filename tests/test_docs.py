"""The manual's links lead somewhere, and its TOML examples are valid."""

import re

import pytest
from making import save

from kdviz.files.paths import ROOT
from kdviz.study.manifest import read_manifest
from kdviz.training.recipe import read_recipe


def example(page):
    return re.search(r"```toml\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)[1]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda p: p.name
)
def test_links(page):
    links = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_toml_examples(tmp_path):
    save(example("study-format.md"), tmp_path / "study.toml")
    assert read_manifest(tmp_path).networks["student"].layers == ("avgpool",)
    recipe = read_recipe(save(example("training.md"), tmp_path / "recipe.toml"))
    assert (list(recipe.students), recipe.learners.model) == (
        ["features", "hinton"],
        "kdviz:resnet50",
    )
