"""What is shown of parts. They are planted here, on the cheating demo's real maps."""

import re
import shutil
from html import unescape

import numpy as np
import pytest

import kdviz
from kdviz.exports import markup
from kdviz.exports.formats import export
from kdviz.exports.notebook import findings_html
from kdviz.figures.colours import colours_of
from kdviz.files.paths import DEMO, SHORTCUT
from kdviz.findings.diagnosis.case import Readings
from kdviz.findings.diagnosis.checks import diagnose
from kdviz.findings.diagnosis.parts import CHECK
from kdviz.findings.part_history import part_histories
from kdviz.findings.parts import read_keeps
from kdviz.findings.report import gather, report
from kdviz.findings.stacks import stack
from kdviz.parts import PARTS, Centres, PhotoParts
from kdviz.reports.blocks import Sentence, Slot, walk
from kdviz.reports.part_blocks import PartCards, PartRows
from kdviz.reports.parts import parts_page
from kdviz.study.parts import name_part, read_parts
from kdviz.study.results import ResultBatch
from kdviz.study.study import Study

GROUND, ANIMAL, TAG = 0, 1, 9
NAME = "<i>tag"


def plant(study, numbers):
    """Store these parts, which are given by photo."""
    centres, batch = Centres(np.zeros((3, 4), "f4"), np.ones((PARTS, 4), "f4")), ResultBatch()
    batch.add_centres(centres)
    for photo, own in numbers.items():
        batch.add_parts(centres, photo, PhotoParts(own.astype(np.int8), np.ones((16, 16), "f4")))
    study.results.put(batch)


def ground_animal_and_tag(study, photo):
    numbers = np.where(study.foregrounds.cells(photo), ANIMAL, GROUND)
    pixels, ends = np.asarray(photo.picture().resize((16, 16), 0)), (slice(2), slice(14, 16))
    corners = [(rows, columns) for rows in ends for columns in ends]
    numbers[max(corners, key=lambda corner: np.ptp(pixels[corner], axis=-1).min())] = TAG
    return numbers


def copied(top):
    shutil.copytree(DEMO / "photos", top / DEMO.name / "photos")
    return Study(shutil.copytree(SHORTCUT, top / SHORTCUT.name))


@pytest.fixture(scope="module")
def cheat(tmp_path_factory):
    """A copy of the cheating demo with three parts, of which the tag has a name."""
    study = copied(tmp_path_factory.mktemp("parts"))
    plant(
        study,
        {photo: ground_animal_and_tag(study, photo) for photo in study.scope().photos.counted},
    )
    name_part(study, TAG, NAME)
    return Study(study.folder)


def page_of(study):
    return list(walk(parts_page(study, study.scope(), read_keeps(study, study.scope()))))


def test_the_page_opens_with_the_tag_and_a_row_lists_the_photos_that_differ_most(cheat):
    page = page_of(cheat)
    cards, rows = (next(b for b in page if isinstance(b, kind)) for kind in (PartCards, PartRows))
    assert cards.sentence.startswith(f"student relies on “{NAME}”, and teacher does not.")
    assert (cards.cards[0].title, cards.cards[0].part.number) == ("Gained", TAG)
    assert rows.rows[0].part.number == TAG

    stored = kdviz.open_study(cheat.folder)
    ours, theirs = (stored.maps(name)[:, -1] for name in ("student", "teacher"))
    gains = {
        photo: gap.mean() - gap[numbers == TAG].mean()
        for photo, gap, numbers in zip(stored.photos, ours - theirs, stored.parts(), strict=True)
    }
    listed = [one.photo.name for one in rows.rows[0].differing]
    assert listed == sorted(gains, key=gains.get, reverse=True)[:6]
    keeps = {one.network: one.span.mean for one in rows.rows[0].keeps}
    assert keeps["student"] - keeps["teacher"] == pytest.approx(np.mean([*gains.values()]), 1e-4)


def test_only_the_network_that_cheats_has_the_finding(cheat):
    def outcome(name, against):
        pair = cheat.network(name), cheat.network(against)
        return diagnose(readings, *pair).outcomes[CHECK]

    readings = Readings(cheat, cheat.scope())
    (finding,) = outcome("student", "teacher").findings
    assert (finding.kind, finding.subject) == ("relies-on-part", NAME)
    assert all(one.cell // 16 in (0, 14) for one in finding.examples) and finding.examples
    shuffled = outcome("shuffled", "teacher")
    assert not shuffled.findings and not shuffled.lacks
    assert "own teacher" in outcome("student", "baseline").lacks


def test_the_bars_by_epoch_count_the_concepts_on_a_part(cheat):
    photos, network = cheat.scope().photos.counted, cheat.network("student")
    one = stack(cheat, cheat.scope().maps, network, "fc1", photos)
    parts = read_parts(cheat, photos)
    (history,) = part_histories(parts, {"student": [one]}, 0.2)

    held = np.array(
        [
            [own[~cheat.foregrounds.cells(photo)].mean() - own > 0.2 for own in maps]
            for photo, maps in zip(photos, one.entropy, strict=True)
        ]
    ).swapaxes(0, 1)[:, parts.cells.numbers == ANIMAL]
    tried = held[[epoch > 0 for epoch in history.epochs]].any(axis=0)
    assert history.held[:, ANIMAL] == pytest.approx(held.mean(axis=1), abs=1e-3)
    assert history.rho(ANIMAL) == pytest.approx(held[-1].sum() / tried.sum(), abs=1e-2)
    assert history.peak(5) is None


def test_the_report_and_a_notebook_show_parts_and_keep_a_name_as_text(cheat):
    made = report(gather(cheat, cheat.scope()), 0.2)
    html = findings_html(made)
    assert NAME not in html and f"relies on “{NAME}”" in unescape(html)
    assert all(f'class="kdviz-part-{kind}"' in html for kind in ("cards", "rows", "epochs"))
    text = export(made, ".txt").decode()
    assert re.search(rf"Keep by part, of student\n.*\n{NAME} +20 .*\n.*\n +gained", text)


def test_with_no_parts_or_too_few_photos_nothing_is_claimed(tmp_path):
    study = copied(tmp_path)
    _, note, button = parts_page(study, study.scope(), None)
    assert "kdviz measure --parts" in note.text and button == Slot("measuring")

    plant(study, {study.scope().photos.counted[0]: np.arange(256).reshape(16, 16) // 64})
    lacking, *others = page_of(study := Study(study.folder))
    assert isinstance(lacking, Sentence) and lacking.text.startswith("19 of 20 photos")
    cards = next(block for block in others if isinstance(block, PartCards))
    assert cards.sentence.startswith("No part is settled") and not any(c.part for c in cards.cards)
    drawn = markup.Html(colours_of(study.manifest), with_pictures=True).draw(others)
    assert not re.search(r"\bnan\b", re.sub('src=".*?"', "", drawn))
    case = Readings(study, study.scope()), study.network("student"), study.network("teacher")
    assert "photos with their parts" in diagnose(*case).outcomes[CHECK].lacks
