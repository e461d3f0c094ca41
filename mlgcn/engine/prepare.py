"""A problem's rows, transformed into a method's input. That happens once for each fit."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import vstack

from mlgcn.engine.memory import DENSE_ADVICE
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

    Any test rows of a transductive method follow the training rows.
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
        """The memory that the rows take."""
        if isinstance(self.x, np.ndarray):
            return self.x.nbytes
        return self.x.data.nbytes + self.x.indices.nbytes + self.x.indptr.nbytes

    @functools.cached_property
    def shapes(self) -> Shapes:
        """The shapes of these rows without padding."""
        capacity = Capacity() if isinstance(self.x, np.ndarray) else Capacity.of(self.x)
        return Shapes(*self.size[:2], capacity)

    def training_set(self, traits: Traits, shapes: Shapes, plan: Any = None) -> TrainingSet:
        """Returns what a method with these traits is fitted on, padded to these shapes."""
        x = pad_columns(pad_rows(self.x, shapes.rows), shapes.columns)
        if not traits.traced_fit:
            x = x.copy()  # NumPy code may write to its rows, which other fits share.
        arrays: dict[str, Any] = {
            "x": method_input(traits, x, shapes.capacity),
            "y": pad_rows(self.problem.labels().astype(np.float32), shapes.rows, np.nan),
            "mask": np.arange(shapes.rows) < self.x.shape[0],
            "width": np.int32(self.x.shape[1]),
        }
        if traits.groups and (groups := self._group_numbers) is not None:
            arrays["groups"] = np.arange(shapes.rows, dtype=np.int32)
            arrays["groups"][: len(groups)] = groups
        return TrainingSet(**arrays, sizes=shapes.sizes, views=self.preprocessor.views, plan=plan)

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
    if problem.test_rows is not None:
        test = with_noise(preprocessor.apply(problem.x[problem.test_rows]), problem.test_noise)
        if isinstance(x, np.ndarray):
            x = np.concatenate([x, test], out=shareable_floats((problem.row_count, x.shape[1])))
        else:
            x = vstack([x, test], format="csr")
    return Prepared(problem, preprocessor, x)


def stays_sparse(traits: Traits, x: Features) -> bool:
    """Tells whether a method gets these prepared rows as `SparseRows`."""
    return traits.sparse and not isinstance(x, np.ndarray)


def method_input(traits: Traits, x: Features, least: Capacity = Capacity()) -> Any:  # noqa: B008
    """Returns prepared rows as a method takes them, or raises `InputError` if there is no room."""
    if stays_sparse(traits, x):
        return SparseRows.within(x, least)
    return densify(x, "the features", DENSE_ADVICE)
