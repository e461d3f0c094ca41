"""A problem's rows, transformed into a method's input. That happens once for each fit."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import vstack

from mlgcn.data import Edges
from mlgcn.engine.memory import BYTES_PER_GIVEN_EDGE, DENSE_ADVICE
from mlgcn.engine.problem import Problem, with_noise
from mlgcn.errors import notify
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing
from mlgcn.methods.contract import TrainingSet, Traits
from mlgcn.numerics.sparse_rows import Capacity, SparseRows
from mlgcn.runtime.memory import densify, shareable_floats
from mlgcn.runtime.padding import pad_columns, pad_rows
from mlgcn.validation import Features, labelled_rows

_DOMINANT_SHARE = 0.75


class Shapes(NamedTuple):
    """The sizes that a training set is padded to. Fits that share them can share a program.

    Attributes:
        rows: Its rows.
        columns: Its columns. Only sparse rows gain any, as a fold's smaller vocabulary does.
        capacity: The values that sparse rows have room for.
        sizes: The method's own array sizes, from `Method.find_sizes`.
    """

    rows: int = 0
    columns: int = 0
    capacity: Capacity = Capacity()
    sizes: Any = None


@dataclasses.dataclass(frozen=True, eq=False)
class Prepared:
    """A `problem`, the `preprocessor` fitted on its training rows, and those rows as `x` [n, d].

    Any test rows of a transductive method follow the training rows, and then any other nodes.
    """

    problem: Problem
    preprocessor: Preprocessor
    x: Features

    @property
    def size(self) -> tuple[int, int, int]:
        """The rows, features and labels that the method is given, without padding."""
        return self.x.shape[0], self.x.shape[1], self.problem.y.shape[1]

    @property
    def sparse_values(self) -> int | None:
        """How many values the rows store, or None if they are dense."""
        return None if isinstance(self.x, np.ndarray) else self.x.nnz

    @property
    def bytes(self) -> int:
        """The memory that the rows and their edges take."""
        of_edges = BYTES_PER_GIVEN_EDGE * len(self.edges.weights) if self.edges else 0
        if isinstance(self.x, np.ndarray):
            return of_edges + self.x.nbytes
        return of_edges + self.x.data.nbytes + self.x.indices.nbytes + self.x.indptr.nbytes

    @functools.cached_property
    def shapes(self) -> Shapes:
        """The shapes of these rows without padding."""
        capacity = Capacity() if isinstance(self.x, np.ndarray) else Capacity.of(self.x)
        return Shapes(*self.size[:2], capacity)

    def training_set(self, traits: Traits, shapes: Shapes, plan: Any = None) -> TrainingSet:
        """Returns what a method with these traits is fitted on, padded to these shapes."""
        data, groups = padded_set(traits, self.x, self.problem.labels(), self.edges, shapes), None
        if traits.groups and (numbers := self._group_numbers) is not None:
            groups = np.arange(shapes.rows, dtype=np.int32)
            groups[: len(numbers)] = numbers
        return data.replace(groups=groups, views=self.preprocessor.views, plan=plan)

    @functools.cached_property
    def edges(self) -> Edges | None:
        """The edges that the method uses, between the rows of `x`."""
        problem = self.problem
        if not problem.in_graph:
            return None
        assert problem.edges is not None
        tested = problem.rows[:0] if problem.test_rows is None else problem.test_rows
        order = np.concatenate([problem.rows, tested, problem.other_nodes()])
        return problem.edges.renumbered(np.argsort(order), len(order))

    @functools.cached_property
    def _group_numbers(self) -> np.ndarray | None:
        """The training rows' groups, numbered from 0. One that holds most rows is split up."""
        if (groups := self.problem.training_groups()) is None:
            return None
        if (dominant := dominant_group(groups, self.problem.labels())) is not None:
            notify(
                "nearly all labelled rows are one group, or duplicates of one row, which leaves "
                "too few to learn from without it; so the fit takes each as a group of its own"
            )
            groups = np.where(groups == dominant, groups.max() + 1 + np.arange(len(groups)), groups)
        return np.unique(groups, return_inverse=True)[1]


def dominant_group(groups: np.ndarray, y: np.ndarray) -> int | None:
    """Returns the one of the `groups` [n] that has over three quarters of the labelled rows."""
    numbers, sizes = np.unique(groups[labelled_rows(y)], return_counts=True)
    return int(numbers[sizes.argmax()]) if sizes.max() > _DOMINANT_SHARE * sizes.sum() else None


def prepare(problem: Problem, preprocessing: Preprocessing) -> Prepared:
    """Fits a preprocessor to the problem's training rows, and transforms them."""
    preprocessor, x = Preprocessor.fit(preprocessing, problem.features())
    parts = [x]
    if problem.test_rows is not None:
        test = preprocessor.apply(problem.x[problem.test_rows])
        parts.append(with_noise(test, problem.test_noise))
    if len(others := problem.other_nodes()):
        parts.append(preprocessor.apply(problem.x[others]))
    return Prepared(problem, preprocessor, joined_rows(parts))


def joined_rows(parts: Sequence[Features]) -> Features:
    """Returns transformed rows, one part after another."""
    if len(parts) == 1:
        return parts[0]
    if not isinstance(parts[0], np.ndarray):
        return vstack(parts, format="csr")
    shape = sum(part.shape[0] for part in parts), parts[0].shape[1]
    return np.concatenate(parts, out=shareable_floats(shape))


def padded_set(
    traits: Traits, x: Features, y: np.ndarray, edges: Edges | None, shapes: Shapes
) -> Any:
    """Returns rows [n, d] as a `TrainingSet` of these shapes. `y` labels only the first of them."""
    rows = pad_columns(pad_rows(x, shapes.rows), shapes.columns)
    if not traits.traced_fit:
        rows = rows.copy()  # NumPy code may write to its rows, which other fits share.
    arrays: dict[str, Any] = {
        "x": method_input(traits, rows, shapes.capacity),
        "y": pad_rows(y.astype(np.float32), shapes.rows, np.nan),
        "mask": np.arange(shapes.rows) < x.shape[0],
        "width": np.int32(x.shape[1]),
    }
    return TrainingSet(**arrays, edges=edges and edges.padded(shapes.rows), sizes=shapes.sizes)


def stays_sparse(traits: Traits, x: Features) -> bool:
    """Tells whether a method gets these prepared rows as `SparseRows`."""
    return traits.sparse and not isinstance(x, np.ndarray)


def method_input(traits: Traits, x: Features, least: Capacity = Capacity()) -> Any:  # noqa: B008
    """Returns prepared rows as a method takes them, or raises `InputError` if there is no room."""
    if stays_sparse(traits, x):
        return SparseRows.within(x, least)
    return densify(x, "the features", DENSE_ADVICE)
