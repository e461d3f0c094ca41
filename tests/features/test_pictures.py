"""Opening pictures, their colour moments, and finding their copies."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

import mlgcn
from mlgcn.features.pictures import Pictures
from mlgcn.portable import pictures
from mlgcn.portable.pictures import colour_moments, open_picture
from tests.pictures import scene

SCENE = scene(0, red=True)
GREY = SCENE.convert("L")


def read(folder, *names):
    return Pictures.read_cells(np.array(names, object)[:, None], folder)


def test_the_moments_of_a_picture_that_is_worked_by_hand():
    pixels = np.full((14, 15, 3), 255, np.uint8)
    pixels[0, 2:4] = 0  # Half of the second cell is black.
    pixels[12:, :2] = (255, 0, 0)
    pixels[:, 14] = 7  # This column fills no cell.
    moments = colour_moments(Image.fromarray(pixels)).reshape(3, 7, 7, 2)
    white, red = np.array([0.1978, 0.4683, 1]), [0.4508, 0.5229, 0.2126]  # CIE u', v' and Y.
    np.testing.assert_allclose(moments[:, 3, 6], np.c_[white, np.zeros(3)], atol=1e-4)
    np.testing.assert_allclose(moments[:, 0, 1], np.c_[white / 2, white**2 / 4], atol=1e-4)
    np.testing.assert_allclose(moments[:, 6, 0, 0], red, atol=1e-4)


def test_the_moments_are_the_image_sets_features(data_dir):
    if not (folder := data_dir.parent / "images").is_dir():
        pytest.skip("there is no folder `images` beside MLGCN_DATA")
    # The file's columns are scaled, and it was made before the largest pictures were shrunk.
    table = pd.read_csv(folder / "features.csv.gz", index_col="id").iloc[::20, :294]
    opened = {name: open_picture(str(folder / "images" / name)) for name in table.index}
    kept = [name for name, picture in opened.items() if max(picture.size) in (128, 384)]
    ours = pd.DataFrame([colour_moments(opened[name]) for name in kept], kept, table.columns)
    assert len(kept) > 50
    assert ours.corrwith(table.loc[kept]).min() > 0.9999


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # A viewer turns it a quarter clockwise.
    return SCENE.transpose(Image.Transpose.ROTATE_90), {"exif": exif, "quality": 98}


@pytest.mark.parametrize(
    ("name", "saved", "options", "expected"),
    [
        ("turned.jpg", *turned(), SCENE),
        ("turned.tif", turned()[0].convert("RGBA"), {"exif": turned()[1]["exif"]}, SCENE),
        (
            "negative.tif",
            Image.fromarray(~np.uint8(GREY) * np.uint16(257)),
            {"tiffinfo": {262: 0}},
            GREY,
        ),
        ("whole.tif", GREY.convert("I"), {}, GREY),
        ("cmyk.JPEG", SCENE.convert("CMYK"), {"quality": 98}, SCENE),
        ("cmyk.tif", SCENE.convert("CMYK"), {}, SCENE),
        ("lossless.webp", SCENE, {"lossless": True}, SCENE),
        ("palette.png", SCENE.quantize(), {}, SCENE.quantize().convert("RGB")),
        ("opaque.png", SCENE.convert("RGBA"), {}, SCENE),
        ("clear.png", Image.new("LA", SCENE.size), {}, Image.new("L", SCENE.size, 255)),
        ("keyed.png", Image.new("P", SCENE.size), {"transparency": 0}, GREY.point(lambda _: 255)),
        ("grey.png", GREY, {}, GREY),
        ("deep.png", Image.fromarray(np.uint16(GREY) * 257), {}, GREY),
        ("deep.TIFF", Image.fromarray(np.uint16(GREY) * 257), {}, GREY),
        ("float.tif", Image.fromarray(np.float32(GREY) / 255), {}, GREY),
    ],
)
def test_a_picture_opens_as_a_viewer_shows_it(tmp_path, name, saved, options, expected):
    saved.save(tmp_path / name, **options)
    found = np.asarray(open_picture(str(tmp_path / name)), float)
    assert abs(found - np.asarray(expected.convert("RGB"))).mean() < 1.5


def test_a_large_picture_has_the_moments_of_a_small_one_and_a_tiny_one_has_some(tmp_path):
    sizes = {
        "large.jpg": (2310, 1540),
        "large.png": (1620, 1080),
        "small.png": (384, 256),
        "a.png": (1, 1),
    }
    for name, size in sizes.items():
        scene(0, size=size).save(tmp_path / name)
    *large, small, tiny = Pictures.numbers(read(tmp_path, *sizes))
    np.testing.assert_allclose(large, [small, small], atol=0.004)
    assert np.isfinite(tiny).all()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gone.jpg", "gone.jpg' is missing"),
        ("cut.jpg", "cut.jpg' is damaged or cut short"),
        ("words.png", "words.png' is damaged, or not a picture"),
        ("huge.png", "huge.png' is over the limit of 178 megapixels"),
        ("http://127.0.0.1:9/a.jpg", "is a URL, which is never fetched"),
    ],
)
def test_a_picture_that_cannot_be_read_is_named(tmp_path, name, message):
    SCENE.save(tmp_path / "good.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "good.jpg").read_bytes()[:-200])
    (tmp_path / "words.png").write_text("no picture")
    if name == "huge.png":
        Image.new("1", (14_000, 14_000)).save(tmp_path / name)
    with pytest.raises(mlgcn.InputError, match=f"cannot read 1 of the pictures: .*{message}"):
        read(tmp_path, "good.jpg", name)


def test_a_picture_is_decoded_once_whatever_it_is_called_and_again_once_it_changes(tmp_path):
    scene(101).save(tmp_path / "a.png")
    first = Pictures.numbers(read(tmp_path, "a.png"))
    (tmp_path / "a.png").rename(tmp_path / "b.png")
    with mock.patch.object(pictures, "open_picture", side_effect=AssertionError):
        np.testing.assert_array_equal(Pictures.numbers(read(tmp_path, "b.png")), first)
    scene(102).save(tmp_path / "b.png")
    assert abs(Pictures.numbers(read(tmp_path, "b.png")) - first).max() > 0.01


def test_resized_recompressed_and_mirrored_pictures_are_copies_and_others_are_not(tmp_path):
    made = {f"{seed}.png": scene(seed, size=(300, 200)) for seed in range(20)}
    made["small.jpg"] = made["3.png"].resize((90, 60))
    made["square.webp"] = made["5.png"].resize((500, 500))
    made["mirrored.jpg"] = ImageOps.mirror(made["7.png"])
    for name, picture in made.items():
        picture.save(tmp_path / name, quality=60)
    pairs = Pictures.copies(read(tmp_path, *made, "", ""))
    assert {tuple(sorted(pair)) for pair in pairs.T.tolist()} == {(3, 20), (5, 21), (7, 22)}
