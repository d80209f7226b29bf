"""Findings and Likeness are composed once, and each number says what it is of."""

import csv
import io
import json
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import numpy as np
import pytest
from colours import make_colours, outputs
from making import kdviz_command, measured, save, unavailable

import kdviz
from kdviz.exports.formats import export
from kdviz.figures.curves import mean_line, peaks_figure, pooled
from kdviz.files.paths import DEMO, SHORTCUT
from kdviz.findings.report import gather, report
from kdviz.reports.blocks import (
    Cards,
    Choice,
    Facts,
    Figure,
    Photos,
    Sentence,
    Table,
    caption,
    walk,
)
from kdviz.reports.findings import findings_page
from kdviz.reports.likeness import likeness_page
from kdviz.reports.tables import lacking
from kdviz.study.manifest import read_manifest, write_manifest
from kdviz.study.study import Study


def report_of(folder, tag=None):
    study = Study(folder)
    return report(gather(study, study.scope(planted=tag)), 0.2)


def likeness_of(made):
    return likeness_page(made.evidence.study, made.evidence.scope, made.evidence.likeness)


def shown(blocks, kind, **chosen):
    """The blocks of one kind that a page shows with these parameters in its address."""
    for block in blocks:
        if isinstance(block, Choice):
            option = chosen.get(block.name, next(iter(block.options)))
            yield from shown(block.options[option], kind, **chosen)
        else:
            yield from [block] if isinstance(block, kind) else ()
            yield from shown(getattr(block, "blocks", ()), kind, **chosen)


def table(blocks, title):
    """Its rows by their first cell, each as a dict by heading."""
    found = next(one for one in shown(blocks, Table) if one.title.startswith(title))
    return {row[0]: dict(zip(found.headings, row, strict=True)) for row in found.rows}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KDVIZ_HOME", str(tmp_path_factory.mktemp("home")))
        return report_of(DEMO)


def test_the_verdicts_that_the_page_leads_with_are_in_every_export(demo):
    leading = next(shown(findings_page(demo), Cards)).conclusion
    verdicts = [verdict for verdict, _ in leading.hypotheses.values()]
    rows = json.loads(export(demo, ".json"))["verdicts"]
    assert [row["verdict"] for row in rows] == verdicts
    assert {(r["seeds"], r["layer"], r["epoch"], r["photos"]) for r in rows} == {(5, "fc1", 24, 97)}
    rows = csv.DictReader(io.StringIO(export(demo, ".csv").decode("utf-8-sig")))
    assert [row["verdict"] for row in rows if row["table"] == "verdicts"] == verdicts
    text = export(demo, ".txt").decode()
    assert re.findall(r"all 5 seeds\. The student .*?: (.*?)\.", text) == verdicts
    assert f"all 5 seeds & fc1 & 24 & 97 & {' & '.join(verdicts)}" in export(demo, ".tex").decode()


def test_accuracy_is_one_number_on_both_pages_and_the_noted_one_has_its_own_name(demo):
    page = findings_page(demo)
    facts = next(shown(page, Facts)).lines
    assert "466 photos: teacher 89%, student 85%" in facts["Accuracy"]
    assert "teacher 88%, student 83%" in facts["In training"]
    assert table(likeness_of(demo), "Likeness")["student"]["Accuracy"][0] == "84.5%"
    assert "Accuracy" not in table(page, "Table 3")["student"]
    own = table(page, "Each network's accuracy")["student"]
    assert (own["Photos"], own["Accuracy"], own["Noted in training"]) == ("466", "85.4%", "85.1%")


def test_a_run_that_stops_early_is_named_with_the_epoch_that_it_sets(tmp_path):
    folder = shutil.copytree(DEMO, tmp_path / "demo")
    manifest = read_manifest(folder)
    early = {"student-seed2": manifest.networks["student-seed2"].changed(epochs=(0, 1, 3, 8))}
    write_manifest(folder, manifest.changed(networks=manifest.networks | early))
    made = report_of(folder)
    (cards,) = shown(page := findings_page(made), Cards)
    assert cards.conclusion.seeds == 5 and "epoch 8" in caption(cards)
    note = next(one.text for one in shown(page, Sentence) if one.tone == "note")
    assert "not at epoch 24: student-seed2 ends at epoch 8" in note
    assert {(row["epoch"], row["note"]) for row in made.as_dict()["verdicts"]} == {(8, note)}
    assert note in export(made, ".txt").decode() and note in export(made, ".tex").decode()
    assert "student-seed2 at epoch 8" in caption(next(shown(likeness_of(made), Table)))


def test_each_layer_has_its_verdict_over_seeds_and_the_distilled_one_leads(study):
    path, text = study / "study.toml", (study / "study.toml").read_text("utf-8")
    text, runs = text.split("[networks.teacher]")[0], (("student", 0), ("baseline", 1))
    for (role, first), seed in ((run, seed) for run in runs for seed in range(2)):
        text += (
            f"""[networks.{role}{seed}]
            role = "{role}"
            model = "net.py:make"
            checkpoints = "{role}/epoch_{first + seed}.pt"
            layers = ["conv", "feature"]
            size = 32
            training_method = "{role}"
            training_seed = {seed}
        """
            + 'distilled_layer = "feature"\n' * (role == "student")
        )
    path.write_text(text, "utf-8")
    measured(study)
    findings = kdviz.open_study(study).findings()
    assert [(r["layer"], r["seeds"]) for r in findings["verdicts"][::3]] == [
        ("feature", 2),
        ("conv", 2),
    ]
    for row in (row for row in findings["methods"] if row["metric"] == "n_fg"):
        own = [
            r
            for r in findings["differences"]
            if (r["metric"], r["layer"]) == ("n_fg", row["layer"])
        ]
        assert row["difference"] == pytest.approx(np.mean([r["difference"] for r in own]))
    assert "at feature" in caption(next(shown(findings_page(report_of(study)), Cards)))


def test_the_stems_of_the_peaks_count_photos_and_not_photos_times_seeds():
    study, names = kdviz.open_study(DEMO), ["student", "student-seed1", "student-seed2"]
    runs = [mean_line(name, "student", study.curves(name)) for name in names]
    stems = peaks_figure(pooled("student", runs)).data[0]
    assert sum(stems.y) == pytest.approx(np.mean([np.isfinite(run.peaks).sum() for run in runs]))
    assert sum(stems.y) <= len(study.photos) and list(stems.customdata) == list(stems.y)
    assert "%{y" not in stems.hovertemplate and "over 3 seeds" in stems.hovertemplate


@pytest.mark.parametrize("pair", ["student at fc1, all 5 seeds", "student-seed3 at fc1"])
def test_the_chart_of_b_is_of_the_same_runs_as_the_cards(demo, pair):
    page = findings_page(demo)
    cards, sweep = (next(shown(page, kind, pair=pair)) for kind in (Cards, Figure))
    assert cards.conclusion.name == pair and sweep.scope.runs == cards.conclusion.scope.runs
    marks = [t for t in sweep.draw().data if t.mode == "markers" and t.xaxis == "x"]
    drawn = {x: y for trace in marks for x, y in zip(trace.x, trace.y, strict=True)}
    assert drawn[0.2] == cards.conclusion.differences["n_fg"].difference


def test_the_chosen_seed_has_the_controls_the_bars_the_layers_and_the_photos(demo):
    controls = list(shown(findings_page(demo), Figure, run="3"))[-1]
    names = {trace.name for trace in controls.draw().data}
    assert names == {"teacher", "student-seed3", "baseline-seed3"} and "seed 3" in caption(controls)
    page = likeness_of(demo)
    _, bars, layers = shown(page, Figure, run="3")
    (photos,) = shown(page, Photos, run="3")
    lost = next(row for row in demo.as_dict()["likeness"] if row["network"] == "student-seed3")[
        "lost"
    ]
    assert -sum(bars.draw().data[0].x) == len(photos.sets["lost"]) == lost
    assert bars.scope.runs == layers.scope.runs == "student-seed3 against teacher, seed 3"


def test_the_tag_table_the_columns_and_the_file_names_follow_the_tag():
    right, wrong, none = (report_of(SHORTCUT, tag) for tag in ("right", "wrong", "none"))
    for made, words in ((right, "the right tag"), (wrong, "a wrong tag"), (none, "no tag")):
        page = findings_page(made)
        counted = table(page, "The tag")["student"][f"N_fg with {words}"]
        assert counted == table(page, "Table 3")["student"]["N_fg"]
        assert words.replace(" ", "-") in made.scope.file_name("cheat", ".csv")
    on_tag = {row.alteration: row.on_planted for row in right.planted if row.network == "student"}
    assert on_tag["right tag"] != on_tag["wrong tag"] and np.isnan(on_tag["no tag"])
    facts = next(shown(findings_page(wrong), Facts)).lines
    assert (
        "a wrong tag: teacher 90%, student 0%" in facts["Accuracy"] and "In training" not in facts
    )
    rows = csv.DictReader(io.StringIO(export(wrong, ".csv").decode("utf-8-sig")))
    assert {row["planted"] for row in rows} == {"wrong tag"} == {wrong.as_dict()["planted"]}


def test_a_report_of_outputs_alone_has_only_what_they_say(tmp_path):
    folder = make_colours(tmp_path)
    assert "Warning" not in outputs(folder).err
    page = unescape(export(report_of(folder), ".html").decode())
    assert re.findall("<h2.*?>(.*?)</h2>", page.split("<body")[-1]) == [
        "What did the student lose, why, and may it ship?",
        "How like its teacher is the student, and what did it lose?",
        "Settings",
    ]
    text = kdviz_command("report", folder).out
    assert "63.3%" in text and not re.search(" – |N_fg|Map likeness|Warning|missing|left out", text)


def test_a_report_with_maps_and_no_masks_says_once_why_it_has_no_verdicts(study):
    for mask in (study / "photos").glob("*_mask.png"):
        mask.unlink()
    measured(study)
    text = kdviz_command("report", study).out
    assert text.count("foreground") - text.count('foreground = "auto"') == 1
    assert "Map likeness" in text and not re.search(" – |N_fg|no data|Table", text)
    blocks = list(walk(findings_page(report_of(study))))
    assert not any(isinstance(block, Cards | Figure) for block in blocks)
    assert [one.title for one in blocks if isinstance(one, Table)] == ["Accuracy on altered photos"]


@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_a_long_latex_table_breaks_across_pages(demo, tmp_path, columns):
    if not shutil.which("pdflatex"):
        unavailable("pdflatex is not installed")
    tables = export(demo, ".tex").decode()
    assert "scores, continued" in tables and tables.count("& edges &") == 11
    head = rf"\documentclass[{columns}]{{article}}\usepackage{{booktabs,graphicx}}"
    save(head + rf"\begin{{document}}{tables}\end{{document}}", tmp_path / "paper.tex")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="latin-1")
    assert ran.returncode == 0 and not re.search("too large|Overfull .vbox", ran.stdout)


def test_a_metric_that_leaves_out_no_photo_is_not_named(demo):
    row = replace(demo.networks[0], without_ratio=0, without_rho=3, without_peak=0)
    (sentence,) = lacking([row, replace(row, without_rho=0)])
    assert sentence.endswith("has no ρ on 3 of the photos.")
