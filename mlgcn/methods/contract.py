"""The contract that every method keeps, ours or a user's. The manual explains it.

Shapes: n training rows, m new rows, d features, c labels. Features arrive scaled to about [0, 1]
in float32, and labels are 0, 1 or NaN (unknown). The engine sees to that. It also overrides the
labels that are constant in training, so a method need only stay finite on those.
"""

import abc
import copy
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.data.edges import Edges
from mlgcn.errors import InputError
from mlgcn.features.transformer import Views
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.search import Search
from mlgcn.graph.sparse import Graph
from mlgcn.methods.state import from_arrays, to_arrays
from mlgcn.methods.traits import Traits
from mlgcn.numerics.diagnostics import FitInfo
from mlgcn.numerics.matrices import Matrix, column_sums, scale_rows
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.portable.scorers import Scorer
from mlgcn.settings import Settings

# Graded scores and boolean decisions, both [m, c].
Prediction = tuple[Array, Array]
# The values to try, by setting.
Grid = Mapping[str, Sequence[Any]]


@flax.struct.dataclass
class TrainingSet:
    """What a method is fitted on.

    Attributes:
        x: Features [n, d]. With the trait `sparse`, they may be `SparseRows`.
        y: Labels [n, c] of 0, 1 or NaN (unknown).
        mask: False for the rows that are padding [n]. Those come last, with features of 0 and
            unknown labels. Without the trait `padding`, there are none.
        width: How many columns are not padding. With the traits `padding` and `sparse`, empty
            columns may follow those.
        neighbours: Each row's nearest other rows, if `Method.neighbour_search` asked for them.
        groups: With the trait `groups`, each row's group number [n]. Duplicates share one.
        edges: With the trait `edges`, the given graph over the n rows. Padding has none.
        key: In `Method.precompute`, the key that `fit` will get.
        precomputed: What `Method.precompute` returned.
        sizes: What `Method.find_sizes` found, or more. Static under `jit`.
        views: Which columns hold what, if the rows are more than numbers. Static too.
        plan: What `Method.choose_plan` decided. Static too.
    """

    x: Array
    y: Array
    mask: Array
    neighbours: Neighbours | None = None
    groups: Array | None = None
    precomputed: Any = None
    width: Array | None = None
    key: Array | None = None
    edges: Edges | None = None
    sizes: Any = flax.struct.field(pytree_node=False, default=None)
    views: Views | None = flax.struct.field(pytree_node=False, default=None)
    plan: Any = flax.struct.field(pytree_node=False, default=None)

    def mean(self, values: Matrix) -> Array:
        """Averages `values` [n, d] over the rows that are not padding."""
        if isinstance(values, SparseRows):
            return column_sums(scale_rows(values, self.mask)) / self.mask.sum()
        return jnp.mean(values, axis=0, where=self.mask[:, None])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method(Settings, abc.ABC):
    """A frozen dataclass of settings, with a pure `fit` and `predict`. The rest is optional.

    A method is a pytree whose leaves are its real-valued settings, so those can be traced. Nothing
    but its settings reaches `fit`: derive other values in properties, not in `__post_init__`.

    Attributes:
        traits: What it can do. Make this a property where that depends on the settings.
        state_type: The `NamedTuple` that `fit` returns, so that a saved state can be rebuilt.
        revision: The version of its design. The runner never adds to an earlier one's results.

    Example:
        >>> import dataclasses, jax, jax.numpy as jnp
        >>> from mlgcn import FitInfo, Method, setting
        >>> @dataclasses.dataclass(frozen=True, kw_only=True)
        ... class Frequencies(Method):
        ...     smoothing: float = setting(1.0, "Laplace smoothing.", at_least=0)
        ...
        ...     def fit(self, key, data):
        ...         positives = data.y.sum(axis=0) + self.smoothing
        ...         return {"p": positives / (len(data.y) + 2 * self.smoothing)}, FitInfo()
        ...
        ...     def predict(self, state, x):
        ...         scores = jnp.tile(state["p"], (len(x), 1))
        ...         return scores, scores > 0.5
        >>> jax.tree.leaves(Frequencies(smoothing=2))
        [2.0]
    """

    state_type: ClassVar[type] = dict
    revision: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        jax.tree_util.register_pytree_node(cls, _flatten, functools.partial(_unflatten, cls))

    @property
    def traits(self) -> Traits:
        return Traits()

    @abc.abstractmethod
    def fit(self, key: Array, data: TrainingSet) -> tuple[Any, FitInfo]:
        """Returns the fitted state, a tree of arrays, and how fitting went."""

    def predict(self, state: Any, x: Array) -> Prediction:
        """Scores and labels new rows [m, d]. A row's result does not depend on the others."""
        raise NotImplementedError("a method without the trait edges needs predict")

    def predict_nodes(self, state: Any, data: TrainingSet, nodes: Array) -> Prediction:
        """Scores and labels some `nodes` [m]. With the trait `edges`, it replaces `predict`.

        `data` holds the fitted nodes in their order, and then any new ones, which have no labels.
        """
        raise NotImplementedError("a method with the trait edges needs predict_nodes")

    def with_edges(self) -> Self:
        """Returns the method as it is fitted to data that has edges, if that changes its traits."""
        return self

    def predict_fitted(self, state: Any) -> Prediction:
        """Scores and labels the n fitted rows. Needed if `transductive` or `leaves_out`."""
        raise NotImplementedError("this method's traits call for predict_fitted")

    def explain(self, state: Any, x: Array) -> Graph:
        """Returns the weights of new rows [m, d] over the fitted rows. Needed if it `explains`."""
        raise NotImplementedError("a method that explains needs explain")

    def check(self, n: int, d: int, c: int) -> None:
        """Raises `InputError` if the settings cannot suit data of this size. Runs on the host."""

    def choose_plan(self, data: TrainingSet) -> Any:
        """Decides from the training rows what `fit` will do, and returns that as a hashable value.

        It runs on the host, and no row is padding. Fits with different plans compile apart. A fold
        of text has as many columns as all the rows, so that it can follow the final model's plan.
        """
        return None

    def find_sizes(self, data: TrainingSet) -> Any:
        """Returns a `NamedTuple` of the array sizes that depend on the data. Runs on the host.

        A batch of fits gets the largest of each, so larger sizes must give the same results.
        """
        return None

    def neighbour_search(self, sizes: Any) -> Search | None:
        """Asks for `TrainingSet.neighbours`, which the engine can shard or find approximately."""
        return None

    def precompute(self, data: TrainingSet) -> Any:
        """Returns `TrainingSet.precomputed`: work that all the points of a grid can share.

        It cannot read a real-valued setting. `data.neighbours` and `data.key` are there.
        """
        return None

    def tuning_grid(self) -> Grid:
        """Returns the values that tuning tries. On a tie, the earlier value wins."""
        return {}

    def working_bytes(self, n: int, d: int, c: int, sizes: Any) -> int:
        """Estimates the memory of one fit, which sizes batches and refuses what cannot fit.

        `sizes` is None until they are found; the answer is then a lower bound.
        """
        # In float32: the features as given, centred, transposed and in one temporary; and the
        # labels with their scores, masks and gradients, most of them padded.
        return 4 * n * (4 * d + 16 * c)

    def sparse_working_bytes(self, n: int, d: int, c: int, values: int, sizes: Any) -> int:
        """Like `working_bytes`, for `SparseRows` that store this many values."""
        # The values with their columns: raw, scaled, padded and transposed. Then the labels.
        return 64 * values + 64 * n * c

    def holds_rows(self, state: Any) -> bool:
        """Tells whether a state may hold training rows. Only its owner can then read its file."""
        return True

    def to_numpy(self, state: Any, d: int) -> Scorer | None:
        """Returns what gives the same scores in NumPy for rows of d features, if anything does."""
        return None

    def training_rows(self, state: Any) -> Matrix | None:
        """Returns the features [n, d] that a state holds, perhaps followed by padding.

        `mlgcn export` distils a model that `explains` from these, and needs no file of rows.
        """
        return None

    def describe(self, state: Any) -> str | None:
        """Says in a line what the fit chose from the data, if there is anything to say."""
        return None

    def state_to_arrays(self, state: Any) -> dict[str, np.ndarray]:
        """Returns what is saved of a state. A method may leave out what it can compute again."""
        return to_arrays(state, self.state_type)

    def state_from_arrays(self, arrays: Mapping[str, np.ndarray], d: int) -> Any:
        """Undoes `state_to_arrays`, for a model of d features."""
        return from_arrays(arrays, self.state_type, d)

    def _checked(self, name: str, value: Any) -> Any:
        if isinstance(value, jax.core.Tracer):
            if not self.setting_fields()[name].metadata["traced"]:
                raise InputError(f"{name} is a static setting, and cannot be traced")
            return value
        is_jax_scalar = isinstance(value, jax.Array) and value.ndim == 0
        return super()._checked(name, value.item() if is_jax_scalar else value)


def with_traced_counts(method: Method) -> Method:
    """Returns a copy in which the settings that count neighbours are leaves too."""
    traced = copy.copy(method)
    for name, field in method.setting_fields().items():
        if field.metadata["counts_neighbours"] and (value := getattr(method, name)) is not None:
            vars(traced)[name] = np.int32(value)
    return traced


def _flatten(method: Method) -> tuple[list[Any], tuple]:
    traced: dict[str, Any] = {}
    static: dict[str, Any] = {}
    for field in dataclasses.fields(method):
        value = getattr(method, field.name)
        is_off = isinstance(value, float) and value == field.metadata.get("off")
        is_real = field.metadata.get("traced") and not is_off
        is_count = field.metadata.get("counts_neighbours") and not isinstance(value, int | None)
        part = traced if is_real or is_count else static
        part[field.name] = value
    return list(traced.values()), (tuple(traced), tuple(static.items()))


def _unflatten(kind: type[Method], structure: tuple, leaves: list[Any]) -> Method:
    # JAX puts all sorts of objects in the place of leaves, so they must not be checked.
    names, static = structure
    method = object.__new__(kind)
    vars(method).update(static, **dict(zip(names, leaves, strict=True)))
    return method
