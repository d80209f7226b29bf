"""What the lesson, the gallery and the detour picture say, on cases worked by hand."""

import io
import math
import re

import numpy as np
import pytest
from making import picture
from PIL import Image, ImageDraw

import kdviz
from kdviz import dynamics
from kdviz.concepts import count_concepts
from kdviz.data.photos import Photo
from kdviz.entropy.result import GAUSSIAN, ignore_progress
from kdviz.figures.animation import training_gif
from kdviz.figures.lettering import write
from kdviz.figures.plates import Panel, plate
from kdviz.files.paths import DEMO
from kdviz.findings.gallery import Gallery, arranged, kept_rows, lead_of, sort_values
from kdviz.findings.history import histories_of
from kdviz.measure.runner import ModelRunner
from kdviz.measure.tasks import map_task
from kdviz.study.study import Study
from kdviz.tutorials import noise, sentences
from kdviz.tutorials.evidence import Outcome
from kdviz.tutorials.results import Disturbance


@pytest.mark.parametrize(
    ("student", "verdict", "words"),
    [
        (0.9, "supported", r"\*0.90\* for the student.*higher.*✓ supported"),
        (0.1, "contradicted", "0.10.*✗ contradicted"),
        (0.5, "not settled", "could be chance"),
        (math.nan, "no data", "–.*undefined"),
    ],
)
def test_a_sentence_follows_the_study_also_against_the_paper(student, verdict, words):
    outcome = Outcome(20, 5, {"rho": student}, {"rho": 0.5}, {"rho": verdict})
    assert re.search(words, sentences.of_verdict("rho", outcome).replace("**", "*"), re.DOTALL)


def test_one_cell_is_singular():
    def said(cells):
        return sentences.of_disturbance(Disturbance(picture(), [1.0], [1.0], cells, 1, 1))

    assert re.search(r"on this cell moves.*on 1 other cell\.", said(1))
    assert re.search(r"on these 2 cells moves.*on 2 other cells\.", said(2))


def test_a_long_caption_makes_a_saved_figure_higher_and_is_all_there():
    def ink(caption):
        sheet = plate([[Panel(Image.new("RGB", (8, 8), "white"), caption)]], (8, 8))
        return sheet.height, (255 - np.asarray(sheet.convert("L"), float)).sum()

    (low, one), (high, many) = ink("caption"), ink("caption " * 40)
    assert high > low and many == pytest.approx(40 * one, rel=0.02)


def test_a_long_name_stays_in_its_room_and_each_letter_has_its_own_shape():
    def written(text, room=300):
        write(ImageDraw.Draw(page := Image.new("L", (600, 40))), (0, 30), text, "white", 26, room)
        return page

    assert written("a very long name of a network " * 3).getbbox()[2] <= 300
    assert len({written(letter).tobytes() for letter in "eéτσ猫狗"}) == 6


def test_the_live_experiments_on_the_demos_student():
    demo, runner = Study(DEMO), ModelRunner("cpu")
    student, photo = demo.network("student"), demo.scope().photos.named["dog"]
    task = map_task(demo.scope().maps, student, student.measured[-1], "fc1")
    stored = demo.results.map(task.map_key, photo).entropy
    sigma = noise.grow(runner, task, photo.picture(), photo.key, ignore_progress)
    assert (sigma[0] == 0.01).all() and np.log(sigma[-1]).mean() + GAUSSIAN >= -2.8
    assert np.corrcoef(np.log(sigma[-1]).ravel(), stored.ravel())[0, 1] > 0.9

    low, high = np.quantile(stored, [0.1, 0.9])
    for region, words in ((stored < low, "keeps more"), (stored > high, "discards more")):
        found = noise.disturb(runner, task, photo.picture(), region, 0.05, ignore_progress)
        assert words in sentences.of_disturbance(found)
    whole = noise.disturb(runner, task, photo.picture(), stored < 0, 0.05, ignore_progress)
    assert "at most half" in sentences.of_disturbance(whole)


def test_first_learned():
    concepts = np.zeros((3, 16, 16), bool)
    concepts[[0, 2], 0, 0] = concepts[1:, 0, 1] = True
    assert dynamics.first_learned(concepts)[0, :3].tolist() == [0, 1, -1]


def test_the_detour_picture_gives_rho_and_the_gif_every_epoch():
    demo = Study(DEMO)
    (one,) = histories_of(
        demo,
        demo.scope().maps,
        [(demo.network("student"), "fc1")],
        demo.scope().photos.named["dog"],
        0.2,
    )
    results = kdviz.open_study(DEMO)
    rho = results.curves("student").rho[results.photos.index("dog"), -1]
    assert one.kept.sum() / (one.kept.sum() + one.dropped.sum()) == pytest.approx(rho)
    assert np.array_equal(one.first > 0, one.kept | one.dropped) and not (one.first == 0).any()
    with Image.open(
        io.BytesIO(
            training_gif(picture(), [one, one], {one.name: "#000000"}, 0.2, "as published", "é")
        )
    ) as gif:
        assert gif.n_frames == len(results.epochs("student")) and gif.width > 1024


@pytest.fixture
def gallery():
    """Student and baseline on four photos. The last has no foreground."""
    entropy, foreground = np.zeros((4, 2, 16, 16), np.float32), np.zeros((4, 16, 16), bool)
    foreground[:3, :8] = True
    for row, (ours, theirs, off) in enumerate([(1, 9, 0), (5, 4, 5), (3, 0, 1)]):
        entropy[row, 0, 0, :ours] = entropy[row, 1, 0, :theirs] = entropy[row, 0, 9, :off] = -1
    photos = [Photo(str(i), None, label) for i, label in enumerate(["ant", "bee", "ant", None])]
    networks = [Study(DEMO).network(name) for name in ("student", "baseline")]
    right = np.array([[1, 1], [1, 0], [0, 0], [np.nan, np.nan]])
    return Gallery(networks, [], photos, entropy, foreground, [], right, [(0, 1)])


@pytest.mark.parametrize(
    ("columns", "labels", "outcome", "order", "reverse", "rows"),
    [
        ([0, 1], [], "any", "name", False, [0, 1, 2, 3]),
        ([0, 1], [], "any", "N_fg", False, [1, 2, 0, 3]),
        ([0, 1], [], "any", "N_fg", True, [0, 2, 1, 3]),
        ([1], [], "any", "N_fg", False, [0, 1, 2, 3]),
        ([0], [], "any", "λ", False, [0, 2, 1, 3]),
        ([0], ["ant"], "any", "gap", True, [2, 0]),
        ([0, 1], [], "right", "name", False, [0]),
        ([0, 1], [], "wrong", "name", False, [1, 2]),
        ([0], [], "wrong", "name", False, [2]),
    ],
)
def test_the_gallery_filters_and_sorts(gallery, columns, labels, outcome, order, reverse, rows):
    counted = count_concepts(gallery.entropy, gallery.foreground, 0.2)
    lead = lead_of(gallery, counted, columns, [])
    keep = kept_rows(gallery, columns, lead, labels, outcome, None)
    assert arranged(sort_values(counted, lead, order), keep, reverse).tolist() == rows
