import shutil
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from making import edit, kdviz_command, left_half, picture, save
from PIL import Image

from kdviz.data import alterations, photos
from kdviz.data.alterations import OF_ANY_PHOTO, PAINTED_OUT, SWAPPED, Cutout
from kdviz.data.editing import on_whole
from kdviz.data.inputs import InputSpec, View
from kdviz.data.photos import HeldPicture, Photo
from kdviz.data.tags import taggings
from kdviz.files.digests import key
from kdviz.files.paths import SHORTCUT
from kdviz.findings.alterations import alteration_rows, read_alterations
from kdviz.findings.interventions import swap_outcomes
from kdviz.findings.report import gather, report
from kdviz.measure import on_demand, planning
from kdviz.reports.alterations import swap_section
from kdviz.study.altered import alterations_of, altered_photos
from kdviz.study.study import Study

RED, GREEN, BLUE, YELLOW = (200, 0, 0), (0, 200, 0), (0, 0, 200), (200, 200, 0)
NAMES = [one.name for one in (*OF_ANY_PHOTO, SWAPPED, PAINTED_OUT)]

# Its class is the strongest channel in the right quarter, which is background.
BY_BACKGROUND = """
from torch import nn

class Colour(nn.Module):
    def forward(self, x):
        return x[..., 24:].mean(dim=(2, 3))

def make():
    same, head = nn.Conv2d(3, 3, 1, bias=False), nn.Linear(3, 3, bias=False)
    nn.init.dirac_(same.weight), nn.init.eye_(head.weight)
    return nn.Sequential(same, Colour(), head)
"""
MANIFEST = """
format = 2
classes = ["ant", "bee", "cow"]
[images]
folder = "photos"
"""
NETWORK = """
[networks.{0}]
role = "{0}"
model = "net.py:make"
layers = ["0"]
size = 32
fit = "squeeze"
mean = [0.5, 0.5, 0.5]
std = [0.5, 0.5, 0.5]
"""


def halves(left, right, size=(64, 48)):
    return Image.fromarray(np.where(left_half(*size)[..., None], left, right).astype(np.uint8))


def add_photo(folder, label, number):
    colour = {"ant": RED, "bee": GREEN, "cow": BLUE}[label]
    save(halves((number, 250, 250), colour), folder / "photos" / label / f"{number}.png")
    save(left_half(), folder / "photos" / label / f"{number}_mask.png")


@pytest.fixture
def by_background(tmp_path):
    save(BY_BACKGROUND, tmp_path / "net.py")
    save(MANIFEST + NETWORK.format("teacher") + NETWORK.format("student"), tmp_path / "study.toml")
    for number, label in enumerate(["ant", "bee", "cow"] * 2):
        add_photo(tmp_path, label, number)
    return tmp_path


def measure_outputs(folder, *flags):
    ran = kdviz_command("measure", folder, "--allow-code", "--no-maps", *flags)
    assert ran.code == 0, ran.err
    return Study(folder)


def seen(alteration, whole, size):
    spec = InputSpec(size, 0.875, "bilinear", "RGB", (0.5,) * 3, (0.5,) * 3)
    photo = Photo("one", None, digest="0")
    shrunk = spec.shrunk(whole)
    assert spec.fitted(shrunk, whole.size) == spec.fitted(whole)
    altered = spec.fitted(alteration.on(photo).altered(shrunk, None), whole.size)
    return np.asarray(altered, float), np.asarray(spec.fitted(whole), float)


@pytest.mark.parametrize(("photo", "size"), [(32, 224), (32, 28), (960, 32), (960, 224)])
def test_each_alteration_reaches_the_network_at_any_size(photo, size):
    whole = picture(32, 32).resize((photo, photo), Image.Resampling.NEAREST)
    for one in OF_ANY_PHOTO:
        after, before = seen(one, whole, size)
        assert np.sqrt(np.square(after - before).mean()) > 5, one.name
        assert (seen(one, whole, size)[0] == after).all()


def test_noise_keeps_its_strength_on_a_large_photo():
    after, _ = seen(alterations.NOISE, Image.new("RGB", (2000, 1500), (128,) * 3), 64)
    assert after.std() == pytest.approx(alterations.NOISE_LEVELS, rel=0.05)


@pytest.mark.parametrize("one", OF_ANY_PHOTO, ids=NAMES[:-2])
def test_an_alteration_says_if_it_looks_weaker_on_more_pixels(one):
    held = HeldPicture("1", picture(64, 64).resize((512, 512), Image.Resampling.NEAREST))
    photo = Photo("one", None, packed=held, digest="1")

    def strength(side):
        before, after = (p.whole(side).resize((64, 64)) for p in (photo, one.on(photo)))
        return np.abs(np.asarray(after, float) - np.asarray(before)).mean()

    assert (strength(512) < 0.7 * strength(64)) == one.is_per_pixel


def test_a_map_gets_noise_as_strong_as_the_outputs_do():
    spec = InputSpec(32, 0.875, "bilinear", "RGB", (0.5,) * 3, (0.5,) * 3)
    held = HeldPicture("0", Image.new("RGB", (640, 480), (128,) * 3))
    photo = Photo("one", None, view=View.of([spec]), packed=held, digest="0")
    network = SimpleNamespace(spec=SimpleNamespace(input=spec))
    mapped = spec.squeezed(on_demand.picture_of(alterations.NOISE.on(photo), network))
    assert np.std(mapped) == pytest.approx(alterations.NOISE_LEVELS, rel=0.1)


def test_a_mask_of_the_view_takes_its_place_in_the_whole_photo():
    expected = np.zeros((40, 80), bool)
    expected[10:30, 30:40] = True
    assert np.array_equal(on_whole(left_half(), View(((1.0, 0.5),)), (80, 40)), expected)


def test_an_object_is_painted_out_or_set_on_a_background_without_its_own(tmp_path):
    def cutout(name, *colours):
        photo = Photo(name, save(halves(*colours), tmp_path / f"{name}.png"), digest=name)
        return Cutout(photo, "left", left_half)

    own, other = cutout("own", RED, GREEN), cutout("other", YELLOW, BLUE)
    painted = np.asarray(PAINTED_OUT.of(own).on(own.photo).whole(), int)
    assert np.abs(painted - GREEN).max() <= 3
    swapped = np.asarray(SWAPPED.of(own, other).on(own.photo).whole(), int)
    assert np.abs(swapped - np.asarray(halves(RED, BLUE))).max() <= 3
    remasked = Cutout(other.photo, "another mask", left_half)
    variants = [(own, other), (own, remasked), (own, cutout("third", RED, RED))]
    assert len({SWAPPED.of(*one).on(own.photo).whole_key for one in variants}) == 3


def test_a_tag_has_the_key_that_it_had_in_format_1():
    photo = Photo("one", None, "ant", digest="0")
    right, wrong, none = taggings(("ant", "bee")).values()
    tagged = wrong.on(right.on(photo))
    assert tagged.whole_key == key("0", None, (0, 255, 255), wrong.tag(photo).corner)
    assert none.on(tagged).whole_key == photo.whole_key


def test_a_network_that_goes_by_the_background_loses_everything_in_the_swap(
    by_background, monkeypatch
):
    opened, open_picture = Counter(), photos.open_picture
    monkeypatch.setattr(photos, "open_picture", lambda p: opened.update([p]) or open_picture(p))
    study = measure_outputs(by_background)
    assert list(opened.values()) == [1] * 6
    rows = {
        r.alteration: r for r in alteration_rows(study, study.scope()) if r.network == "student"
    }
    assert list(rows) == NAMES and {row.photos for row in rows.values()} == {6}
    swap, painted = rows[SWAPPED.name], rows[PAINTED_OUT.name]
    assert (swap.accuracy, swap.change, swap.agreement, swap.unchanged) == (0, -1, 1, 0)
    assert swap.change_low == -1 and swap.change_high < 0
    assert (painted.accuracy, painted.change) == (1, 0)
    assert painted.change_low < 0 < painted.change_high
    assert rows["grey"].accuracy == pytest.approx(1 / 3)

    every = study.scope().all_photos
    measured, cutouts = altered_photos(study, every), study.foregrounds.cutouts(every.listed)
    for row, photo in enumerate(measured.sample):  # Compare shows the photos that were measured
        shown = alterations_of(study, every, photo, cutouts[photo.name])
        assert shown == {one: own[row] for one, own in measured.by_alteration.items()}
    assert (*alterations_of(study, every, photo, None),) == OF_ANY_PHOTO

    before = alteration_rows(study, study.scope())
    shutil.rmtree(by_background / "photos")
    study = Study(by_background)
    assert repr(alteration_rows(study, study.scope())) == repr(before)


def test_a_new_photo_or_mask_redoes_only_what_it_is_part_of(by_background):
    def pending():
        study = Study(by_background)
        tasks = planning.pending_outputs(study, study.scope(), alterations=True)
        return {photo for task in tasks for photo in task.photos}

    study = measure_outputs(by_background)
    assert not pending()
    first = study.scope().photos.listed[0]
    study.foregrounds.edit(first, ~left_half())
    assert pending() and all(first in photo.alterations[-1].sources for photo in pending())
    study.foregrounds.edit(first, None)
    for number, label in enumerate(["ant", "bee", "cow"], 10):
        add_photo(by_background, label, number)
    assert len(pending()) == 3 * (1 + len(NAMES))


def test_alterations_can_be_left_out(by_background):
    study = measure_outputs(by_background, "--no-alterations")
    assert not alteration_rows(study, study.scope())


def test_a_network_with_no_classes_is_judged_by_unaltered_neighbours(by_background):
    edit(by_background / "net.py", ", head)", ")")
    edit(by_background / "study.toml", 'classes = ["ant", "bee", "cow"]', "")
    edit(by_background / "net.py", ".mean(dim=(2, 3))", ".mean(dim=3)")
    study = measure_outputs(by_background)
    every = read_alterations(study, study.scope(), study.networks["student"])
    named = {one.alteration: one for one in every}
    assert named[SWAPPED].change.mean == -1 and named[PAINTED_OUT].change.mean == 0
    assert named[PAINTED_OUT].cosine == pytest.approx(1, abs=0.01)
    assert (named[SWAPPED].cosine < 0.5).all()


def test_the_swap_is_set_beside_the_ratio_as_it_falls():
    study = Study(SHORTCUT)
    made = report(gather(study, study.scope()), 0.2)
    _, table = swap_section(made).blocks
    shown = {row[0]: dict(zip(table.headings, row, strict=True)) for row in table.rows}
    for one in made.networks:
        assert shown[one.network]["λ"][0] == f"{one.ratio:.2f}"
    assert shown["student"]["Background swapped"][0] == "−100.0%"  # it reads the other photo's tag
    assert shown["student"]["Object painted out"][0] == "+0.0%"

    name, (_, student, baseline) = next(iter(made.pairs.items()))
    assert student.ratio > baseline.ratio
    for change, outcome in ((-0.1, 1), (-0.3, -1), (-0.2, 0)):
        changes = {student.network: change, baseline.network: -0.2}
        rows = [replace(r, change=changes.get(r.network, 0)) for r in made.evidence.alterations]
        assert swap_outcomes({name: made.pairs[name]}, rows) == [outcome]
