"""What the engine is asked to fit. Rows are named by number, and copied only when they are used."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import jax
import numpy as np
from jax import Array
from scipy.sparse import csr_array, vstack

from mlgcn.errors import InputError, notify
from mlgcn.methods.contract import Method, TrainingSet, Traits
from mlgcn.numerics.sparse_rows import Room
from mlgcn.pipeline import inputs
from mlgcn.pipeline.groups import find_groups
from mlgcn.pipeline.model import Names
from mlgcn.pipeline.preprocessing import Preprocessor
from mlgcn.pipeline.recipes import Recipe
from mlgcn.pipeline.sparse_scaling import sparse_values
from mlgcn.pipeline.splits import assign_folds
from mlgcn.runtime.memory import densify, require_memory, require_room, used_bytes
from mlgcn.runtime.padding import pad_rows
from mlgcn.runtime.resources import accelerator_bytes
from mlgcn.text.rows import RawRows, TextRows
from mlgcn.validation import Features, labelled_rows

# While an accelerator fits, the host holds the rows scaled, stacked, and perhaps in an index.
_HOST_COPIES = 4


@dataclasses.dataclass(frozen=True, eq=False)
class Selection:
    """Some `rows` of the raw features `x`, and what is to `corrupt` them once they are scaled."""

    x: RawRows
    rows: np.ndarray
    corrupt: Callable[[np.ndarray], np.ndarray] | None = None

    def inputs(self, preprocessor: Preprocessor) -> Features:
        """Returns the scaled rows [m, d], in the preprocessor's container."""
        scaled = preprocessor.apply(self.x[self.rows])
        if self.corrupt is None:
            return scaled
        corrupted = self.corrupt(densify(scaled, "the rows that get noise"))
        return csr_array(corrupted) if preprocessor.is_sparse else corrupted


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """One fit.

    Attributes:
        key: The method's randomness.
        seed: That of the inner splits, which are drawn on the host.
        x: Raw features, with NaN for a missing cell.
        y: Their labels of 0, 1 or NaN.
        rows: The numbers of the rows to train on. Nothing else of `x` and `y` is read.
        names: What things are called.
        unlabelled: More rows for a transductive method. The preprocessor is not fitted on them.
        groups: Numbers for the rows of `x`. Those that share one stay together in every split.
        copies_grouped: Whether `groups` already joins the copies among the training rows.
        preprocessor: Once it is fitted: see `prepared_for`.
        always_dense: Even wide and sparse rows are scaled column by column, and so made dense.
        text_room: The columns and the sparse room that all the rows' text took. Any part of them
            gets as much, and so shares their program.
    """

    key: Array
    seed: int
    x: RawRows
    y: np.ndarray
    rows: np.ndarray
    names: Names
    unlabelled: Selection | None = None
    groups: np.ndarray | None = None
    copies_grouped: bool = False
    preprocessor: Preprocessor | None = None
    always_dense: bool = False
    text_room: tuple[int, Room] | None = None

    @classmethod
    def of_dataset(cls, data: Any, seed: int) -> Self:
        """Returns the fit to every row of the data layer's `Dataset`."""
        names = Names(data.schema, data.label_names, data.row_numbers, data.ids)
        rows = np.arange(len(data.y))
        return cls(jax.random.key(seed), seed, data.x, data.y, rows, names, groups=data.groups)

    @property
    def size(self) -> tuple[int, int, int]:
        """The rows, features and labels that the method is given, without padding.

        A column of text counts as one feature until the preprocessor is fitted.
        """
        extra = len(self.unlabelled.rows) if self.unlabelled else 0
        text = self.preprocessor and self.preprocessor.text
        return len(self.rows) + extra, text.width if text else self.x.shape[1], self.y.shape[1]

    def features(self) -> RawRows:
        """Returns the training rows' raw features."""
        takes_all = np.array_equal(self.rows, np.arange(self.x.shape[0]))
        return self.x if takes_all else self.x[self.rows]

    @functools.cached_property
    def sparse_values(self) -> int | None:
        """The cells other than 0 of the training rows, if they are wide and sparse."""
        is_dense = self.always_dense and not isinstance(self.x, TextRows)
        return None if is_dense else sparse_values(self.x, self.rows)

    def labels(self) -> np.ndarray:
        """Returns the training rows' labels."""
        return self.y[self.rows]

    def training_identity(self) -> Hashable:
        """Returns what problems have in common if they differ at most in `unlabelled`."""
        return id(self.x), id(self.y), self.rows.tobytes(), self.seed, self.unlabelled is None

    def check(self, method: Method, memory: bool = True) -> None:
        """Raises `InputError` if a method cannot suit the size of these rows, or the `memory`."""
        method.check(*self.size)
        if memory:
            check_memory(method, *self.size, values=self.sparse_values)

    def keeping(self, kept: np.ndarray) -> Self:
        """Returns the problem of the training rows that `kept` marks."""
        return dataclasses.replace(self, rows=self.rows[kept], preprocessor=None)

    def usable_by(self, recipe: Recipe) -> Self:
        """Leaves out the rows that a method has no use for, or says why it cannot use them."""
        traits, y = recipe.method.traits, self.labels()
        labelled = labelled_rows(y)
        if not labelled.any():
            raise InputError("every label is unknown, so there is nothing to learn from")
        partly = np.sum(labelled & np.isnan(y).any(axis=1))
        if partly and not traits.partial_labels:
            raise InputError(
                f"this method cannot use rows whose labels are partly unknown ({partly} here); "
                "drop those rows, or choose a method that can, such as gcn or br"
            )
        takes_all = traits.unlabelled_rows and not recipe.drop_unlabelled
        return self if takes_all or labelled.all() else self.keeping(labelled)

    def prepared_for(self, recipe: Recipe, splits: bool = False) -> Self:
        """Returns the usable rows with their preprocessor, and with copies grouped if need be.

        That is where the recipe leaves rows out to score them, or the caller `splits` them.
        """
        traits, problem = recipe.method.traits, self.usable_by(recipe)
        if splits or traits.groups or recipe.tuning or recipe.decision.is_fitted:
            problem = problem.with_copies_grouped(recipe.steps)
        return problem._with_preprocessor(recipe.steps)

    def with_copies_grouped(self, steps: Sequence[str]) -> Self:
        """Returns the problem with groups that also join the copies that these `steps` show."""
        if self.copies_grouped:
            return self
        problem = self._with_preprocessor(steps)
        assert problem.preprocessor is not None
        rows, groups = self.rows, np.arange(self.x.shape[0])
        named = None if self.groups is None else self.groups[rows]
        x: Any = problem.preprocessor.apply(self.features())
        groups[rows] = rows[find_groups(x, named)]
        room = (x.shape[1], Room.of(x)) if problem.preprocessor.text else None
        return dataclasses.replace(problem, groups=groups, copies_grouped=True, text_room=room)

    def _with_preprocessor(self, steps: Sequence[str]) -> Self:
        if self.preprocessor and set(self.preprocessor.steps) - {"sparse"} == set(steps):
            return self
        fitted = Preprocessor.fit(steps, self.features(), self.always_dense)
        if fitted.text and self.text_room:
            fitted = fitted._replace(text=fitted.text.widened(self.text_room[0]))
        return dataclasses.replace(self, preprocessor=fitted)

    def folds(self, count: int) -> np.ndarray:
        """Returns each training row's stratified fold, or -1 if it has no known label."""
        groups = None if self.groups is None else self.groups[self.rows]
        folds = assign_folds(self.labels(), count, self.seed, groups)
        if folds.max() < 1:
            raise InputError("the labelled rows are all one group, or copies of one row")
        return folds

    def training_set(self, traits: Traits, size: int, sizes: object) -> TrainingSet:
        """Returns what the method of a prepared problem is fitted on, padded to this many rows."""
        assert self.preprocessor is not None
        x = self.preprocessor.apply(self.features())
        if self.unlabelled:
            parts = [x, self.unlabelled.inputs(self.preprocessor)]
            x = vstack(parts, format="csr") if self.preprocessor.is_sparse else np.vstack(parts)
        arrays: dict[str, Any] = {
            "x": inputs.whole(traits, pad_rows(x, size), self.text_room and self.text_room[1]),
            "y": pad_rows(self.labels().astype(np.float32), size, np.nan),
            "mask": np.arange(size) < x.shape[0],
        }
        if traits.groups and self.groups is not None and self._has_several_groups():
            arrays["groups"] = groups = np.arange(size, dtype=np.int32)
            groups[: len(self.rows)] = np.unique(self.groups[self.rows], return_inverse=True)[1]
        text = self.preprocessor.text
        return TrainingSet(**arrays, sizes=sizes, views=text.views if text else None)

    def _has_several_groups(self) -> bool:
        assert self.groups is not None
        if np.ptp(self.groups[self.rows][labelled_rows(self.labels())]):
            return True
        notify("the labelled rows are all one group, or copies of one row, so each counts alone")
        return False


def needed_bytes(
    method: Method, n: int, d: int, c: int, sizes: object = None, values: int | None = None
) -> int:
    """Estimates the memory of a fit. Give the stored `values` of rows that are wide and sparse."""
    if values is not None and method.traits.sparse:
        return method.sparse_working_bytes(n, d, c, values, sizes)
    return method.working_bytes(n, d, c, sizes)


def check_memory(
    method: Method, n: int, d: int, c: int, sizes: object = None, values: int | None = None
) -> None:
    """Raises `InputError` if there is no room for the `needed_bytes`."""
    needed, advice = needed_bytes(method, n, d, c, sizes, values), method.traits.memory_advice
    what = f"fitting {n:,} rows, {d:,} features and {c:,} labels with this method"
    cells = n * d
    if values is not None and method.traits.sparse:
        cells = 2 * values  # Each has its column.
    elif values is not None:
        what, advice = f"{what}, which makes the features dense,", inputs.DENSE_ADVICE
    if method.traits.traced_fit and (room := accelerator_bytes()):
        require_room(needed, what, advice, "the accelerator", room)
        needed = _HOST_COPIES * 4 * (cells + n * c)
    require_memory(used_bytes() + needed, what, advice)
