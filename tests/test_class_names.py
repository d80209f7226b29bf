"""Whether two names are one class."""

import unicodedata

import pytest
from timm.data import ImageNetInfo
from torchvision.models import ResNet18_Weights

from kdviz.data.classes import imagenet_names, numbered, places, told_apart
from kdviz.networks.prediction import Prediction

IDS = ImageNetInfo().label_names()
LONG = ImageNetInfo().label_descriptions()
SPELLINGS = {
    "ids": IDS,
    "long": LONG,
    "short": [name.split(",")[0] for name in LONG],
    "keras": [name.split(",")[0].replace(" ", "_") for name in LONG],
    "torchvision": ResNet18_Weights.DEFAULT.meta["categories"],
}


def test_form_case_and_underscores_make_no_other_class():
    names = [unicodedata.normalize("NFD", "CAFÉ"), "shiba_inu", "fox", None]
    assert places(names, ["Shiba Inu", "café"]).tolist() == [1, 0, -1, -1]
    assert places(["a", "A"], ["A", "B", "a"]).tolist() == [2, 0]


@pytest.mark.parametrize("among", SPELLINGS)
def test_every_spelling_of_imagenet_is_the_same_thousand_classes(among):
    for names in (*SPELLINGS.values(), list(map(str, range(1000)))):
        assert places(names, SPELLINGS[among]).tolist() == list(range(1000))
        assert places(names, ["background", *SPELLINGS[among]]).tolist() == list(range(1, 1001))
    assert places(SPELLINGS[among], list(map(str, range(1000)))).tolist() == list(range(1000))
    assert places(["background", *LONG], SPELLINGS[among]).tolist() == list(range(-1, 1000))


def test_imagenet_in_another_order_is_matched_by_name():
    swapped = [IDS[1], IDS[0], *IDS[2:]]
    assert places(swapped, LONG)[:3].tolist() == [1, 0, 2]
    backwards = SPELLINGS["torchvision"][::-1]
    assert places(backwards, LONG).tolist() == list(range(1000))[::-1]
    assert places(LONG, backwards).tolist() == list(range(1000))[::-1]


def test_names_that_imagenet_has_twice():
    names = ["Cardigan", "cardigan", "maillot", "maillot, tank suit", "n03126707", "crane"]
    assert places(names, LONG).tolist() == [264, 474, 638, 639, 517, -1]
    assert places(["Cardigan"], [IDS[474], IDS[0]]).tolist() == [-1]
    assert places(told_apart(LONG)[510:520], IDS).tolist() == list(range(510, 520))
    assert list(imagenet_names()) == SPELLINGS["torchvision"]


@pytest.mark.parametrize(
    "subset", [["n02102040", "n01440764"], ["English springer", "tench"], ["217", "0"]]
)
def test_a_subset_is_matched_both_ways(subset):
    assert places(subset, LONG).tolist() == [217, 0]
    assert {n: p for n, p in enumerate(places(LONG, subset)) if p >= 0} == {217: 0, 0: 1}


def test_a_list_of_ones_own_is_not_imagenets():
    assert places(["1", "n01443537", "Goldfish"], ["cat", "goldfish"]).tolist() == [-1, -1, 1]
    assert places(["1"], ["hen", "goldfish"]).tolist() == [-1]
    assert places(["goldfish", "n01440764"], ["0", "1", "2"]).tolist() == [-1, -1]
    assert places(["0", "1", "2"], LONG).tolist() == [-1, -1, -1]


def test_the_thousand_are_found_among_21000():
    large = ImageNetInfo("imagenet-21k-goog")
    ids, names = large.label_names(), large.label_descriptions()
    assert places(ids, names).tolist() == list(range(len(ids)))
    at = {one: place for place, one in enumerate(ids)}  # it lacks the teddy bear
    for spelled in (names, imagenet_names("imagenet-21k-goog")):
        assert places(LONG, spelled).tolist() == [at.get(one, -1) for one in IDS]


def test_classes_are_numbered_by_their_numbers_or_as_imagefolder_does():
    assert numbered(["10", "2", None, "1"]) == ("1", "2", "10")
    assert numbered(["ant", "Cat", "cat", "a", "A"]) == ("A", "Cat", "a", "ant")


@pytest.mark.parametrize(
    ("label", "said"),
    [
        ("tench", "✓ tench"),
        ("Tench", "✓ tench"),
        ("n01440764", "✓ tench"),
        ("great_white_shark", "✗ tench"),
        ("unicorn", "tench"),
        ("3", "tench"),
        (None, "tench"),
    ],
)
def test_one_prediction_is_judged_in_any_spelling_of_its_label(label, said):
    assert Prediction(0, 0.9, 1000).marked(imagenet_names(), label) == said
