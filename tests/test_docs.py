"""The manual's links lead somewhere, and its examples work."""

import re
import runpy
import shutil
import subprocess

import pytest
import torch
import typer
from making import kdviz_command, left_half, picture, save, unavailable

from kdviz.cli import app
from kdviz.files.paths import ROOT
from kdviz.networks.builtin import small_resnet
from kdviz.study.manifest import read_manifest
from kdviz.training.recipe import read_recipe

PAGES = {page.name: page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
COMMANDS = typer.main.get_command(app).commands


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def command_lines(page, folder):
    """Have a shell expand the page's examples, with no program but one that prints its words."""
    if not (shell := shutil.which("sh")):
        unavailable("there is no sh")
    save(f'#!{shell}\nprintf "%s\\t" "$@"; echo\n', folder / "bin" / "kdviz").chmod(0o700)
    (folder / "bin" / "xargs").symlink_to(shutil.which("xargs"))
    script = "\n".join(block for block in examples(page, "sh") if "kdviz " in block)
    only = {"PATH": str(folder / "bin")}
    ran = subprocess.run(
        [shell], input=script, cwd=folder, env=only, capture_output=True, text=True
    )
    lines = [line.split("\t")[:-1] for line in ran.stdout.splitlines()]
    assert len(lines) >= script.count("kdviz "), ran.stderr
    return lines


def sections(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links(page):
    for file, section in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists() and (not section or section in sections(target)), (file, section)


def test_toml_examples(tmp_path):
    save(examples("study-format.md", "toml")[0], tmp_path / "study.toml")
    assert read_manifest(tmp_path).networks["student"].layers == ("avgpool",)
    recipe = read_recipe(save(examples("training.md", "toml")[0], tmp_path / "recipe.toml"))
    assert (list(recipe.students), recipe.learners.model) == (
        ["features", "hinton"],
        "kdviz:resnet50",
    )


def test_the_figures_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(save(examples("reference.md", "python")[1], tmp_path / "example.py"))
    assert {"student.png", "three.pdf", "curves.html"} <= {f.name for f in tmp_path.iterdir()}


def test_the_python_example_of_the_reference(tmp_path, monkeypatch, capsys):
    stand_in = torch.nn.Sequential()
    stand_in.add_module("conv", torch.nn.Conv2d(3, 8, 8, stride=8))
    stand_in.add_module("global_pool", torch.nn.AdaptiveAvgPool2d(2))
    monkeypatch.setattr("timm.create_model", lambda *_, **__: stand_in)
    code = examples("reference.md", "python")[0].replace("128", "32")
    small = shutil.copytree(ROOT / "tests" / "released" / "format-1", tmp_path / "study")
    code = code.replace("kdviz:demo", small.as_posix())
    runpy.run_path(save(code, tmp_path / "example.py"))
    assert "'verdict'" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_flag_in_the_manual_is_taken(page, tmp_path):
    for name, *words in filter(None, command_lines(page, tmp_path)):
        COMMANDS[name].make_context(name, words)
    for name, rest in re.findall(r"`kdviz ([a-z]+)([^`]*)`", PAGES[page].read_text("utf-8")):
        flags = {flag for one in COMMANDS[name].params for flag in one.opts + one.secondary_opts}
        assert set(re.findall(r"--[\w-]+", rest)) <= flags, (name, rest)


@pytest.mark.parametrize(
    ("pages", "written"),
    [
        (["README.md", "sharing.md", "findings.md"], ["demo.html", "report.html", "tables.csv"]),
        (["check-a-student.md", "likeness.md"], ["my-study/results.sqlite"]),
        (["compare-methods.md"], ["methods/results.sqlite"]),
    ],
)
def test_the_commands_of_the_guides_run(pages, written, tmp_path, monkeypatch):
    """Small networks at 32 px stand in for the reader's. What trains or downloads is left out."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KDVIZ_LAUNCH", "{}")
    monkeypatch.setattr("streamlit.web.cli.main", lambda *_, **__: None)
    for seed, label in enumerate(("ant", "bee")):
        save(picture(32, 32, seed), tmp_path / "photos" / label / "a.png")
        save(left_half(32, 32), tmp_path / "photos" / label / "a_mask.png")
    lines = [line for page in pages for line in command_lines(page, tmp_path / page)]
    torch.manual_seed(0)
    state = small_resnet(2).state_dict()
    for run in set(re.findall(r"runs/[\w-]+", str(lines))):
        save(state, tmp_path / run / "epoch_1.pt")
    for line in lines:
        if not re.search(r"birds|^fetch", " ".join(line)):
            ran = kdviz_command(*({"224": "32", "kdviz:demo": "my-study"}.get(w, w) for w in line))
            assert ran.code == (4 if line[0] == "gate" else 0), (line, ran.err)
    assert all((tmp_path / file).stat().st_size for file in written)
