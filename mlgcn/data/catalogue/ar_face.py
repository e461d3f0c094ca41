"""The AR Face database of Martinez and Benavente, read from the user's own licensed copy."""

import re
from pathlib import Path

import numpy as np
from PIL import Image

from mlgcn.data.dataset import Dataset
from mlgcn.data.schema import Schema
from mlgcn.errors import InputError, listing, notify
from mlgcn.portable.pictures import in_threads, open_picture

_SIDE = 32
_SHOTS_PER_SESSION = 13
_NAME = re.compile(r"([MW])-(\d+)-(\d+)", re.IGNORECASE)

# The shots of a session that show each condition.
_CONDITIONS = {
    "expression": (2, 3, 4),
    "lighting": (5, 6, 7, 9, 10, 12, 13),
    "sunglasses": (8, 9, 10),
    "scarf": (11, 12, 13),
}
_LABEL_NAMES = ("woman", *_CONDITIONS, "second_session")

Photo = tuple[str, int, int]  # Sex, person and shot.


def load_ar_face(data_dir: Path | None) -> Dataset:
    """Returns 32 x 32 grey pixels in [0, 1] for each image, and six labels from its name."""
    if data_dir and (data_dir / "ar_face").is_dir():
        data_dir = data_dir / "ar_face"
    photos = _find_photos(data_dir) if data_dir else {}
    if not photos:
        where = f"{data_dir} has no" if data_dir else "give data_dir= (--data_dir), a folder of"
        raise InputError(
            f"ar_face is licensed person by person, so it needs your own copy: {where} images "
            "named M-xx-yy or W-xx-yy, in a format such as BMP or PNG"
        )
    schema = Schema.numeric([f"pixel_{i}_{j}" for i in range(_SIDE) for j in range(_SIDE)])
    return Dataset(
        name="ar_face",
        x=np.stack(in_threads(_pixels, list(map(str, photos.values())))),
        y=np.array([_labels(sex, shot) for sex, _, shot in photos], np.float32),
        feature_names=schema.feature_names,
        label_names=list(_LABEL_NAMES),
        ids=[path.stem for path in photos.values()],
        row_numbers=np.arange(len(photos)) + 1,
        schema=schema,
    )


def _find_photos(folder: Path) -> dict[Photo, Path]:
    """Returns the images in the folder and below it, in order of sex, person and shot."""
    suffixes = Image.registered_extensions()
    photos: dict[Photo, Path] = {}
    skipped = []
    for path in sorted(folder.rglob("[MWmw]-*")):
        if not path.is_file():
            continue
        name = _NAME.fullmatch(path.stem)
        if not name or path.suffix.lower() not in suffixes:
            skipped.append(path.name)
            continue
        photo = name[1].upper(), int(name[2]), int(name[3])
        if not 1 <= photo[2] <= 2 * _SHOTS_PER_SESSION:
            raise InputError(f"{path}: the shot, yy in M-xx-yy, must be from 1 to 26")
        if photo in photos:
            raise InputError(f"{path}: is the same shot as {photos[photo]}; keep one of them")
        photos[photo] = path
    if skipped:
        notify(f"{folder}: skipped files that are not images named M-xx-yy: {listing(skipped)}")
    return dict(sorted(photos.items()))


def _labels(sex: str, shot: int) -> list[bool]:
    session, index = divmod(shot - 1, _SHOTS_PER_SESSION)
    return [sex == "W", *(index + 1 in shots for shots in _CONDITIONS.values()), session == 1]


def _pixels(path: str) -> np.ndarray:
    small = open_picture(path).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX)
    return np.asarray(small).ravel() / 255
