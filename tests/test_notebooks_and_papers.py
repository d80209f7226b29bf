"""Results outside the app: in a notebook, in a paper, and in the HTML report."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from making import edit, kdviz_command, left_half, measured, save, unavailable
from PIL import Image

import kdviz
from kdviz.exports.latex import MATH, NATIVE
from kdviz.files.paths import DEMO
from kdviz.palette import ROLES, heat, scale_for

GREY = Image.new("RGB", (64, 48), "grey")


def planted(on, off):
    """With the left half as the object, it has so many concepts on it and off it."""
    entropy = np.full((16, 16), -2.7)
    entropy[:on, 0], entropy[:off, 15] = -3.4, -3.4
    return entropy


def test_a_map_shows_each_cell_in_its_colour():
    entropy = planted(3, 0)
    html = kdviz.EntropyMap(entropy, 0.03, False, 0, "fast", 1)._repr_html_()
    fills = re.findall(r'fill="#(\w+)"', html)
    assert "".join(fills) == heat(entropy, scale_for("fast")).tobytes().hex()
    assert html.count("-3.40 nats") == 3 and "±0.030" in html and "never reached" in html


def test_a_study_and_its_findings_show_themselves_and_the_findings_stay_a_dict():
    study = kdviz.open_study("kdviz:demo")
    html = study._repr_html_()
    first = kdviz.find_concepts(study.maps("teacher")[1, 0], study.foreground(study.photos[1]))
    assert html.count("<img") == 3 * 6 and f"{first.n_fg} on, {first.n_bg} off" in html
    findings = study.findings()
    assert findings._repr_html_().count('class="metric"') == 6
    plain = json.loads(kdviz_command("report", DEMO, "--json").out)
    assert json.loads(json.dumps(findings)) == plain


def test_the_figures_draw_what_is_counted(monkeypatch):
    words = []
    monkeypatch.setattr("kdviz.figures.plates.write", lambda _, at, text, *rest: words.append(text))
    maps = {"teacher": planted(5, 2), "τ=4": kdviz.EntropyMap(planted(1, 0), 0, True, 0, "fast", 1)}
    both = kdviz.plot_side_by_side(GREY, maps, left_half())
    assert [text for text in words if "Concepts" in text] == [
        "Concepts: 5 on the object, 2 off it (hatched)",
        "Concepts: 1 on the object, 0 off it (hatched)",
    ]
    assert "τ=4" in words and both.height > kdviz.plot_side_by_side(GREY, maps).height
    kdviz.plot_overlay(DEMO / "photos" / "dog.jpg", planted(5, 2), left_half(16, 16), b=0.8)
    assert words[-1].startswith("Concepts: 0 on")


def test_curves_are_the_means_of_the_study():
    study = kdviz.open_study(DEMO)
    curves = study.curves("student")
    figure = kdviz.plot_curves({"student <b>": curves})
    lines = [trace for trace in figure.data if trace.line.color == ROLES["student"]]
    drawn = [np.array(trace.y, float) for trace in lines]
    for values in (curves.n_fg.mean(axis=0), curves.all_distances):
        assert any(y.shape == values.shape and np.allclose(y, values) for y in drawn)
    assert "<b>" not in "".join(trace.name or "" for trace in figure.data)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: kdviz.plot_overlay(np.zeros((3, 8, 8)), planted(1, 1)),
            "before it was normalised",
        ),
        (lambda: kdviz.plot_overlay(GREY, np.zeros((2, 16, 16))), "take .photo, epoch."),
        (lambda: kdviz.plot_overlay(GREY, np.full((16, 16), np.nan)), "not measured"),
        (lambda: kdviz.plot_overlay(GREY, planted(1, 1), np.full((16, 16), 0.3)), "grey mask"),
        (lambda: kdviz.plot_overlay(GREY, planted(1, 1), np.ones((16, 16))), "no background"),
        (lambda: kdviz.plot_side_by_side(GREY, [planted(1, 1)]), "takes a dict"),
        (lambda: kdviz.plot_curves({"student": planted(1, 1)}), "study.curves"),
    ],
)
def test_a_mistake_in_a_figure_is_named(call, message):
    with pytest.raises(kdviz.KdvizError, match=message):
        call()


def test_the_report_of_a_study_without_masks_has_its_photos(study):
    for mask in (study / "photos").glob("*_mask.png"):
        mask.unlink()
    measured(study)
    assert kdviz_command("report", study, "--out", study / "r.html").code == 0
    html = (study / "r.html").read_text("utf-8")
    assert html.count('<img src="data:image/jpeg') == 3 * 2
    assert "shows its entropy map" in html and str(study) not in html


def test_latex_tables_compile_whatever_the_names(study):
    if not shutil.which("pdflatex"):
        unavailable("pdflatex is not installed")
    native = "".join(filter(NATIVE.match, map(chr, range(32, 0x2100))))
    title = json.dumps(f"{native} {''.join(MATH)} x² ½ 学生 🙂 Ж", ensure_ascii=False)
    edit(study / "study.toml", "format = 1", f"title = {title}")
    edit(study / "study.toml", "networks.student", 'networks."τ=4, α=0.9"')
    edit(study / "study.toml", "networks.baseline", 'networks."[b]_1 & 5% *"')
    measured(study)
    assert kdviz_command("report", study, "--out", study / "tables.tex").code == 0
    assert r"$\tau$=4, $\alpha$=0.9" in (study / "tables.tex").read_text("utf-8")
    for packages in ("booktabs", "booktabs,graphicx"):
        paper = rf"\documentclass{{article}}\usepackage{{{packages}}}"
        save(paper + r"\begin{document}\input{tables}\end{document}", study / "paper.tex")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        ran = subprocess.run(command, cwd=study, capture_output=True, encoding="latin-1")
        assert ran.returncode == 0, ran.stdout[-1500:]
    log = (study / "paper.log").read_text("latin-1")
    assert "Missing character" not in log
