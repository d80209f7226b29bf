"""Datasets in their own layouts."""

import base64
import json
import os

import numpy as np
import pytest
from making import left_half, make_photos, picture, save
from PIL import Image, ImageOps
from pycocotools import mask as coco

from kdviz import KdvizError
from kdviz.data.dataset import ImagesSpec, detect_layout, list_photos
from kdviz.grid import foreground_cells


def listed(folder, **settings):
    return list_photos(ImagesSpec(folder=".", **settings), folder)


def by_name(folder, **settings):
    return {photo.name: photo for photo in listed(folder, **settings).photos}


def bounds(mask):
    rows, columns = np.nonzero(mask)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


@pytest.mark.parametrize(
    ("photo", "mask", "opened"),
    [
        ("dog.JPG", "dog_mask.png", "."),
        ("dog.jpg", "Dog.mask.PNG", "."),
        ("dog.jpg", "masks/dog.png", "."),
        ("dog.jpg", "masks/dog.jpg.png", "."),
        ("images/dog.jpg", "masks/dog.png", "."),
        ("images/dog.jpg", "masks/dog_mask.png", "images"),
        ("pets/dog.jpg", "masks/pets/dog.png", "."),
    ],
)
def test_masks_beside_photos(tmp_path, photo, mask, opened):
    save(picture(), tmp_path / photo)
    save(left_half(), tmp_path / mask)
    for junk in (".DS_Store", "Thumbs.db", "._dog.jpg", "__MACOSX/dog.jpg"):
        save("junk", tmp_path / junk)
    (found,) = listed(tmp_path / opened).photos
    assert np.array_equal(found.mask(), left_half())
    assert found.label == ("pets" if "pets" in photo else None)


def test_a_photo_of_a_mask_is_a_photo(tmp_path):
    save(picture(), tmp_path / "face_mask.jpg")
    assert by_name(tmp_path)["face_mask"].mask() is None


@pytest.mark.parametrize(
    "table",
    [
        "file,label,author\none.png,bee,Zoë\ngone.png,ant,\n",
        "\ufeffFile;Label;Author\r\n\r\none.png;bee;Zoë\r\ngone.png;ant;\r\n;;\r\n",
        "My photos\nlabel\t file\tauthor\nbee \tONE\tZoë\nant\tgone\n",
    ],
)
def test_a_table_gives_classes_and_credits(tmp_path, table):
    make_photos(tmp_path)
    (tmp_path / "photos.csv").write_bytes(table.encode())
    listing = listed(tmp_path)
    assert [(p.label, p.credit) for p in listing.photos] == [("bee", "Zoë"), (None, "")]
    assert len(listing.left_out) == 1


def test_a_sample_survives_more_photos(tmp_path):
    make_photos(tmp_path, "abcdefgh")
    before = set(by_name(tmp_path, limit=4))
    make_photos(tmp_path, "z")
    assert len(before) == 4 and len(before & set(by_name(tmp_path, limit=4))) >= 3


def voc_xml(*objects):
    def box(corners):
        tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=True)
        return f"<bndbox>{''.join(f'<{tag}>{value}</{tag}>' for tag, value in tags)}</bndbox>"

    part = f"<part><name>head</name>{box((2, 2, 3, 3))}</part>"
    items = (
        f"<object>{part}<name>{name}</name><difficult>{hard}</difficult>{box(corners)}</object>"
        for name, hard, corners in objects
    )
    return f"<annotation>{''.join(items)}</annotation>"


@pytest.fixture
def voc(tmp_path):
    for name in "ab":
        save(picture(), tmp_path / f"JPEGImages/{name}.jpg")
    save(
        voc_xml(("dog", 0, (11, 5, 30.0, 24)), ("cat", 1, (1, 1, 9, 9))),
        tmp_path / "Annotations/a.xml",
    )
    save(
        voc_xml(("cat", 0, (1, 1, 9, 9)), ("dog", 0, (41, 1, 99, 9))),
        tmp_path / "Annotations/b.xml",
    )
    save("\ufeffa\r\ngone\r\n\r\n", tmp_path / "ImageSets/Main/val.txt")
    save("a -1\nb  1\n", tmp_path / "ImageSets/Main/cat_val.txt")
    return tmp_path


def test_voc_boxes(voc):
    photos = by_name(voc, split="all", each_object=True)
    assert {name: p.label for name, p in photos.items()} == {
        "a": "dog",
        "b (1)": "cat",
        "b (2)": "dog",
    }
    assert bounds(photos["a"].mask()) == (10, 4, 30, 24)
    assert bounds(photos["b (2)"].mask()) == (40, 0, 64, 9)
    assert by_name(voc, crop=1.2)["a"].picture().size == (24, 24)
    assert list(by_name(voc, split="all", labels=["cat"], crop=1)) == ["b (1)"]
    assert list(by_name(voc, split="cat_val", crop=1)) == ["b (1)", "b (2)"]


def test_an_uncropped_voc_photo_counts_once_for_the_class_that_covers_most(voc):
    assert {n: p.label for n, p in by_name(voc, split="all").items()} == {"a": "dog", "b": "dog"}
    assert bounds(by_name(voc, split="all", labels=["cat"])["b"].mask()) == (0, 0, 9, 9)


def test_voc_is_scored_on_its_held_out_list_with_the_classes_of_training(voc):
    save("b\n", voc / "ImageSets/Main/train.txt")
    listing = listed(voc)
    assert ([p.name for p in listing.photos], listing.classes) == (["a"], ("cat", "dog"))


@pytest.mark.parametrize(("cat", "dog"), [(8, 12), (2, 1)])
def test_a_voc_mask_gives_the_objects_own_class_alone(voc, cat, dog):
    classes = np.zeros((48, 64), np.uint8)
    classes[:9, :9], classes[:9, 44:], classes[:3, 40:44] = cat, dog, cat
    save(classes, voc / "SegmentationClass/b.png")
    assert np.array_equal(by_name(voc, split="all")["b"].mask(), classes == dog)
    assert np.array_equal(by_name(voc, split="all", labels=["cat"])["b"].mask(), classes == cat)


def test_a_list_with_missing_photos_uses_the_rest(voc):
    listing = listed(voc, split="VAL")
    assert [photo.name for photo in listing.photos] == ["a"]
    assert [(one.kind, one.subject) for one in listing.left_out] == [("left out", "gone")]
    with pytest.raises(KdvizError, match="no split 'vall'"):
        listed(voc, split="vall")


def test_voc_masks_go_before_boxes(voc):
    classes = np.where(left_half(), 1, 0).astype(np.uint8)
    classes[:, 32:34] = 255
    save(classes, voc / "SegmentationClass/a.png")
    assert np.array_equal(by_name(voc)["a"].mask(), left_half())
    assert bounds(by_name(voc, foreground="box")["a"].mask()) == (10, 4, 30, 24)


@pytest.mark.parametrize(
    "xml", ["<annotation>", '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', voc_xml(("cat", 0, "wxyz"))]
)
def test_a_bad_annotation_is_left_out_by_name(voc, xml):
    save(xml, voc / "Annotations/b.xml")
    listing = listed(voc, split="all")
    assert len(listing.photos) == 1 and "b.xml" in str(listing.left_out[0])


def test_ilsvrc_det(tmp_path):
    save(picture(), tmp_path / "Data/DET/train/n01/n01_7.JPEG")
    save(voc_xml(("n01", 0, (0, 4, 29, 23))), tmp_path / "Annotations/DET/train/n01/n01_7.xml")
    save("n01/n01_7 1\n", tmp_path / "ImageSets/DET/train.txt")
    (photo,) = listed(tmp_path, split="train").photos
    assert (detect_layout(tmp_path), photo.label) == ("ilsvrc", "n01")
    assert bounds(photo.mask()) == (0, 4, 30, 24)


def test_cub_boxes_then_segmentations(tmp_path):
    cub = tmp_path / "CUB_200_2011"
    for name, text in {
        "images": "61 014.Indigo/x.jpg\n70 002.Laysan/y.jpg\n71 002.Laysan/gone.jpg\n",
        "classes": "2 002.Laysan\n14 014.Indigo\n",
        "image_class_labels": "70 2\n61 14\n71 2\n",
        "bounding_boxes": "61 10.0 4.0 100.0 20.0\n70 1 1 5 5\n71 1 1 5 5\n",
        "train_test_split": "61 0\n70 1\n71 1\n",
    }.items():
        save(text, cub / f"{name}.txt")
    for file in ("014.Indigo/x.jpg", "002.Laysan/y.jpg"):
        save(picture(), cub / "images" / file)
    (photo,) = listed(cub).photos
    assert listed(cub).classes == ("002.Laysan", "014.Indigo")
    assert (photo.label, bounds(photo.mask())) == ("014.Indigo", (10, 4, 64, 24))
    assert len(listed(cub, split="train").left_out) == 1
    save(
        np.where(left_half(), 204, 51).astype(np.uint8), tmp_path / "segmentations/014.Indigo/x.png"
    )
    assert np.array_equal(by_name(cub)["x"].mask(), left_half())


def test_oxford_pets(tmp_path):
    save(picture(), tmp_path / "images/shiba_inu_1.jpg")
    trimap = np.where(left_half(), 1, 2).astype(np.uint8)
    trimap[:, 32:36] = 3
    save(trimap, tmp_path / "annotations/trimaps/shiba_inu_1.png")
    save(
        "#Image CLASS-ID\nshiba_inu_1 1 1 1\nshiba_inu_2 1 1 1\n", tmp_path / "annotations/list.txt"
    )
    listing = listed(tmp_path)
    assert (listing.photos[0].label, len(listing.left_out)) == ("shiba_inu", 1)
    assert np.array_equal(listing.photos[0].mask(), left_half())


def test_coco_polygons_and_crowds(tmp_path):
    save(picture(), tmp_path / "val2017/1.jpg")
    packed = coco.encode(np.asfortranarray(left_half()[:, ::-1] & (np.arange(64) >= 60), np.uint8))
    shapes = [
        (1, [[16, 0, 32, 0, 32, 48, 16, 48]]),
        (1, {"size": [48, 64], "counts": [0, 48 * 16, 48 * 48]}),
        (9, {"size": [48, 64], "counts": packed["counts"].decode()}),
    ]
    dataset = {
        "images": [{"id": 5, "file_name": "1.jpg"}, {"id": 6, "file_name": "gone.jpg"}],
        "categories": [{"id": 1, "name": "person"}, {"id": 9, "name": "boat"}],
        "annotations": [
            {"image_id": 5, "category_id": c, "segmentation": s, "area": 9, "bbox": [2, 3, 4, 5]}
            for c, s in shapes
        ],
    }
    save(json.dumps(dataset), tmp_path / "annotations/instances_val2017.json")
    photo = by_name(tmp_path)["1"]
    assert photo.label == "person" and np.array_equal(photo.mask(), left_half())
    assert bounds(by_name(tmp_path, labels=["boat"])["1"].mask()) == (60, 0, 64, 48)
    assert bounds(by_name(tmp_path, foreground="box")["1"].mask()) == (2, 3, 6, 8)


def test_labelme_shapes(tmp_path):
    save(picture(), tmp_path / "photos/p.jpg")
    patch = base64.b64encode(
        save(np.ones((3, 4), bool), tmp_path / ".patch.png").read_bytes()
    ).decode()
    shapes = [
        {"label": "a", "points": [[20, 20], [2, 2]], "shape_type": "rectangle"},
        {"label": "b", "points": [[40, 30], [45, 30]], "shape_type": "circle"},
        {"label": "c", "points": [[50, 2], [60, 2], [60, 9]], "shape_type": "polygon"},
        {"label": "d", "points": [[5, 40], [8, 42]], "shape_type": "mask", "mask": patch},
        {"label": "e", "points": [[0, 47], [63, 47]], "shape_type": "line"},
        {"label": "__ignore__", "points": [[0, 0], [63, 47]], "shape_type": "rectangle"},
    ]
    save(
        json.dumps({"shapes": shapes, "imagePath": "..\\photos\\p.jpg"}), tmp_path / "labels/p.json"
    )
    (photo,) = listed(tmp_path).photos
    mask = photo.mask()
    assert photo.label == "a"
    assert mask[10, 10] and mask[34, 40] and mask[3, 58] and mask[40:43, 5:9].all()
    assert not (mask[47].any() or mask[34, 44] or mask[8, 51])


@pytest.mark.parametrize(
    ("folder", "layout", "photos"),
    [
        ("VOC2007", "voc", 3159),  # 2,250 of them animals
        ("VOC2012", "voc", 8),
        ("CUB_200_2011", "cub", 297),
        ("oxford-iiit-pet", "pets", 77),
        ("coco", "coco", 6),
        ("labelme", "labelme", 3),
    ],
)
def test_real_datasets(real_data, folder, layout, photos):
    assert detect_layout(real_data / folder) == layout
    found = listed(real_data / folder, split="all", each_object=True).photos
    assert len(found) == photos
    animals = ("bird", "cat", "cow", "dog", "horse", "sheep")
    assert folder != "VOC2007" or sum(photo.label in animals for photo in found) == 2250
    cells = [foreground_cells(photo.mask()).sum() for photo in found[:80]]
    assert 0 < np.median(cells) < 256


def test_files_in_another_letter_case_read_as_the_clean_ones(tmp_path):
    box = "<BndBox><XMin>1</XMin><YMin>1</YMin><XMax>9</XMax><YMax>9</YMax></BndBox>"
    hard = f"<Object><Name>cat</Name><Difficult>1</Difficult>{box}</Object>"
    save(f"<A><Object><Name>dog</Name>{box}</Object>{hard}</A>", tmp_path / "voc/Annotations/a.XML")
    save(picture(), tmp_path / "voc/JPEGImages/a.JPG")
    save("\ufeffA\r\n\r\n", tmp_path / "voc/ImageSets/Main/VAL.TXT")
    save(picture(), tmp_path / "plain/a.png")
    save("File,Label\nA.PNG,dog\n", tmp_path / "plain/Photos.CSV")
    for spec in (ImagesSpec(folder="voc", split="val"), ImagesSpec(folder="plain")):
        listing = list_photos(spec, tmp_path)
        assert [(p.name, p.label) for p in listing.photos] == [("a", "dog")]


@pytest.mark.parametrize("opened", [".", "val"])
def test_masks_beside_a_split_of_classes_are_found(tmp_path, opened):
    save(picture(), tmp_path / "val" / "cat" / "x.jpg")
    save(left_half(), tmp_path / "masks" / "cat" / "x.png")
    (photo,) = listed(tmp_path / opened).photos
    assert photo.label == "cat" and np.array_equal(photo.mask(), left_half())


def test_a_plain_folder_is_cropped_to_its_masks_and_says_where_it_cannot_be(tmp_path):
    mask = np.zeros((48, 64), bool)
    mask[16:32, 40:56] = True
    for name, content in {"a.png": picture(), "a_mask.png": mask, "b.png": picture()}.items():
        save(content, tmp_path / name)
    listing = listed(tmp_path, crop=2)
    assert foreground_cells(listing.photos[0].mask()).sum() == 64
    assert list(map(str, listing.notes)) == [
        "Not cropped, for lack of a box or mask: 1 of 2 photos."
    ]


def test_every_file_is_used_or_counted(tmp_path):
    for name, kind in (("a.avif", "AVIF"), ("b.jfif", "JPEG")):
        picture().save(tmp_path / name, kind)
    for name in ("c.heic", "d.cr2", "Thumbs.db", os.fsdecode(b"caf\xe9.png")):
        save("", tmp_path / name)
    listing = listed(tmp_path)
    assert [photo.picture().size for photo in listing.photos[:2]] == [(64, 48)] * 2
    with pytest.raises(KdvizError, match=r"Cannot read .*c\.heic"):
        listing.photos[2].picture()
    assert list(map(str, listing.left_out)) == [
        "d.cr2 is no kind of picture that kdviz reads.",
        "caf\\xe9 has a name that is not UTF-8. Rename it.",
    ]


@pytest.mark.parametrize("place", ["{}/val", "val/{}"])
def test_yolo_boxes_and_polygons_are_the_foreground_and_a_split_is_no_class(tmp_path, place):
    lines = {
        "a": "1 0.5 0.5 0.5 0.5\r\n0 0.1 0.1 0.1 0.1\r\n",
        "b": "0 0 0 1 0 0 1",
        "c": "",
        "d": "0 x",
    }
    for name, text in lines.items():
        save(picture(), tmp_path / place.format("images") / f"{name}.png")
        save(text, tmp_path / place.format("labels") / f"{name}.txt")
    save("names:\n  0: cat\n  1: dog\n", tmp_path / "data.yaml")
    listing = listed(tmp_path, split="val")
    a, b, c = listing.photos
    assert [(p.name, p.label) for p in (a, b, c)] == [
        ("val/a", "dog"),
        ("val/b", "cat"),
        ("val/c", None),
    ]
    assert bounds(a.mask()) == (16, 12, 48, 36) and b.mask().mean() == pytest.approx(0.5, abs=0.03)
    assert "d.txt has a line that is no YOLO box" in str(listing.left_out[0])
    with pytest.raises(KdvizError, match="no split 'test'"):
        listed(tmp_path, split="test")


def test_annotations_of_another_resolution_are_rescaled_and_short_polygons_dropped(tmp_path):
    save(picture(), tmp_path / "voc" / "JPEGImages" / "a.jpg")
    corners = "<xmin>33</xmin><ymin>25</ymin><xmax>96</xmax><ymax>72</ymax>"
    size = "<size><width>128</width><height>96</height></size>"
    cat = f"<object><name>cat</name><bndbox>{corners}</bndbox></object>"
    xml = f"<annotation>{size}{cat}</annotation>"
    save(xml, tmp_path / "voc" / "Annotations" / "a.xml")
    save(picture(), tmp_path / "coco" / "images" / "a.jpg")
    shapes = [[32, 24, 96, 24, 96, 72, 32, 72], [1, 1, 9, 9]]
    dataset = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 128, "height": 96}],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [
            {"image_id": 1, "category_id": 1, "bbox": [32, 24, 64, 48], "segmentation": shapes}
        ],
    }
    save(json.dumps(dataset), tmp_path / "coco" / "annotations" / "instances.json")
    for layout in ("voc", "coco"):
        assert bounds(listed(tmp_path / layout).photos[0].mask()) == (16, 12, 48, 36)
        assert listed(tmp_path / layout, crop=1).photos[0].picture().size == (32, 24)


def test_the_pets_are_numbered_as_their_lists_number_them(tmp_path):
    for name in ("Bengal_1", "american_bulldog_1", "Bengal_2"):
        save(picture(), tmp_path / f"images/{name}.jpg")
        save(left_half(), tmp_path / f"annotations/trimaps/{name}.png")
    save("Bengal_1 6 1 2\namerican_bulldog_1 2 2 1\n", tmp_path / "annotations/trainval.txt")
    save("Bengal_2 6 1 2\n", tmp_path / "annotations/test.txt")
    listing = listed(tmp_path)
    assert (listing.split, listing.classes) == ("test", ("american_bulldog", "Bengal"))
    assert list(by_name(tmp_path)) == ["Bengal_2"] and len(by_name(tmp_path, split="train")) == 2


@pytest.mark.parametrize(
    ("described", "line"),
    [
        ("kpt_shape: [3, 2]", "0.75 0.5 0.5 1 0.7 0.2 0.8 0.5 0.75 0.85"),
        ("", "0.75 0.5 0.5 1 0.7 0.2 1 0.8 0.5 0"),
        ("", "0.75 0.5 0.5 1 0.7 0.2 2 0.8 0.5 2"),
        ("", "0.75 0.5 0.5 1 0.93"),
        ("", "0.5 0 1 0 1 1 0.5 1 0.93"),
    ],
)
def test_yolo_keypoints_and_scores_are_no_part_of_the_object(tmp_path, described, line):
    save(picture(), tmp_path / "images/a.png")
    save(f"0 {line}", tmp_path / "labels/a.txt")
    save(f"names: [zebra, ant]\n{described}", tmp_path / "data.yaml")
    assert np.array_equal(by_name(tmp_path)["a"].mask(), ~left_half())
    assert listed(tmp_path).classes == ("zebra", "ant")


def test_yolo_splits_may_be_lists_and_a_split_may_be_named_alone(tmp_path):
    for place, name in (("one", "a"), ("one", "b"), ("two/valid", "c")):
        save(picture(), tmp_path / f"{place}/images/{name}.png")
        save("1 0.5 0.5 1 1", tmp_path / f"{place}/labels/{name}.txt")
    save("./images/a.png", tmp_path / "one/autosplit_train.txt")
    save("/content/images/b.png", tmp_path / "one/autosplit_val.txt")
    assert list(by_name(tmp_path / "one")) == ["b"]
    save("names: [zebra, ant]", tmp_path / "two/data.yaml")
    assert by_name(tmp_path / "two/valid")["c"].label == "ant"


def coco_file(categories, category, box, **size):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.png", **size}],
            "categories": categories,
            "annotations": [{"image_id": 1, "category_id": category, "bbox": box}],
        }
    )


def test_roboflows_export_is_read_as_coco(tmp_path):
    categories = [
        {"id": 0, "name": "pets", "supercategory": "none"},
        {"id": 1, "name": "dog", "supercategory": "pets"},
        {"id": 2, "name": "cat", "supercategory": "pets"},
    ]
    for number, split in enumerate(("train", "valid"), start=1):
        save(picture(), tmp_path / split / "a.png")
        save(
            coco_file(categories, number, [0, 0, 32, 48]),
            tmp_path / split / "_annotations.coco.json",
        )
    for opened in (tmp_path, tmp_path / "valid"):
        (photo,) = listed(opened).photos
        assert photo.label == "cat" and np.array_equal(photo.mask(), left_half())
        assert listed(opened).classes == ("dog", "cat")
    assert list(by_name(tmp_path, split="all")) == ["train/a", "valid/a"]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_what_was_drawn_before_the_exif_turn_is_turned_with_the_photo(tmp_path, orientation):
    stored, exif = np.zeros((32, 64), np.uint8), Image.Exif()
    stored[4:12, 8:24], exif[0x0112] = 255, orientation
    for layout in ("coco", "plain"):
        (tmp_path / layout).mkdir()
        Image.fromarray(stored).save(tmp_path / layout / "a.png", exif=exif)
    save(stored, tmp_path / "plain/a_mask.png")
    file = coco_file([{"id": 1, "name": "box"}], 1, [16, 8, 32, 16], width=128, height=64)
    save(file, tmp_path / "coco/annotations/instances.json")
    with Image.open(tmp_path / "coco/a.png") as photo:
        white = np.asarray(ImageOps.exif_transpose(photo)) > 0
    for layout in ("coco", "plain"):
        assert np.array_equal(by_name(tmp_path / layout)["a"].mask(), white)
        cropped = np.asarray(by_name(tmp_path / layout, crop=1)["a"].picture())
        assert cropped.shape == (16, 8, 3) and cropped.all()
