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

# Per matrix entry: the clean value, the noise, their sum, and the sum in sparse form.
_NOISY_ENTRY_BYTES = 40
_WITHOUT_FEATURE_NOISE = "give --noise=0, or a --noise_kind that corrupts labels"


class Pair(NamedTuple):
    """One method on one data set, both by name."""

    dataset: str
    method: str

    def __str__(self) -> str:
        return f"{self.method} on {self.dataset}"


class Cell(NamedTuple):
    """A noise level and a repeat. A `Pair` has one result for each cell."""

    noise: float
    repeat: int


@dataclasses.dataclass(frozen=True)
class Sweep:
    """A run's `config` and its `datasets` by name.

    `scaling` overrides the methods' scaling for a data set whose stored results used another.
    """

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
        return [Pair(name, method) for name in self.datasets for method in self.config.methods]

    @property
    def cells(self) -> list[Cell]:
        """The cells of each pair."""
        repeats = range(self.config.repeats)
        return [Cell(level, repeat) for repeat in repeats for level in self.config.noise]

    def shard_cells(self) -> dict[Pair, list[Cell]]:
        """Returns this shard's cells. The repeats of all pairs are assigned round-robin."""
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
        """Returns the recipe of a method on a data set."""
        recipe = self.config.methods[pair.method]
        if recipe.preprocessing.scaling != "auto" or pair.dataset not in self.scaling:
            return recipe
        preprocessing = recipe.preprocessing.with_values({"scaling": self.scaling[pair.dataset]})
        return dataclasses.replace(recipe, preprocessing=preprocessing)

    def is_transductive(self, method: str) -> bool:
        """Returns whether a method trains with the test rows in its graph."""
        return self.config.methods[method].method.traits.transductive

    def takes_unknown_as_absent(self, method: str) -> bool:
        """Returns whether a method is given 0 for unknown labels, because it cannot take them."""
        traits = self.config.methods[method].method.traits
        return self._has_partial_labels and not traits.partial_labels

    @functools.cached_property
    def _has_partial_labels(self) -> bool:
        """Whether the noise is on the labels, and some training rows are only partly labelled."""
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
        # When files and catalogue names are mixed, the column flags apply only to the files.
        options = {} if has_files and in_catalogue(source) else config.file_options
        data = load_dataset(source, data_dir=config.data_dir, sparse="auto", **options)
        if data.name in datasets:
            raise InputError(f"two data sets are named {data.name}; rename one file")
        if config.protocol.is_standard:
            _check_standard_split(data)
        if missing := data.missing_cells:
            notify(
                f"{data.name}: filled {counted(missing, 'missing feature value')} from each "
                "split's training rows"
            )
        if not in_catalogue(source):
            _notify_of_extremes_and_duplicates(data)
        datasets[data.name] = data
    return Sweep(config, datasets)


def check_feature_noise(sweep: Sweep) -> None:
    """Refuses feature noise on data that is not numeric, or that is too large to make dense."""
    noise = sweep.config.protocol.noise
    if not any(sweep.config.noise) or noise.train_labels:
        return
    for name, data in sweep.datasets.items():
        if isinstance(data.x, Blocks):
            raise InputError(f"{name}: only numbers take feature noise; {_WITHOUT_FEATURE_NOISE}")
        if is_sparse(data.x):
            n, d = data.x.shape
            rows = n if noise.train_features else max(len(s.test) for s in sweep.splits[name])
            require_memory(
                _NOISY_ENTRY_BYTES * rows * d,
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
    """Warns of outliers and duplicates: the estimators handle them, but the protocol does not."""
    preprocessor, x = Preprocessor.fit(Preprocessing(), data.x)
    if names := [data.feature_names[j] for j in preprocessor.squeezed_columns(data.x)]:
        notify(
            f"{data.name}: the protocol scales by minimum and maximum, so outliers in "
            f"{listing(names)} compress the other values into a narrow range"
        )
    if data.groups is not None and (largest := np.bincount(data.groups).max()) > len(data.y) / 2:
        notify(
            f"{data.name}: one group holds {largest:,} of the {len(data.y):,} rows, so the splits "
            "hardly differ, and the standard deviations are too small"
        )
    group_count = len(data.y if data.groups is None else np.unique(data.groups))
    if duplicates := group_count - len(np.unique(find_groups(x, data.groups))):
        notify(
            f"{data.name}: found {counted(duplicates, 'duplicate or near-duplicate row')}; "
            "duplicates on both sides of a split inflate every score, so remove them, or keep "
            "them together in random splits with --group"
        )
