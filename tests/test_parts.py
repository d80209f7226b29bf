"""Finding parts, keeping them, and what may be claimed of them."""

import math

import numpy as np
import pytest
from making import kdviz_command, left_half, picture, save, unavailable
from PIL import Image
from scipy.stats import ttest_1samp

import kdviz
from kdviz.files.paths import DEMO, SHORTCUT
from kdviz.findings.parts import FLOOR, contrasts, floor_of, read_keeps
from kdviz.measure import planning
from kdviz.measure.runner import ModelRunner
from kdviz.parts import NO_PART, PARTS, PLACES, find_centres, keep
from kdviz.study.parts import name_part, read_parts
from kdviz.study.results import PartName
from kdviz.study.study import Study


@pytest.fixture
def described(monkeypatch):
    """A cell's colour stands in for DINOv2's key. The list grows with each picture described."""
    seen = []

    def descriptors(_, view):
        seen.append(view)
        return np.asarray(view.resize((16, 16), Image.Resampling.BOX), "f4").reshape(256, 3)

    monkeypatch.setattr(ModelRunner, "descriptors", descriptors)
    return seen


def measure(folder, *flags):
    ran = kdviz_command("measure", folder, "--allow-code", "--no-alterations", *flags)
    assert ran.code == 0, ran.err
    return ran


def names(folder):
    return read_parts(Study(folder), []).names


def test_planted_parts_are_found_whatever_their_place_and_the_same_each_time():
    random = np.random.default_rng(0)
    truth = random.integers(PARTS - 1, size=(12, 256))
    truth[:, random.choice(256, 4, replace=False)] = PARTS - 1  # as small as the tag
    keys = random.normal(size=(PARTS, 64))[truth] + random.normal(0, 0.1, (12, 256, 64))
    keys = (keys + 5 * PLACES @ random.normal(size=(3, 64))).astype("f4")
    centres = find_centres(keys)
    found = np.stack([centres.parts_of(own).numbers.ravel() for own in keys])
    assert len(set(zip(truth.flat, found.flat, strict=True))) == len(np.unique(found)) == PARTS
    assert (np.diff(np.bincount(found.ravel())) <= 0).all()
    assert np.array_equal(find_centres(keys).directions, centres.directions)


def test_keep_is_the_mean_entropy_less_that_of_the_part():
    random = np.random.default_rng(0)
    maps, numbers = random.normal(-2.8, 0.2, (3, 2, 16, 16)), random.integers(9, size=(3, 16, 16))
    maps[0, 1], numbers[2] = np.nan, NO_PART
    kept = keep(maps, numbers.astype(np.int8))
    for photo, epoch, part in np.ndindex(kept.shape):
        own, cells = maps[photo, epoch], numbers[photo] == part
        slowly = own.mean() - own[cells].mean() if cells.any() else math.nan
        assert kept[photo, epoch, part] == pytest.approx(slowly, nan_ok=True)
    assert keep(maps[:0], numbers[:0]).shape == (0, 2, PARTS)


def test_a_new_photo_is_given_the_parts_that_are_there(study, described, monkeypatch):
    with pytest.raises(kdviz.KdvizError, match="--parts"):
        kdviz.open_study(study).parts()
    monkeypatch.setattr(planning, "CLUSTERED", 1)
    assert "2 of 2 photos have their parts" in measure(study, "--no-maps", "--parts").out
    first = kdviz.open_study(study).parts()
    assert first.shape == (2, 16, 16) and set(first.flat) == set(range(PARTS))
    name_part(Study(study), 3, " red  things ")

    save(picture(seed=7), study / "photos" / "zero.png")
    assert (kdviz.open_study(study).parts()[2] == NO_PART).all()
    measure(study, "--no-maps", "--parts")
    parts = kdviz.open_study(study).parts()
    assert np.array_equal(parts[:2], first) and parts.min() == 0 and len(described) == 3
    assert names(study) == {3: PartName("red things", False)}


def test_found_anew_a_part_keeps_its_name_only_if_it_is_the_same(study, described, monkeypatch):
    def with_keys(keys):
        monkeypatch.setattr(ModelRunner, "descriptors", lambda *_: keys.astype("f4"))
        measure(study, "--no-maps", "--new-parts")
        return kdviz.open_study(study).parts()[0].ravel()

    random = np.random.default_rng(0)
    kinds, truth = random.normal(size=(PARTS + 1, 256)), random.integers(PARTS, size=256)
    before = with_keys(kinds[truth])
    for kind, text in enumerate(("stays", "goes")):
        name_part(Study(study), int(before[truth == kind][0]), text, is_model_labelled=True)
    after = with_keys(kinds[np.where(truth == 1, PARTS, truth)])
    assert names(study) == {after[truth == 0][0]: PartName("stays", True)}


def test_the_table_has_each_networks_keep_and_its_difference(study, described):
    for number in range(4):
        save(picture(seed=number + 2), study / "photos" / f"{number}.png")
        save(left_half(), study / "photos" / f"{number}_mask.png")
    for role in ("student", "baseline"):
        for epoch in (0, 1):
            (study / role / f"epoch_{epoch}.pt").unlink()
    measure(study, "--parts")
    results = kdviz.open_study(study)
    rows = {(row["network"], row["part"]): row for row in results.findings()["parts"]}
    assert len(rows) == 3 * PARTS and rows["teacher", 0]["difference"] is None

    def kept(network):
        both = zip(results.maps(network)[:, -1], results.parts(), strict=True)
        return np.array([own.mean() - own[parts == 0].mean() for own, parts in both])

    row, differences = rows["student", 0], kept("student") - kept("teacher")
    span = ttest_1samp(differences, 0).confidence_interval()
    wanted = 6, kept("student").mean(), differences.mean(), *span
    got = [row[column] for column in ("photos", "keep", "difference", "low", "high")]
    assert got == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize(
    ("part", "text", "words"),
    [
        (16, "a", "no part 16"),
        (1, "a" * 41, "at most 40"),
        (1, "heads", "called 'heads' already"),
        (1, "part 2", "Part 2 is called"),
    ],
)
def test_a_bad_name_is_refused(part, text, words):
    name_part(study := Study(SHORTCUT), 0, "heads")
    with pytest.raises(kdviz.KdvizError, match=words):
        name_part(study, part, text)


def test_one_pair_needs_the_floor_and_five_photos():
    ours = np.random.default_rng(0).normal(0, 0.01, (1, 20, PARTS))
    ours[..., :5] += [0.2, -0.2, 0.05, 0.2, np.nan]
    ours[:, 4:, 3] = np.nan
    verdicts = [one.verdict for one in contrasts(ours, 0 * ours, floor=0.1)]
    assert verdicts[:5] == ["gained", "lost", "not settled", "not settled", "no data"]
    assert contrasts(ours, 0 * ours, floor=0)[2].verdict == "gained"
    assert floor_of([np.tile([-3.0, -2.6], (1, 16, 8))]) == pytest.approx(0.2 * FLOOR)


@pytest.mark.parametrize(("seeds", "by_seed"), [(1, 0), (3, 1)])
def test_equal_networks_seldom_get_a_claim_on_any_of_the_parts(seeds, by_seed):
    """Without the correction, or with an interval over photos alone, most of these would."""
    random, claims = np.random.default_rng(0), 0
    for _ in range(60):
        own = random.normal(0, by_seed, (seeds, 1, PARTS)) + random.normal(size=(seeds, 20, PARTS))
        claims += any(one.is_claim for one in contrasts(own, 0 * own, floor=0))
    assert claims <= 6


def test_the_cheats_gain_the_tag_most_and_the_demo_is_judged_over_its_seeds():
    cheat, demo = Study(SHORTCUT), Study(DEMO)
    assert not planning.without_parts(cheat) and not planning.without_parts(demo)
    keeps = read_keeps(cheat, cheat.scope())
    relied = {
        group.name: [keeps.parts.name(one.part) for one in group.relied_on()][:1]
        for group in keeps.groups
    }
    assert relied == {
        "teacher": [],
        "student": ["the tag"],
        "shuffled": [],
        "baseline": ["the tag"],
    }
    rows = kdviz.open_study(DEMO).findings()["method_parts"]
    assert {(row["seeds"], row["floor"], row["name_is_model_labelled"]) for row in rows} == {
        (5, None, True)
    }


def test_dinov2_gives_the_demos_dog_its_stored_parts_and_finds_it():
    runner, study = ModelRunner("cpu"), Study(DEMO)
    photo = study.scope().photos.named["dog"]
    try:
        keys = runner.descriptors(photo.picture())
    except kdviz.KdvizError as error:
        unavailable(error)
    stored = read_parts(study, [photo])
    assert np.mean(stored.centres.parts_of(keys).numbers == stored.cells.numbers) > 0.97
    found = runner.foreground(photo.picture())
    truth = np.asarray(Image.fromarray(photo.mask()).resize((224, 224)))
    assert (found & truth).sum() / (found | truth).sum() > 0.7
