"""Uploads, from their arrival to the saved study. The form itself is tested in the browser."""

import io

import pytest
from making import left_half, picture, save

from kdviz import KdvizError
from kdviz.networks.epochs import find_series, joined
from kdviz.study.staging import Staging


def test_uploaded_photos_keep_their_masks_and_none_overwrites_another(tmp_path):
    def file(name, content):
        return name, io.BytesIO(
            save(content, tmp_path / "scratch" / name.split("/")[-1]).read_bytes()
        )

    save(picture(seed=5), tmp_path / "earlier" / "cat.png")
    staging = Staging(photos=True)
    staging.add([file("dog.png", left_half()), file("dog.png", picture())], [tmp_path / "earlier"])
    again = [
        file("dog.png", picture()),
        file("cat.png", picture(seed=1)),
        file("top/../../up/a.jpg", picture()),
    ]
    staging.add(again, [tmp_path / "earlier"])
    assert sorted(staging.files) == ["cat (2).png", "dog.png", "masks/dog.png", "up/a.jpg"]
    staging.keep_only(["dog.png"])
    assert [path.name for path in staging.folder.rglob("*")] == ["dog.png"]
    staging.discard()
    assert not staging.folder.exists()


def test_checkpoints_in_two_places_are_one_run_unless_they_clash(tmp_path):
    one, two, twin, bare = (
        find_series(save("", tmp_path / name))
        for name in ("a/epoch_1.pt", "b/e2.pt", "c/ep1.pt", "d/final.pt")
    )
    assert list(joined([two, one]).files) == [1, 2]
    for other, words in ((twin, "two checkpoints of epoch 1"), (bare, "no epoch in its name")):
        with pytest.raises(KdvizError, match=words):
            joined([one, other])
