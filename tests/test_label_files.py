"""Classes that are kept in a file."""

import pytest
from making import save
from test_layouts import listed
from test_splits import labels, put

from kdviz import KdvizError
from kdviz.errors import ChoiceError


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("labels.csv", "image_id,label\n0,dog\n1,cat\n"),
        ("truth.csv", ",File Name,Class\n1,0.png,dog\n0,1.PNG,cat\n"),
        ("anything.csv", "id;breed\r\n0;dog\r\n1;cat\r\n"),
        ("labels.csv", "0.png,dog\n1.png,cat\n"),
        ("labels.tsv", "path\tcategory\nC:\\set\\images\\0.png\tdog\nimages/1.png\tcat\n"),
        (
            "images/metadata.jsonl",
            '{"file_name": "0.png", "label": "dog"}\n\n{"file_name": "1.png", "label": "cat"}',
        ),
        ("meta/val.txt", "0.png dog\n1.png  cat\n"),
        ("val_annotations.txt", "0.png\tdog\t0\t3\t40\t40\n1.png\tcat\t1\t1\t9\t9\n"),
    ],
)
@pytest.mark.parametrize("opened", [".", "images"])
def test_a_label_file_gives_the_classes(tmp_path, name, text, opened):
    put(tmp_path, "images/0", "images/1")
    save(text, tmp_path / name)
    save("image_id,label\n0,cat\n1,cat\n", tmp_path / "sample_submission.csv")
    listing = listed(tmp_path / opened)
    assert [photo.label for photo in listing.photos] == ["dog", "cat"]
    assert (listing.classes, listing.left_out) == (("cat", "dog"), [])


def test_numbers_in_a_label_file_are_the_order_of_the_classes(tmp_path):
    put(tmp_path, "a", "b", "c")
    save("id,label\na,0.0\nb,3.0\nc,1.0\n", tmp_path / "labels.csv")
    assert listed(tmp_path).classes == ("0", "1", "2", "3")
    save("id,class,label\na,rock,0\nb,paper,1\nc,rock,0\ngone,axe,2\n", tmp_path / "labels.csv")
    assert listed(tmp_path).classes == ("rock", "paper", "axe")
    assert "gone is listed" in str(listed(tmp_path).left_out[0])


@pytest.mark.parametrize(
    "files",
    [
        {"train.csv": "id,label\na,ant\nb,bee\n", "val.csv": "id,label\nc,bee\n"},
        {"all.csv": "id,label,split\na,ant,train\nb,bee,train\nc,bee,test\n"},
    ],
)
def test_label_files_give_splits_too(tmp_path, files):
    put(tmp_path, "a", "b", "c")
    for name, text in files.items():
        save(text, tmp_path / name)
    assert (labels(tmp_path), listed(tmp_path).classes) == ({"c": "bee"}, ("ant", "bee"))


def test_a_list_without_classes_gives_a_split_of_class_folders(tmp_path):
    put(tmp_path, "images/pie/1", "images/pie/2", "images/tea/1")
    save("pie/1\ntea/1\n", tmp_path / "meta/train.txt")
    save("pie/2\n", tmp_path / "meta/test.txt")
    assert (labels(tmp_path), listed(tmp_path).classes) == ({"images/pie/2": "pie"}, ("pie", "tea"))


@pytest.mark.parametrize("opened", [".", "test"])
def test_each_split_takes_its_own_rows_though_the_files_have_the_same_names(tmp_path, opened):
    put(tmp_path, "train/0", "train/1", "test/0")
    save("file,label\n0.png,ant\n1.png,bee\n", tmp_path / "train.csv")
    save("file,label\n0.png,bee\n", tmp_path / "test.csv")
    listing = listed(tmp_path / opened)
    assert [photo.label for photo in listing.photos] == ["bee"]
    assert (listing.classes, listing.left_out) == (("ant", "bee"), [])


def test_where_only_the_training_photos_have_labels_it_asks(tmp_path):
    put(tmp_path, "train_images/a", "test_images/b")
    save("id,label\na,ant\n", tmp_path / "train.csv")
    with pytest.raises(ChoiceError):
        listed(tmp_path)
    assert labels(tmp_path, split="train") == {"train_images/a": "ant"}


def test_imagenets_list_of_indices_meets_its_training_folders(tmp_path):
    put(tmp_path, "train/n01440764/a", "train/n02102040/a", "val/b")
    save("b.png 217\n", tmp_path / "meta/val.txt")
    assert labels(tmp_path) == {"val/b": "n02102040"}


@pytest.mark.parametrize(
    ("photos", "text", "said"),
    [
        (("a", "b"), "id,label\na,ant\na,bee\n", "two different rows for a"),
        (("a", "b"), "id,label,class\na,ant,x\nb,bee,x\n", "columns label and class"),
        (("one/a", "one/b", "two/c"), "id,label\na,ant\nb,bee\n", "rename it photos.csv"),
        (("one/a", "two/a"), "id,label\na,ant\n", "may be one/a.png or two/a.png"),
    ],
)
def test_an_ambiguous_label_file_is_refused(tmp_path, photos, text, said):
    put(tmp_path, *photos)
    save(text, tmp_path / "labels.csv")
    with pytest.raises(KdvizError, match=said):
        listed(tmp_path)


def test_captions_are_no_classes(tmp_path):
    put(tmp_path, "a", "b")
    save("image,caption\na.png,A dog runs\nb.png,A cat sleeps\n", tmp_path / "texts.csv")
    assert labels(tmp_path) == {"a": None, "b": None}
    assert "gives these photos no class" in str(listed(tmp_path).notes[0])
