"""The interface of a source of evidence."""

from typing import Any, ClassVar, NamedTuple

import msgspec
from jax import Array

from mlgcn.methods.gcn_plus.folds import Folds
from mlgcn.methods.gcn_plus.rows import Queries, TrainingRows


class GateRows(NamedTuple):
    """The rows that the gate trains on, for which each source gives out-of-fold estimates.

    Attributes:
        queries: The folds' sample, followed by any noisy rows.
        positions: Which of those the gate takes from each fold [FOLDS, p].
        fitted_on_host: The state of the one source that is fitted before the compiled fit.
    """

    queries: Queries
    positions: Array
    fitted_on_host: Any = None


class FitSize(NamedTuple):
    """The size of a fit, for estimates of memory.

    Attributes:
        n: The training rows.
        d: Their features.
        c: The labels.
        sample: The rows that the fold models learn from.
        width: The columns of a row on the sphere, with sparse ones as the network takes them.
    """

    n: int
    d: int
    c: int
    sample: int
    width: int


class Source(msgspec.Struct, frozen=True, tag=True, tag_field="source"):
    """Gives e estimates of each label. Its fields are its settings, which the plan saves.

    An estimate is a residual: what to add to the queries' label frequencies.

    Attributes:
        name: What its state is saved under.
        gives_log_odds: Whether its one estimate is the log odds instead. The gate mixes those in
            after it has averaged the residuals, which include them if they have a starting weight.
    """

    name: ClassVar[str]
    gives_log_odds: ClassVar[bool] = False

    @property
    def starting_weights(self) -> tuple[tuple[str, float], ...]:
        """The name of each of its e estimates, and the weight with which the gate starts."""
        raise NotImplementedError

    def fit(
        self, key: Array, rows: TrainingRows, folds: Folds, gate_rows: GateRows
    ) -> tuple[Any, Array]:
        """Fits a model for each fold on the rows outside that fold, if it has anything to fit.

        Returns:
            Its state, or None if it has none. And for the gate's rows, in the order of their
            positions, the estimates [FOLDS p, e, c] of the models that never saw them.
        """
        raise NotImplementedError

    def estimate(self, state: Any, rows: TrainingRows, queries: Queries) -> Array:
        """Returns the estimates [m, e, c] for new rows, or out of fold for training rows."""
        raise NotImplementedError

    def working_floats(self, size: FitSize) -> int:
        """Estimates how many floats its fit holds at once."""
        raise NotImplementedError

    def to_save(self, state: Any) -> Any:
        """Returns the state without what `restore` can compute again."""
        return state

    def restore(self, state: Any, rows: TrainingRows) -> Any:
        """Undoes `to_save`."""
        return state
