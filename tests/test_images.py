"""Photos and masks as users really have them."""

import subprocess
import sys

import numpy as np
import pytest
from making import left_half, picture, save
from PIL import Image

from kdviz import KdvizError
from kdviz.data import editing
from kdviz.data.boxes import Box
from kdviz.data.images import normalise, open_picture, upright_size
from kdviz.data.photos import Photo
from kdviz.data.regions import Boxes, MaskFile
from kdviz.grid import foreground_cells

GREY = np.tile(np.arange(0, 256, 4, dtype=np.uint8), (48, 1))
OBJECT = np.zeros((48, 64), bool)
OBJECT[8:32, 16:56] = True
BORDER = np.zeros_like(OBJECT)
BORDER[6:8, 16:56] = True


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("grey.png", Image.fromarray(GREY), {}),
        ("palette.png", Image.fromarray(GREY).convert("P"), {"transparency": 0}),
        ("alpha.png", Image.fromarray(GREY).convert("RGBA"), {}),
        ("cmyk.tif", Image.fromarray(GREY).convert("CMYK"), {}),
        ("cmyk.JPG", Image.fromarray(GREY).convert("CMYK"), {"quality": 100}),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257), {}),
        ("web.webp", Image.fromarray(GREY), {"lossless": True}),
        ("upper.JPEG", Image.fromarray(GREY), {"quality": 100}),
        ("a-gif.jpg", Image.fromarray(GREY), {"format": "GIF"}),
        ("a-png.jpg", Image.fromarray(GREY), {"format": "PNG"}),
    ],
)
def test_every_mode_gives_the_rgb_picture(tmp_path, name, image, options):
    image.save(tmp_path / name, **options)
    opened = open_picture(tmp_path / name)
    assert opened.mode == "RGB"
    assert np.abs(np.asarray(opened).astype(int) - GREY[..., None]).max() <= 1


@pytest.mark.parametrize(
    ("orientation", "turn"), [(5, Image.Transpose.TRANSPOSE), (6, Image.Transpose.ROTATE_90)]
)
def test_exif_rotation_is_undone_once(tmp_path, orientation, turn):
    exif = Image.Exif()
    exif[0x0112] = orientation
    picture().transpose(turn).save(tmp_path / "turned.png", exif=exif)
    photo = Photo(
        "p", tmp_path / "turned.png", region=MaskFile(save(left_half(), tmp_path / "m.png"))
    )
    assert np.array_equal(photo.picture(), picture())
    assert np.array_equal(photo.mask(), left_half())


@pytest.mark.parametrize(("content", "words"), [(None, "no image at"), ("text", "damaged")])
def test_an_unreadable_image_is_named(tmp_path, content, words):
    if content:
        save(content, tmp_path / "x.jpg")
    with pytest.raises(KdvizError, match=words) as error:
        open_picture(tmp_path / "x.jpg")
    assert "x.jpg" in str(error.value)


def test_a_truncated_image(tmp_path):
    path = save(picture(), tmp_path / "x.jpg")
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(KdvizError, match="damaged"):
        open_picture(path)


def levels(on, off, border=None, dtype=np.uint8):
    return np.where(OBJECT, on, np.where(BORDER, off if border is None else border, off)).astype(
        dtype
    )


def paletted(indices, colours):
    image = Image.fromarray(indices).convert("P")
    image.putpalette([c for index in range(256) for c in colours.get(index, (0, 0, 0))])
    return image


def coloured(on, off):
    return np.where(OBJECT[..., None], on, off).astype(np.uint8)


VOC = paletted(levels(12, 0, 255), {12: (64, 0, 128), 255: (224, 224, 192)})
MASKS = {
    "bits.png": OBJECT,
    "ones.png": levels(1, 0),
    "white.png": levels(255, 0),
    "white.jpg": levels(255, 0),
    "deep.png": levels(65535, 0, dtype=np.uint16),
    "float.tif": levels(0.9, 0.1, dtype=np.float32),
    "rgb.png": coloured((255, 255, 255), (0, 0, 0)),
    "red.png": coloured((128, 0, 0), (0, 0, 0)),
    "cut-out.png": coloured((0, 0, 0, 255), (255, 255, 255, 0)),
    "soft.png": levels(204, 0, 102),
    "softer.png": levels(255, 0, 51),
    "voc.png": VOC,
    "voc-as-rgb.png": VOC.convert("RGB"),
    "voc-as-grey.png": levels(12, 0, 255),
    "white-first.png": paletted(levels(0, 1), {0: (255, 255, 255)}),
    "trimap.png": levels(1, 2, 3),
    "trimap-in-colour.png": paletted(
        levels(1, 2, 3), {1: (255, 0, 0), 2: (0, 255, 0), 3: (0, 0, 255)}
    ),
    "half-size.png": OBJECT[::2, ::2],
}


@pytest.mark.parametrize("name", MASKS)
def test_every_kind_of_mask_gives_the_object(tmp_path, name):
    assert np.array_equal(MaskFile(save(MASKS[name], tmp_path / name)).mask((64, 48)), OBJECT)


@pytest.mark.parametrize("value", [0, 2])
def test_a_mask_of_background_alone_has_no_object(tmp_path, value):
    assert not MaskFile(save(levels(value, value), tmp_path / "m.png")).mask((64, 48)).any()


def test_a_mask_of_another_shape_is_refused_with_both_sizes(tmp_path):
    with pytest.raises(KdvizError, match=r"m\.png is 48 × 64 but its photo is 64 × 48"):
        MaskFile(save(OBJECT.T, tmp_path / "m.png")).mask((64, 48))


def test_boxes_are_converted_and_clipped():
    assert Box.from_voc(1, 1, 10, 5).pixels((64, 48)) == (0, 0, 10, 5)
    assert Box.from_xywh(50.4, -3, 100.5, 10.6).pixels((64, 48)) == (50, 0, 64, 8)
    assert Box(10, 10, 30, 20).grown(1.5) == Box(5, 7.5, 35, 22.5)
    with pytest.raises(KdvizError, match="covers nothing"):
        Box(70, 0, 80, 10).pixels((64, 48))


def test_photo_mask_and_input_share_one_geometry(tmp_path):
    box = Box(120, 10, 200, 50)  # against the right edge, so that the crop is lopsided
    mask = Boxes((box,)).mask((200, 100))
    photo = Photo("p", save(mask, tmp_path / "p.png"), region=Boxes((box,)), crop=box.grown(2))
    seen = normalise(photo.picture(), 227, (0.5,) * 3, (0.5,) * 3)
    expected = np.zeros((16, 16), bool)
    expected[2:11, 5:] = True  # rows 10 to 50 of 70, columns 40 to 120 of 120
    expected[2, 5] = False  # 5/7 of its height and 2/3 of its width are less than half
    assert seen.shape == (3, 227, 227)
    assert np.array_equal(foreground_cells(photo.mask()), expected)
    assert np.array_equal(foreground_cells(seen[0] > 0), expected)


def test_grabcut_shrinks_a_box_to_the_object():
    rows, columns = np.indices((96, 96))
    disc = np.hypot(rows - 48, columns - 48) < 24
    noise = np.random.default_rng(0).integers(0, 30, (96, 96, 3))
    photo = Image.fromarray(
        (np.where(disc[..., None], (200, 40, 40), (30, 120, 30)) + noise).astype(np.uint8)
    )
    refined = editing.grabcut(photo, editing.from_box(Box(0.1, 0.1, 0.9, 0.9)))
    assert (foreground_cells(refined) != foreground_cells(disc)).sum() <= 4
    with pytest.raises(KdvizError, match="both object and background"):
        editing.grabcut(photo, editing.from_box(Box(0, 0, 1, 1)))


def test_a_click_changes_one_cell_and_no_other():
    ragged = np.random.default_rng(0).random((101, 77)) < 0.5  # every cell is on the brink
    changed = foreground_cells(editing.toggled(ragged, 3, 9)) != foreground_cells(ragged)
    assert np.argwhere(changed).tolist() == [[3, 9]]
    assert foreground_cells(editing.toggled(None, 0, 1)).sum() == 1


def test_real_exif_files_show_one_picture(real_data):
    first, *others = (
        np.asarray(open_picture(p), float) for p in sorted((real_data / "exif").iterdir())
    )
    assert all(np.abs(other - first).mean() < 8 for other in others)


@pytest.mark.parametrize(
    ("name", "values", "said"),
    [
        ("deep.png", np.array([[0, 4080]], np.uint16), "from 0 to 4080"),
        ("unit.tiff", np.array([[0, 1]], np.float32), "from 0 to 1,"),
        ("signed.tiff", np.array([[-1000, 30000]], np.int32), "from -1000 to 30000"),
    ],
)
def test_a_deep_image_that_fills_little_of_its_range_is_refused_with_that_range(
    tmp_path, name, values, said
):
    with pytest.raises(KdvizError, match=said):
        open_picture(save(values, tmp_path / name))


@pytest.mark.parametrize("name", ["phone.heic", "phone.jpg"])
def test_heic_opens_by_its_content_and_upright(tmp_path, name):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = Image.fromarray(GREY).convert("RGB").transpose(Image.Transpose.ROTATE_90)
    stored.save(tmp_path / name, "HEIF", quality=95, exif=exif.tobytes())
    assert b"ftypheic" in (tmp_path / name).read_bytes()[:12]
    assert upright_size(tmp_path / name) == (64, 48)
    assert np.abs(np.asarray(open_picture(tmp_path / name), int) - GREY[..., None]).max() <= 4


def test_the_first_file_of_a_process_opens_by_its_content_too(tmp_path):
    picture().save(tmp_path / "phone.jpg", "HEIF")
    code = "import sys, kdviz.data.images as i; print(i.open_picture(i.Path(sys.argv[1])).size)"
    assert (
        subprocess.check_output([sys.executable, "-c", code, tmp_path / "phone.jpg"], text=True)
        == "(64, 48)\n"
    )


@pytest.mark.parametrize("kind", ["EPS", "PCX", "ICO"])
def test_no_other_format_reaches_its_decoder(tmp_path, kind):
    picture().save(tmp_path / "a.png", kind)
    with pytest.raises(KdvizError, match="another kind of file"):
        upright_size(tmp_path / "a.png")
