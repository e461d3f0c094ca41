"""A configuration with its data loaded: every method on every data set, noise level and repeat."""

import dataclasses
import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from mlgcn.data import Blocks, Dataset, load_dataset
from mlgcn.data.catalogue import in_catalogue
from mlgcn.data.matrix import is_sparse
from mlgcn.engine.problem import node_features, notify_if_edges_are_ignored
from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, counted, listing, notify
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing
from mlgcn.runtime.memory import require_memory
from mlgcn.selection.duplicates import find_groups
from mlgcn.validation import labelled_rows

from .config import RunConfig
from .copies import count_joined, count_leaked
from .embedding import names_an_encoder, with_encoders_identified, without_encoders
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

    Attributes:
        config: The configuration.
        datasets: The data sets.
        files: The names of those that are the user's own, and not the catalogue's.
        scaling: The scaling of a data set whose stored results did not use the methods' own.
        stored_copies: The `copy_groups` of each data set that has stored results.
    """

    config: RunConfig
    datasets: Mapping[str, Dataset]
    files: Collection[str] = ()
    scaling: Mapping[str, str] = dataclasses.field(default_factory=dict)
    stored_copies: Mapping[str, np.ndarray | None] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def splits(self) -> dict[str, list[Split]]:
        """Each data set's splits, which every method shares."""
        return {name: self._draw_splits(name) for name in self.datasets}

    def copy_groups(self, name: str) -> np.ndarray | None:
        """Returns the groups that keep a data set's copies together, or None if none are kept."""
        config = self.config
        if name not in self.files or config.protocol.is_standard or not config.group_copies:
            return None
        if name in self.stored_copies:
            return self.stored_copies[name]
        found = self._found_copies[name]
        return found if count_joined(found, self.datasets[name].groups) else None

    def split_groups(self, name: str) -> np.ndarray | None:
        """Returns the groups that a drawn split keeps together, if there are any."""
        copies = self.copy_groups(name)
        return self.datasets[name].groups if copies is None else copies

    def joined_copies(self, name: str) -> int:
        """Returns how many copies the splits keep with the rows that they repeat."""
        copies = self.copy_groups(name)
        return 0 if copies is None else count_joined(copies, self.datasets[name].groups)

    def leaked_copies(self, name: str) -> int:
        """Returns the most test rows of any split that have a copy among its training rows."""
        if name not in self.files:
            return 0
        return count_leaked(self._found_copies[name], self.splits[name])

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
        if self.datasets[pair.dataset].edges is not None:
            recipe = recipe.with_edges()
        if recipe.preprocessing.scaling != "auto" or pair.dataset not in self.scaling:
            return recipe
        preprocessing = recipe.preprocessing.with_values({"scaling": self.scaling[pair.dataset]})
        return dataclasses.replace(recipe, preprocessing=preprocessing)

    def is_transductive(self, pair: Pair) -> bool:
        """Returns whether a method trains with the test rows in its graph, or their positions."""
        has_features = self.datasets[pair.dataset].x.shape[1] > 0
        return self.recipe(pair).method.traits.transductive or not has_features

    def fitted_data(self, name: str) -> Dataset:
        """Returns a data set as methods get it: nodes without features have their positions."""
        if name not in self._fitted_data:
            data = self.datasets[name]
            self._fitted_data[name] = dataclasses.replace(data, x=node_features(data.x, data.edges))
        return self._fitted_data[name]

    @functools.cached_property
    def _fitted_data(self) -> dict[str, Dataset]:
        return {}

    def takes_unknown_as_absent(self, method: str) -> bool:
        """Returns whether a method is given 0 for unknown labels, because it cannot take them."""
        traits = self.config.methods[method].method.traits
        return self._has_partial_labels and not traits.partial_labels

    def _draw_splits(self, name: str) -> list[Split]:
        data, config = self.datasets[name], self.config
        groups = self.split_groups(name)
        if self.joined_copies(name) and groups is not None:
            count, parts = len(np.unique(groups)), config.protocol.folds or 2
            if count < parts:
                raise InputError(
                    f"{name}: with its copies kept together, it has {counted(count, 'group')} of "
                    f"rows, too few for {parts} parts; to split copies, give --nogroup_copies"
                )
        return config.protocol.splits(
            data.y, config.rounds, groups, data.standard_test, data.standard_validation
        )

    @functools.cached_property
    def _found_copies(self) -> dict[str, np.ndarray]:
        # A given split ignores the user's groups, so there they would be counted as copies.
        is_drawn = not self.config.protocol.is_standard
        files = {name: self.datasets[name] for name in self.files}
        return {
            name: find_groups(data.x, data.groups if is_drawn else None)
            for name, data in files.items()
        }

    @functools.cached_property
    def _has_partial_labels(self) -> bool:
        """Whether the noise is on the labels, and some training rows are only partly labelled."""
        noise = self.config.protocol.noise
        if not noise.train_labels:
            return False
        labels = (
            split.with_training_noise(data.y, level, noise.train_labels)
            for name, data in self.datasets.items()
            for split in self.splits[name]
            for level in self.config.noise
        )
        return any(np.isnan(y[labelled_rows(y)]).any() for y in labels)


def load_sweep(config: RunConfig) -> Sweep:
    """Loads the data sets. Nothing is embedded yet."""
    datasets: dict[str, Dataset] = {}
    files = []
    has_files = not all(map(in_catalogue, config.datasets))
    for source in config.datasets:
        # When files and catalogue names are mixed, the column flags apply only to the files.
        options = {} if has_files and in_catalogue(source) else config.file_options
        embeds = not in_catalogue(source) and names_an_encoder(options)
        reading = without_encoders(options) if embeds else options
        data = load_dataset(source, data_dir=config.data_dir, sparse="auto", **reading)
        data = dataclasses.replace(data, name=storable(data.name))
        if embeds:
            data = with_encoders_identified(data, options)
        if data.name in datasets:
            raise InputError(f"two data sets are named {data.name}; rename one file")
        if config.protocol.is_standard:
            _check_standard_split(data)
        if missing := data.missing_cells:
            notify(
                f"{data.name}: filled {counted(missing, 'missing feature value')} from each "
                "split's training rows"
            )
        for method, recipe in config.methods.items() if data.edges is not None else ():
            notify_if_edges_are_ignored(recipe, str(Pair(data.name, method)), data.x.shape[1])
        if not in_catalogue(source):
            _notify_of_extremes(data)
            files.append(data.name)
        datasets[data.name] = data
    return Sweep(config, datasets, files)


def storable(name: str) -> str:
    """Returns a file's name with escapes for any bytes that are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def notify_of_groups(sweep: Sweep) -> None:
    """Says which copies the drawn splits keep together, and warns of a group that dominates."""
    for name in () if sweep.config.protocol.is_standard else sweep.files:
        if joined := sweep.joined_copies(name):
            notify(
                f"{name}: found {counted(joined, 'duplicate or near-duplicate row')}; each stays "
                "on the same side of a split as the row that it repeats"
            )
        groups = sweep.split_groups(name)
        if groups is not None and (largest := np.bincount(groups).max()) > len(groups) / 2:
            notify(
                f"{name}: one group holds {largest:,} of the {len(groups):,} rows, so the splits "
                "hardly differ, and the standard deviations are too small"
            )


def check_feature_noise(sweep: Sweep) -> None:
    """Refuses feature noise on data that is not numeric, or that is too large to make dense."""
    noise = sweep.config.protocol.noise
    if not any(sweep.config.noise) or noise.train_labels:
        return
    for name, data in sweep.datasets.items():
        are_numbers = data.x.shape[1] and not isinstance(data.x, Blocks)
        if data.schema.text_columns or (noise.train_features and not are_numbers):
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


def _notify_of_extremes(data: Dataset) -> None:
    """Warns of outliers: the estimators handle them, but the protocol does not."""
    preprocessor, _ = Preprocessor.fit(Preprocessing(), data.x)
    if names := [data.feature_names[j] for j in preprocessor.squeezed_columns(data.x)]:
        notify(
            f"{data.name}: the protocol scales by minimum and maximum, so outliers in "
            f"{listing(names)} compress the other values into a narrow range"
        )
