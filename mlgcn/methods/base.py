"""The contract that every method keeps.

Shapes: n training rows, m new rows, d features, c labels. Features arrive scaled to about [0, 1]
in float32, and labels are 0, 1 or NaN (unknown). The pipeline does that, and it also
settles labels that are constant in training, so a method need only stay finite on those.
"""

import abc
import dataclasses
from typing import Any, ClassVar, Self

import numpy as np
from jax import Array

from mlgcn.graph.affinity import Graph
from mlgcn.settings import Settings

# Arrays by name, perhaps in nested dictionaries. Saved models store them under these names.
State = dict[str, Any]
# Graded scores and boolean decisions, both [m, c].
Prediction = tuple[Array, Array]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method(Settings, abc.ABC):
    """A frozen record of settings with a pure `fit` and `predict`.

    Attributes:
        capacity: The size of the one array axis that depends on the data, if there is one. It is
            no setting: `settle` finds it, and any larger value gives the same results.
        traceable: Whether `fit` can be traced, and so compiled and batched.
        transductive: Whether the runner shows it the test rows, without their labels.
        partial_labels: Whether it can learn from rows whose labels are partly unknown.
        uses_unlabelled_rows: Whether it is given the rows whose labels are all unknown.
        score_range: The scores that stand for "certainly not" and "certainly".
        memory_advice: What to change when `working_bytes` is more than the machine has.
    """

    capacity: int = dataclasses.field(default=0, repr=False)

    traceable: ClassVar[bool] = True
    transductive: ClassVar[bool] = False
    partial_labels: ClassVar[bool] = False
    uses_unlabelled_rows: ClassVar[bool] = False
    score_range: ClassVar[tuple[float, float]] = (0.0, 1.0)
    memory_advice: ClassVar[str] = "use fewer rows or features, or smaller settings"

    @property
    def probabilistic(self) -> bool:
        """Whether the scores are probabilities."""
        return True

    @property
    def batchable(self) -> bool:
        """Whether `fit` can be traced with these settings."""
        return self.traceable

    @abc.abstractmethod
    def fit(self, key: Array, x: Array, y: Array) -> State:
        """Learns from features [n, d] and labels [n, c]."""

    @abc.abstractmethod
    def predict(self, state: State, x: Array) -> Prediction:
        """Scores and labels new rows [m, d]. A row's result does not depend on the others."""

    def check(self, n: int, d: int, c: int) -> None:
        """Raises `InputError` if the settings cannot suit data of this size."""

    def working_bytes(self, n: int, d: int, c: int) -> int:
        """Estimates the memory of one fit, which sizes batches and refuses what cannot fit."""
        return 4 * n * (4 * d + 16 * c)

    def settle(self, x: np.ndarray, y: np.ndarray) -> Self:
        """Returns this method with the capacity to fit these rows. Runs on the host."""
        return self

    def settle_queries(self, state: State, x: np.ndarray) -> Self:
        """Returns this method with the capacity to predict these rows. Runs on the host."""
        return self

    def with_capacity(self, needed: int) -> Self:
        """Returns this method with at least the given capacity."""
        return dataclasses.replace(self, capacity=max(self.capacity, needed))


@dataclasses.dataclass(frozen=True, kw_only=True)
class GraphMethod(Method):
    """A method on Eq. 1's graph. Rows whose labels are all unknown still join the graph."""

    partial_labels = True
    uses_unlabelled_rows = True

    @abc.abstractmethod
    def predict_fitted(self, state: State) -> Prediction:
        """Scores and labels the n rows that it was fitted on."""

    @abc.abstractmethod
    def neighbours(self, state: State, x: Array) -> Graph:
        """Returns the weights of new rows [m, d] over the rows that it was fitted on."""
