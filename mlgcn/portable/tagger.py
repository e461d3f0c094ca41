"""An exported model. Threads and forked processes can share it."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from . import scorers
from .columns import Feature
from .decisions import apply_constants, choose_labels
from .encoder import TEXT, Medium, SharedEncoder
from .image_encoder import PICTURES
from .pictures import MOMENTS, SHORT_SIDE, colour_moments, in_threads, locate, open_picture
from .reasons import DEFAULT_TOP, Explainer, Reasons
from .records import RecordReader
from .scaling import MinMax, Scaling, SparseScaling
from .sparse import Matrix, side_by_side
from .text import Vocabularies
from .trees import nested

SETTINGS_FILE, WEIGHTS_FILE = "tagger.json", "weights.npz"

# Rows are scored in blocks of at most so many rows and cells, which bounds the memory.
_BLOCK_ROWS, _BLOCK_CELLS = 512, 2**18
_PICTURE_STEPS = ("pictures", "picture_embeddings")


class Tagger:
    """Tags rows: dictionaries that map a column's name to its value, or to None if it is missing.

    Attributes:
        labels: The names of the c tags, in the order of the scores.
        columns: The names of the columns that it reads.
    """

    def __init__(self, folder: Path) -> None:
        """Loads the model that `mlgcn export` wrote into this folder."""
        settings = json.loads((folder / SETTINGS_FILE).read_bytes())
        with np.load(folder / WEIGHTS_FILE, allow_pickle=False) as archive:
            arrays = nested(archive)
        features = [Feature(**each) for each in settings["features"]]
        self.labels: list[str] = settings["labels"]
        self.columns = [feature.name for feature in features]

        self._reader = RecordReader(features, **settings["reading"])
        self._encoder, self._image_encoder = (
            _encoder(m, settings, folder) for m in (TEXT, PICTURES)
        )
        steps = arrays["features"]
        self._picture_scaling = {
            name: MinMax(**steps[name]["min_max"]) for name in _PICTURE_STEPS if name in steps
        }
        self._scaling = (
            SparseScaling.from_arrays(steps["counts"])
            if "counts" in steps
            else Scaling.from_arrays(steps["numbers"])
        )
        self._text = Vocabularies.from_arrays(steps.get("text", {}))
        self._scorer = scorers.SCORERS[settings["scorer"]].from_arrays(arrays["scorer"])
        self._constants, self._thresholds = arrays["constants"], arrays["thresholds"]
        self._rule, self._labels = settings["rule"], tuple(self.labels)
        self._explainer = Explainer(
            features,
            self._text.vocabularies,
            self._labels,
            lambda blocks: self._scorer.logits(self._transformed(blocks)),
        )
        width = sum(feature.width for feature in features)
        self._block_rows = min(_BLOCK_CELLS // width + 1, _BLOCK_ROWS)

    def predict_proba(self, rows: Iterable[Any]) -> np.ndarray:
        """Returns each row's probability of each tag [m, c]."""
        scores = [self._predict(blocks)[0] for blocks in self._blocks(rows)]
        return np.concatenate([np.zeros((0, len(self._labels))), *scores])

    def predict_tags(self, rows: Iterable[Any]) -> list[list[str]]:
        """Returns the names of each row's tags."""
        chosen = (row for blocks in self._blocks(rows) for row in self._predict(blocks)[1].tolist())
        return [list(itertools.compress(self._labels, row)) for row in chosen]

    def explain_tags(self, rows: Iterable[Any], top: int = DEFAULT_TOP) -> list[Reasons]:
        """Returns for each row's tags the `top` words and columns, with their weights."""
        if not (isinstance(top, int) and top > 0):
            raise InputError(f"top must be a whole number of at least 1, not {top!r}")
        return [
            reasons
            for blocks in self._blocks(rows)
            for reasons in self._explainer.explain(
                blocks, self._predict(blocks)[1], self._constants, top
            )
        ]

    def _blocks(self, rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
        if hasattr(rows, "to_dict") and hasattr(rows, "columns"):  # A DataFrame.
            rows = rows.to_dict("records")
        if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
            raise InputError(
                f"give a list of rows, as in [{{{self.columns[0]!r}: ...}}], and not a value "
                f"of type {type(rows).__name__}"
            )
        remaining = iter(rows)
        for first in itertools.count(step=self._block_rows):
            if not (some := list(itertools.islice(remaining, self._block_rows))):
                return
            blocks = self._reader.read(some, first)
            if self._encoder:
                blocks["embeddings"] = self._encoder.embed(blocks["texts"])
            if "pictures" in blocks:
                blocks |= self._describe_pictures(blocks["pictures"])
            yield blocks

    def _describe_pictures(self, cells: np.ndarray) -> dict[str, np.ndarray]:
        """Returns the numbers of each of `_PICTURE_STEPS` for paths [m, t]. A blank gets NaN."""
        paths = np.array([locate(cell, Path()) for cell in cells.flat], object).reshape(cells.shape)
        found = {
            "pictures": np.reshape(in_threads(_moments, paths.ravel().tolist()), (len(paths), -1))
        }
        if self._image_encoder:
            embeddings = self._image_encoder.embed(paths)
            is_blank = np.repeat(paths == "", embeddings.size // paths.size, axis=1)
            found["picture_embeddings"] = np.where(is_blank, np.nan, embeddings)
        return found

    def _transformed(self, blocks: Mapping[str, Any]) -> Matrix:
        parts = [self._scaling.transform(blocks["numbers"])] if blocks["numbers"].shape[1] else []
        parts += [scaling.apply(blocks[name]) for name, scaling in self._picture_scaling.items()]
        parts += [blocks["embeddings"]] if self._encoder else []
        parts += [self._text.transform(blocks["texts"])] if "texts" in blocks else []
        return side_by_side(parts)

    def _predict(self, blocks: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
        own = scorers.predict(self._scorer, self._transformed(blocks))
        scores, labels = apply_constants(self._constants, (0, 1), *own)
        return scores, choose_labels(scores, labels, self._thresholds, **self._rule)


def _moments(path: str) -> np.ndarray:
    return colour_moments(open_picture(path, SHORT_SIDE)) if path else np.full(MOMENTS, np.nan)


def _encoder(medium: Medium, settings: Mapping[str, Any], folder: Path) -> SharedEncoder | None:
    """An encoder that was copied into the package lies in a folder with its option's name."""
    if (own := settings.get(medium.option)) is None:
        return None
    return SharedEncoder(medium, **own | {"source": own["source"] or str(folder / medium.option)})
