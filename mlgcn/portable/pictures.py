"""Opening a picture as a viewer would show it, and its colour moments. It needs Pillow."""

import contextlib
import io
import os
import re
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ..errors import InputError, quote

if TYPE_CHECKING:
    from PIL.Image import Image

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".avif")
# Cached features are known by this. It must change whenever a file would give other pixels.
DECODING_VERSION = 1
GRID = 7
MOMENTS = 3 * GRID * GRID * 2
# The moments are taken at no more than this size, which is the Image set's.
SHORT_SIDE = 256

_MOST_BYTES, _MOST_THREADS = 2**30, 4
_MOST_ELONGATION = 8
_PHOTOMETRIC_TAG, _WHITE_IS_ZERO = 262, 0
_URL = re.compile(r"[a-z][a-z0-9+.-]+://|data:", re.IGNORECASE)
_SRGB_TO_XYZ = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]], np.float32
)
_LEVELS = np.arange(256, dtype=np.float32) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)

_Result = TypeVar("_Result")


def locate(cell: str, folder: Path) -> str:
    """Returns the path of the picture that a table in this `folder` names, or "" for a blank."""
    if not cell:
        return ""
    if _URL.match(cell):
        raise InputError(f"{quote(cell)} is a URL, which is never fetched; save it as a file")
    # The table may have been written on Windows.
    for path in (folder / cell, folder / cell.replace("\\", "/")):
        with contextlib.suppress(OSError):
            if path.is_file():
                if path.stat().st_size > _MOST_BYTES:
                    raise InputError(f"{quote(str(path))} is over the limit of 1 GB")
                return str(path)
    raise InputError(f"{quote(str(folder / cell))} is missing")


def open_picture(path: str, short_side: int | None = None) -> "Image":
    """Returns a picture upright, in 8-bit sRGB, and on white where it is transparent.

    One that is many times as large as `short_side` is shrunk, but never below that.
    """
    from PIL import Image, ImageOps

    Image.init()
    formats = [name for name in Image.ID if name != "EPS"]  # That one would run Ghostscript.
    try:
        # Given a name, Pillow maps a plain TIFF into memory, and scrambles it if it is rotated.
        with Path(path).open("rb") as file, Image.open(file, formats=formats) as picture:
            if short_side:
                picture.draft(None, (short_side, short_side))
            ImageOps.exif_transpose(picture, in_place=True)
            factor = min(picture.size) // (2 * short_side) if short_side else 1
            can_shrink = factor > 1 and picture.mode in ("RGB", "RGBA", "L", "LA", "CMYK")
            return _in_srgb(picture.reduce(factor) if can_shrink else picture)
    except Image.DecompressionBombError as error:
        most = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
        raise InputError(f"{quote(path)} is over the limit of {most} megapixels") from error
    except Image.UnidentifiedImageError as error:
        raise InputError(f"{quote(path)} is damaged, or not a picture that can be read") from error
    except Exception as error:  # A decoder can raise anything on a damaged file.
        raise InputError(f"{quote(path)} is damaged or cut short ({error})") from error


def in_threads(function: Callable[[str], _Result], paths: Sequence[str]) -> list[_Result]:
    """Applies a function that opens pictures to each path. Pillow decodes in parallel."""
    threads = min(os.cpu_count() or 1, _MOST_THREADS)
    # Pillow warns of large pictures and of faulty metadata, neither of which does any harm.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, paths))


def colour_moments(picture: "Image") -> np.ndarray:
    """Returns the 294 features of Zhang and Zhou's Image set, for a picture from `open_picture`.

    They are the mean and the variance of CIE u', v' and Y in each cell of a 7 x 7 grid, in the
    order [channel, row, column, moment]. The last rows and columns that fill no cell are left out.
    """
    from PIL.Image import Resampling

    scale = min(SHORT_SIDE / min(picture.size), 1)
    width, height = np.clip(
        np.multiply(picture.size, scale).round(), GRID, _MOST_ELONGATION * SHORT_SIDE
    )
    pixels = np.asarray(picture.resize((int(width), int(height)), Resampling.LANCZOS))
    rows, columns = pixels.shape[0] // GRID, pixels.shape[1] // GRID
    linear = _LINEAR[pixels[: GRID * rows, : GRID * columns]]
    x, y, z = np.einsum("cp,hwp->chw", _SRGB_TO_XYZ, linear)
    total = np.maximum(x + 15 * y + 3 * z, 1e-12)
    cells = np.array([4 * x / total, 9 * y / total, y]).reshape(3, GRID, rows, GRID, columns)
    return np.stack([cells.mean(axis=(2, 4)), cells.var(axis=(2, 4))], axis=-1).ravel()


def _in_srgb(picture: "Image") -> "Image":
    from PIL import Image, ImageCms

    if picture.mode.startswith(("I", "F")):
        return Image.fromarray(_grey_levels(picture)).convert("RGB")
    profile = picture.info.get("icc_profile")
    if picture.has_transparency_data:
        white_page = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white_page, picture.convert("RGBA"))
    if picture.mode not in ("RGB", "CMYK", "L"):
        picture = picture.convert("RGB")
    if profile:
        # A viewer ignores a faulty profile too.
        with contextlib.suppress(ImageCms.PyCMSError, OSError):
            srgb = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB")  # type: ignore[return-value]
    return picture.convert("RGB")


def _grey_levels(picture: "Image") -> np.ndarray:
    """Scales more than 8 bits of grey to 0 to 255. Pillow would cut them off at 255."""
    values = np.nan_to_num(np.asarray(picture, np.float32))
    # A file of 32 bits does not say which value is white.
    whites = (65535,) if picture.mode.startswith("I;16") else (1, 255, 65535)
    brightest = values.max()
    white = next((each for each in whites if each >= brightest), brightest)
    levels = (255 / white * values).round().clip(0, 255).astype(np.uint8)
    if getattr(picture, "tag_v2", {}).get(_PHOTOMETRIC_TAG) == _WHITE_IS_ZERO:
        levels = 255 - levels
    levels[values == picture.info.get("transparency", -1)] = 255
    return levels
