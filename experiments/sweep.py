"""A configuration with its data loaded: every method on every data set, noise level and repeat."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mlgcn.data import Blocks, Dataset, load_dataset
from mlgcn.data.catalogue import in_catalogue
from mlgcn.data.matrix import is_sparse
from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, counted, listing, notify
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing
from mlgcn.runtime.memory import require_memory
from mlgcn.selection.duplicates import find_groups
from mlgcn.validation import labelled_rows

from .config import RunConfig
from .noise import hide_labels
from .protocol import Split

# The clean rows, the draw and their sum, and then the sparse form of that with its indices.
_NOISY_CELL_BYTES = 40
_WITHOUT_FEATURE_NOISE = "give --noise=0, or a --noise_kind that corrupts labels"


class Pair(NamedTuple):
    """A data set's name and a method's label."""

    dataset: str
    method: str

    def __str__(self) -> str:
        return f"{self.method} on {self.dataset}"


class Cell(NamedTuple):
    """What one result is about, within a pair."""

    noise: float
    repeat: int


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A run's `config`, its `datasets` by name, and any `scaling` that a data set must have."""

    config: RunConfig
    datasets: Mapping[str, Dataset]
    scaling: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def splits(self) -> dict[str, list[Split]]:
        """Each data set's splits, which every method shares."""
        protocol, rounds = self.config.protocol, self.config.rounds
        return {
            name: protocol.splits(data.y, rounds, data.groups, data.standard_test)
            for name, data in self.datasets.items()
        }

    @functools.cached_property
    def hashes(self) -> dict[str, str]:
        """Each data set's SHA-256."""
        return {name: data.sha256() for name, data in self.datasets.items()}

    @property
    def pairs(self) -> list[Pair]:
        """Every pair, in running order."""
        return [Pair(name, label) for name in self.datasets for label in self.config.methods]

    @property
    def cells(self) -> list[Cell]:
        """The cells of each pair."""
        repeats = range(self.config.repeats)
        return [Cell(level, repeat) for repeat in repeats for level in self.config.noise]

    def share(self) -> dict[Pair, list[Cell]]:
        """Gives the repeats of all pairs to the shards in turn, and returns this shard's cells."""
        shard, repeats = self.config.shard, self.config.repeats
        return {
            pair: [
                cell
                for cell in self.cells
                if (position * repeats + cell.repeat) % shard.total == shard.number
            ]
            for position, pair in enumerate(self.pairs)
        }

    def recipe(self, pair: Pair) -> Recipe:
        """Returns what is fitted for a pair."""
        recipe = self.config.methods[pair.method]
        scaling = self.scaling.get(pair.dataset, recipe.preprocessing.scaling)
        preprocessing = recipe.preprocessing.with_values({"scaling": scaling})
        return dataclasses.replace(recipe, preprocessing=preprocessing)

    def is_transductive(self, label: str) -> bool:
        """Tells whether a method has the test rows in its graph."""
        return self.config.methods[label].method.traits.transductive

    def takes_unknown_as_absent(self, label: str) -> bool:
        """Tells whether a method meets partly unknown labels that it cannot take, and gets 0."""
        return (
            self._has_partial_labels and not self.config.methods[label].method.traits.partial_labels
        )

    @functools.cached_property
    def _has_partial_labels(self) -> bool:
        """Whether a study of label noise has rows that are labelled in part."""
        noise = self.config.protocol.noise
        if not noise.train_labels:
            return False
        if noise.train_labels is hide_labels and any(self.config.noise):
            return True
        return any(np.isnan(d.y[labelled_rows(d.y)]).any() for d in self.datasets.values())


def load_sweep(config: RunConfig) -> Sweep:
    """Loads the data sets."""
    datasets: dict[str, Dataset] = {}
    has_files = not all(map(in_catalogue, config.datasets))
    for source in config.datasets:
        # In a list of both kinds, the flags about a file's columns are meant for the files.
        options = {} if has_files and in_catalogue(source) else config.file_options
        data = load_dataset(source, data_dir=config.data_dir, sparse="auto", **options)
        if data.name in datasets:
            raise InputError(f"two data sets are named {data.name}; rename one file")
        if config.protocol.is_standard:
            _check_standard_split(data)
        if missing := data.missing_cells:
            notify(
                f"{data.name}: {missing:,} missing feature cells are filled from each split's "
                "training rows"
            )
        if not in_catalogue(source):
            _notify_of_extremes_and_duplicates(data)
        datasets[data.name] = data
    return Sweep(config, datasets)


def require_room_for_noise(sweep: Sweep) -> None:
    """Refuses feature noise on anything but numbers, and where it would not fit in memory."""
    noise = sweep.config.protocol.noise
    for name, data in sweep.datasets.items():
        if not any(sweep.config.noise) or noise.train_labels:
            continue
        if isinstance(data.x, Blocks):
            raise InputError(f"{name}: only numbers take feature noise; {_WITHOUT_FEATURE_NOISE}")
        if is_sparse(data.x):
            n, d = data.x.shape
            rows = n if noise.train_features else max(len(s.test) for s in sweep.splits[name])
            require_memory(
                _NOISY_CELL_BYTES * rows * d,
                f"{name}: feature noise is dense by definition, so on {rows:,} x {d:,} cells it",
                _WITHOUT_FEATURE_NOISE,
            )


def _check_standard_split(data: Dataset) -> None:
    if (tested := data.standard_test) is None:
        raise InputError(
            f"{data.name} has no standard split; leave out --split=standard, or give a file's "
            "with --test_file or --split_column"
        )
    if tested.all() or not tested.any():
        raise InputError(f"the standard split of {data.name} needs both training and test rows")


def _notify_of_extremes_and_duplicates(data: Dataset) -> None:
    """Names what an estimator would guard against, and the fixed protocol does not."""
    preprocessor, x = Preprocessor.fit(Preprocessing(), data.x)
    if names := [data.feature_names[j] for j in preprocessor.squeezed_columns(data.x)]:
        notify(
            f"{data.name}: the protocol scales by minimum and maximum, so the extreme cells of "
            f"{listing(names)} squeeze the rest of their column"
        )
    if data.groups is not None and (largest := np.bincount(data.groups).max()) > len(data.y) / 2:
        notify(
            f"{data.name}: one group holds {largest:,} of the {len(data.y):,} rows, so the splits "
            "hardly differ, and their spread says little"
        )
    named = len(data.y if data.groups is None else np.unique(data.groups))
    if duplicates := named - len(np.unique(find_groups(x, data.groups))):
        notify(
            f"{data.name}: found {counted(duplicates, 'duplicate or near-duplicate row')}; a split "
            "that separates duplicates flatters every method, so remove them, or --group them if "
            "the splits are drawn"
        )
