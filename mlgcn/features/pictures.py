"""Pictures: their colour moments, any encoder's embeddings of them, and which are copies."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from mlgcn.errors import InputError, quote
from mlgcn.features.numbers import fit_min_max
from mlgcn.features.transformer import Preprocessing, Transformer
from mlgcn.portable import pictures
from mlgcn.portable.scaling import MinMax
from mlgcn.runtime import caches
from mlgcn.runtime.progress import reporting

_SIDE = 8
# What is kept of a picture's pixels while a command runs. A model keeps none of it.
_SUMMARY = np.dtype(
    [("moments", np.float32, pictures.MOMENTS), ("thumbnail", np.uint8, (_SIDE, _SIDE, 3))]
)
# A cell of the block. A blank one has no path and no hash, and moments of NaN.
PICTURE = np.dtype([("path", object), ("sha256", object), ("summary", _SUMMARY)])
# The cache's name for summaries. It must change whenever they do.
_NAMESPACE = f"colour moments and thumbnail 2, decoding {pictures.DECODING_VERSION}"
_BATCH, _MOST_NAMED = 64, 5
# The thumbnails of copies differ by under this share of their contrast, plus this much of 255.
_SHARE_OF_CONTRAST, _ROUNDING_LEVELS = 0.1, 1.0
# JPEG keeps little of a small picture's colour, so that counts for less than its brightness.
_LUMA, _COLOUR_WEIGHT = (0.299, 0.587, 0.114), 0.3
_COARSE_SIDE, _CANDIDATES = 2, 16


class _Scaled(Transformer):
    """Scales each number of a block to [0, 1]. A blank cell gets the training rows' mean."""

    view = "numbers"

    def __init__(self, min_max: MinMax, columns: int) -> None:
        self.min_max, self.columns = min_max, columns

    @classmethod
    def numbers(cls, cells: np.ndarray) -> np.ndarray:
        """Returns the block as a matrix [n, width], with NaN for the blank cells."""
        raise NotImplementedError

    @classmethod
    def fit(cls, cells: np.ndarray, settings: Preprocessing) -> tuple[Self, np.ndarray]:
        fitted = cls(fit_min_max(cls.numbers(cells)), cells.shape[1])
        return fitted, fitted.apply(cells)

    def apply(self, cells: np.ndarray) -> np.ndarray:
        return self.min_max.apply(self.numbers(cells)).astype(np.float32)

    @property
    def width(self) -> int:
        return len(self.min_max.fill)

    def to_arrays(self) -> dict[str, Any]:
        return {"min_max": self.min_max, "columns": self.columns}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        return cls(MinMax(**arrays["min_max"]), int(arrays["columns"]))


class Pictures(_Scaled):
    """The colour moments of each column of pictures."""

    option, block = "images", "pictures"
    description = "colour moments"

    @classmethod
    def read_cells(cls, cells: np.ndarray, folder: Path) -> np.ndarray:
        """Opens every picture, and raises an `InputError` that names those that cannot be read."""
        names, places = np.unique(cells, return_inverse=True)
        block, faults = _blank(len(names)), list[str]()
        starts = range(0, len(names), _BATCH)
        for start in reporting("reading pictures", starts, len(starts)):
            faults += _read(names[start : start + _BATCH], folder, block[start : start + _BATCH])
        if faults:
            more = f"; and {len(faults) - _MOST_NAMED:,} more" * (len(faults) > _MOST_NAMED)
            named = "; ".join(faults[:_MOST_NAMED])
            are_all = len(faults) == len(names) > 1
            hint = f"; paths start from {quote(str(folder.resolve()))}" if are_all else ""
            raise InputError(f"cannot read {len(faults):,} of the pictures: {named}{more}{hint}")
        return block[places.reshape(cells.shape)]

    @classmethod
    def contents(cls, cells: np.ndarray) -> np.ndarray:
        return cells["sha256"]

    @classmethod
    def numbers(cls, cells: np.ndarray) -> np.ndarray:
        return cells["summary"]["moments"].reshape(len(cells), -1).astype(float)

    def blank_row(self) -> np.ndarray:
        return _blank((1, self.columns))

    @classmethod
    def copies(cls, cells: np.ndarray) -> np.ndarray:
        pairs = [np.zeros((2, 0), int)]
        for column in cells.T:
            shown = np.flatnonzero(column["path"] != "")
            pairs.append(shown[_look_alikes(column["summary"]["thumbnail"][shown])])
        return np.hstack(pairs)


class PictureEmbeddings(_Scaled):
    """An image encoder's embeddings [n, t, e] of t columns of pictures."""

    block = "picture_embeddings"
    description = "from the image encoder"

    @classmethod
    def numbers(cls, cells: np.ndarray) -> np.ndarray:
        is_blank = ~cells.any(axis=2, keepdims=True)
        return np.where(is_blank, np.nan, cells.astype(float)).reshape(len(cells), -1)

    def blank_row(self) -> np.ndarray:
        return np.zeros((1, self.columns, self.width // self.columns))


def _blank(shape: int | tuple[int, int]) -> np.ndarray:
    cells = np.zeros(shape, PICTURE)
    cells["path"] = cells["sha256"] = ""
    cells["summary"]["moments"] = np.nan
    return cells


def _read(names: Any, folder: Path, cells: np.ndarray) -> list[str]:
    """Fills the `cells` of the pictures with these names, and returns what is wrong with any."""
    faults = {}

    def identify(name: str) -> tuple[str, str]:
        try:
            if not (path := pictures.locate(name, folder)):
                return "", ""
            with Path(path).open("rb") as file:
                return str(Path(path).absolute()), hashlib.file_digest(file, "sha256").hexdigest()
        except InputError as error:
            faults[name] = str(error)
        except OSError as error:
            faults[name] = f"{quote(str(folder / name))} cannot be opened: {error.strerror}"
        return "", ""

    def summarise(name: str) -> bytes:
        try:
            return _summary(pictures.locate(name, folder))
        except InputError as error:
            faults[name] = str(error)
            return b""

    cells["path"], cells["sha256"] = zip(*pictures.in_threads(identify, names), strict=True)
    name_of = {sha256: name for sha256, name in zip(cells["sha256"], names, strict=True) if sha256}
    found = caches.recall(_NAMESPACE, list(name_of))
    if missing := [sha256 for sha256 in name_of if sha256 not in found]:
        summaries = pictures.in_threads(summarise, [name_of[sha256] for sha256 in missing])
        made = {sha256: each for sha256, each in zip(missing, summaries, strict=True) if each}
        caches.remember(_NAMESPACE, made)
        found |= made
    for place, sha256 in enumerate(cells["sha256"]):
        if sha256 in found:
            cells["summary"][place] = np.frombuffer(found[sha256], _SUMMARY)[0]
    return [faults[name] for name in names if name in faults]


def _summary(path: str) -> bytes:
    from PIL.Image import Resampling

    picture = pictures.open_picture(path, pictures.SHORT_SIDE)
    pixels = np.asarray(picture.resize((2 * _SIDE, 2 * _SIDE), Resampling.BILINEAR).reduce(2))
    brightness = (pixels @ _LUMA)[..., None]
    thumbnail = (brightness + _COLOUR_WEIGHT * (pixels - brightness)).round()
    return np.array((pictures.colour_moments(picture), thumbnail), _SUMMARY).tobytes()


def _look_alikes(thumbnails: np.ndarray) -> np.ndarray:
    """Returns the pairs [2, p] of thumbnails [n, 8, 8, 3] that are alike, or mirror images."""
    from scipy.spatial import KDTree

    if (n := len(thumbnails)) < 2:
        return np.zeros((2, 0), int)

    def coarse(pixels: np.ndarray) -> np.ndarray:
        cells = pixels.reshape(n, _COARSE_SIDE, -1, _COARSE_SIDE, _SIDE // _COARSE_SIDE, 3)
        return cells.mean(axis=(2, 4), dtype=np.float32).reshape(n, -1)

    contrasts = np.sqrt(thumbnails.var(axis=(1, 2), dtype=np.float32).mean(axis=1))
    limits = _SHARE_OF_CONTRAST * contrasts + _ROUNDING_LEVELS
    tree, pairs = KDTree(coarse(thumbnails)), []
    for seen in (thumbnails, thumbnails[:, :, ::-1]):
        for others in tree.query(coarse(seen), min(_CANDIDATES, n), eps=1)[1].T:
            gaps = np.subtract(seen, thumbnails[others], dtype=np.int16).reshape(n, -1)
            distances = np.sqrt(np.einsum("np,np->n", gaps, gaps, dtype=np.int64) / gaps.shape[1])
            rows = np.flatnonzero((distances < limits) & (others != np.arange(n)))
            pairs.append([rows, others[rows]])
    return np.hstack(pairs)
