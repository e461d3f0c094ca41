import numpy as np
import pytest
from PIL import Image

from mlgcn.data import load_dataset
from mlgcn.errors import InputError


def test_labels_come_from_the_names(tmp_path):
    for shot in range(1, 27):
        Image.new("L", (8, 6)).save(tmp_path / f"M-001-{shot}.png")
    Image.new("L", (8, 6)).save(tmp_path / "w-002-01.bmp")
    data = load_dataset("ar_face", data_dir=tmp_path)
    rows = {
        name: (np.flatnonzero(y) + 1).tolist()
        for name, y in zip(data.label_names, data.y.T, strict=True)
    }
    assert rows == {
        "woman": [27],
        "expression": [2, 3, 4, 15, 16, 17],
        "lighting": [5, 6, 7, 9, 10, 12, 13, 18, 19, 20, 22, 23, 25, 26],
        "sunglasses": [8, 9, 10, 21, 22, 23],
        "scarf": [11, 12, 13, 24, 25, 26],
        "second_session": list(range(14, 27)),
    }
    assert data.ids[-1] == "w-002-01"


def test_images_become_grey_pixels_row_by_row(tmp_path):
    (tmp_path / "ar_face/disc1").mkdir(parents=True)
    pixels = np.zeros((96, 128, 3), np.uint8)
    pixels[:48] = 255
    Image.fromarray(pixels).save(tmp_path / "ar_face/disc1/W-01-01.bmp")
    assert load_dataset("ar_face", data_dir=tmp_path).x.tolist() == [[1] * 512 + [0] * 512]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "your own copy"),
        (["M-01-01.png"], "is damaged"),
        (["M-01-27.png"], "from 1 to 26"),
        (["M-01-01.png", "M-01-01.bmp"], "same shot"),
    ],
)
def test_bad_folders_are_refused(tmp_path, write, names, cause):
    for name in names:
        write("not an image", name)
    with pytest.raises(InputError, match=cause):
        load_dataset("ar_face", data_dir=tmp_path)
