"""`cells/contents.json`: what a report needs to know of the data and the methods.

With it, a folder can be reported on without the data, and without a user's own source code.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Self

import msgspec
import numpy as np

from mlgcn.data import Dataset
from mlgcn.errors import InputError
from mlgcn.validation import labelled_rows

from ..config import Curve
from ..copies import count_leaked
from ..protocol import Split
from ..sweep import Pair, Sweep
from .documents import read_json, to_json, write_if_changed
from .store import Store


@dataclasses.dataclass(frozen=True, kw_only=True)
class DataFacts:
    """A data set and its splits, in figures. None stands for what a folder does not record.

    Attributes:
        rows: The number of rows.
        train: The number of training rows in the first split.
        test: The number of test rows in it.
        features: The number of features.
        edges: The number of edges, if it comes with a graph.
        labels: The number of labels.
        label_names: Their names.
        cardinality: The mean number of labels of a row.
        label_sets: The number of different sets of labels.
        imbalance: The mean, over the labels with a positive, of the commonest's count over theirs.
        grouped: Whether the user's groups stay together in the splits.
        joined_copies: How many duplicates and near duplicates stay with the rows that they repeat.
        leaked_copies: The most test rows of any split that have a copy among its training rows.
            They are not counted in the catalogue's data sets, which have 0.
        leaked_groups: The test rows of a given split whose group is also among the training rows.
    """

    rows: int | None = None
    train: int | None = None
    test: int | None = None
    features: int | None = None
    edges: int | None = None
    labels: int | None = None
    label_names: Sequence[str] = ()
    cardinality: float | None = None
    label_sets: int | None = None
    imbalance: float | None = None
    grouped: bool = False
    joined_copies: int = 0
    leaked_copies: int | None = 0
    leaked_groups: int = 0

    @classmethod
    def of(cls, data: Dataset, first: Split, joined: int = 0, leaked: int = 0) -> Self:
        """Measures a data set, given its `first` split and the counts of its copies."""
        positive = data.y[labelled_rows(data.y)] == 1
        counts = positive.sum(axis=0)
        return cls(
            rows=len(data.y),
            train=len(first.train),
            test=len(first.test),
            features=data.x.shape[1],
            edges=data.edges and data.edges.edge_count,
            labels=data.y.shape[1],
            label_names=data.label_names,
            cardinality=float(positive.sum(axis=1).mean()) if len(positive) else None,
            label_sets=len({row.tobytes() for row in positive}),
            imbalance=float(np.mean(counts.max() / counts[counts > 0])) if counts.any() else None,
            grouped=data.groups is not None,
            joined_copies=joined,
            leaked_copies=leaked,
            leaked_groups=0 if data.groups is None else count_leaked(data.groups, [first]),
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class PairFacts:
    """A method on a data set, as the latest command that named them both ran it.

    Attributes:
        dataset: The data set's name.
        method: The method's name.
        noise: The levels that the command asked for.
        repeats: The repeats that it asked for.
        transductive: Whether the method sees the test rows' features, or None if not recorded.
        unknown_as_absent: Whether it is given 0 for unknown training labels.
    """

    dataset: str
    method: str
    noise: Sequence[float]
    repeats: int
    transductive: bool | None
    unknown_as_absent: bool

    @property
    def pair(self) -> Pair:
        """The two names."""
        return Pair(self.dataset, self.method)


@dataclasses.dataclass(frozen=True)
class Contents:
    """The facts of a folder's data sets and pairs, in the order of their first run."""

    datasets: Mapping[str, DataFacts]
    pairs: Sequence[PairFacts]
    curves: Sequence[Curve]

    def updated(self, newer: "Contents") -> "Contents":
        """Returns both contents together. Where both describe something, `newer` wins."""
        pairs = {each.pair: each for each in (*self.pairs, *newer.pairs)}
        curves = {(each.name, each.setting): each for each in (*self.curves, *newer.curves)}
        return Contents({**self.datasets, **newer.datasets}, [*pairs.values()], [*curves.values()])


def read_contents(store: Store) -> Contents:
    """Returns what the folder records. An earlier release's folder records nothing."""
    path = store.cells / "contents.json"
    if not path.exists():
        return Contents({}, [], [])
    try:
        return msgspec.convert(read_json(path), Contents)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is damaged; delete it and run again") from error


def write_contents(sweep: Sweep, store: Store) -> None:
    """Adds a sweep to what the folder records."""
    contents = read_contents(store).updated(_contents_of(sweep))
    write_if_changed(store.cells / "contents.json", to_json(msgspec.to_builtins(contents)).encode())


def _contents_of(sweep: Sweep) -> Contents:
    config = sweep.config
    datasets = {
        name: DataFacts.of(
            data, sweep.splits[name][0], sweep.joined_copies(name), sweep.leaked_copies(name)
        )
        for name, data in sweep.datasets.items()
    }
    pairs = [
        PairFacts(
            dataset=dataset,
            method=method,
            noise=config.noise,
            repeats=config.repeats,
            transductive=sweep.is_transductive(Pair(dataset, method)),
            unknown_as_absent=sweep.takes_unknown_as_absent(method),
        )
        for dataset, method in sweep.pairs
    ]
    return Contents(datasets, pairs, config.presentation.curves)
