"""A fitted model: a method's state, with all that leads from raw features to labels."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from mlgcn.data import Schema
from mlgcn.errors import InputError, counted, listing, notify
from mlgcn.features.blocks import RawRows
from mlgcn.features.preprocessor import Preprocessor, excerpts
from mlgcn.methods.contract import FitInfo, Method
from mlgcn.model.baseline import Baseline
from mlgcn.model.constants import apply_constants
from mlgcn.model.decisions import Decision
from mlgcn.model.grids import TuningResult
from mlgcn.model.thresholds import Evidence, least_examples
from mlgcn.validation import labelled_rows

# Scores and boolean decisions, both [m, c], on the host.
HostPrediction = tuple[np.ndarray, np.ndarray]

_ROUNDING = 1e-3
_MOST_NAMED = 100


@dataclasses.dataclass(frozen=True)
class Names:
    """What things are called in the user's data. Only a model that explains keeps the rows' names.

    Attributes:
        schema: The columns, and how to read new rows.
        labels: The names of the c labels.
        row_numbers: Where each training row is in its file [n].
        ids: The training rows' identifiers, if the user asked to keep them.
        texts: Likewise, the start of their text.
    """

    schema: Schema
    labels: Sequence[str]
    row_numbers: np.ndarray | None = None
    ids: Sequence[str] | None = None
    texts: Sequence[str] | None = None

    def of_rows(self, x: RawRows, rows: np.ndarray) -> Self:
        """Returns the names of a model that was trained on these `rows` of `x`."""
        texts = excerpts(x)
        return dataclasses.replace(
            self,
            row_numbers=None if self.row_numbers is None else self.row_numbers[rows],
            ids=None if self.ids is None else [self.ids[row] for row in rows],
            texts=None if texts is None else [texts[row] for row in rows],
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Everything that a saved model holds. `mlgcn.engine.predict` runs it.

    Attributes:
        method: The method, with the settings that were fitted.
        state: What its `fit` returned.
        info: How fitting went.
        preprocessor: What turns raw rows into its input.
        columns: How many columns the state expects. Any beyond the preprocessor's are zeros.
        constants: Per label [c], its only value in training, or NaN.
        decision: The rule that chooses labels.
        thresholds: Per label [c], its threshold, or NaN where the method decides.
        names: What the columns, the labels and the training rows are called.
        seed: The seed of the fit.
        training_labels: The labels [n, c] of a model that explains.
        tuning: How the method's settings were chosen, if they were tuned.
        baseline: What the training labels alone predict. The oldest models lack it.
    """

    method: Method
    state: Any
    info: FitInfo
    preprocessor: Preprocessor
    columns: int
    constants: np.ndarray
    decision: Decision
    thresholds: np.ndarray
    names: Names
    seed: int
    training_labels: np.ndarray | None
    tuning: TuningResult | None
    baseline: Baseline | None

    @property
    def holds_rows(self) -> bool:
        """Whether it may hold training rows."""
        return self.method.holds_rows(self.state)

    def without_rows(self) -> Self:
        """Returns this model without the training rows, unless it needs them to predict."""
        model = dataclasses.replace(self, state=self.method.without_rows(self.state))
        if model.holds_rows:
            return model
        names = Names(self.names.schema, self.names.labels)
        return dataclasses.replace(model, names=names, training_labels=None)

    def require_rows(self) -> np.ndarray:
        """Returns the training labels [n, c], or raises `InputError` if it cannot explain."""
        if not self.method.traits.explains:
            raise InputError("only graph methods can explain, and this model has no graph")
        if self.training_labels is None:
            raise InputError(
                "this model holds no training rows to explain by; fit it with --keep_rows (in "
                "Python, keep_rows=True)"
            )
        return self.training_labels

    def with_constant_labels(self, scores: np.ndarray, labels: np.ndarray) -> HostPrediction:
        """Checks the method's output [m, c], and writes in the labels that are constant."""
        if (c := len(self.constants)) != scores.shape[1]:
            raise InputError(f"the method gave {scores.shape[1]} scores a row for {c} labels")
        traits = self.method.traits
        scores, labels = apply_constants(self.constants, traits.score_range, scores, labels)
        if traits.probabilistic and np.any(abs(scores - 0.5) > 0.5 + _ROUNDING):
            raise InputError(
                "scores must lie from 0 to 1, unless the method's traits say probabilistic=False"
            )
        return scores, labels

    def decide(self, scores: np.ndarray, labels: np.ndarray) -> HostPrediction:
        """Replaces the method's own decisions [m, c] by those of the model's rule."""
        return scores, self.decision.apply(scores, labels, self.thresholds)

    def require_sound(self, scores: np.ndarray | float = 0) -> None:
        """Raises `InputError` if the fit diverged, or if these scores of it are not finite."""
        advice = self.method.traits.solver_advice
        if self.info.diverged:
            raise InputError(f"the fit diverged; {advice}")
        if not np.isfinite(scores).all():
            raise InputError(f"the fit gave scores that are not finite; {advice}")

    def notify_of_rows(self, x: RawRows) -> None:
        """Tells the user about the missing and the wild cells of raw rows."""
        schema = self.names.schema
        if missing := sum(schema.missing_by_column(x).values()):
            cells = counted(missing, "missing feature cell")
            notify(f"filled {cells} with the training rows' mean")
        self.preprocessor.notify_of_wild_cells(x, schema.feature_names)

    def notify_of_training(self, x: RawRows, y: np.ndarray) -> None:
        """Tells the user what was unusual about the raw training rows and their labels."""
        self.notify_of_rows(x)
        self.preprocessor.notify_of_long_tails(self.names.schema.feature_names)
        labels = zip(self.names.labels, self.constants, strict=True)
        if constant := [name for name, value in labels if not np.isnan(value)]:
            notify(
                "a label with only one value in training is always given that value: "
                f"{listing(constant)}"
            )
        if self.decision.precision:
            self._notify_of_withheld(self.decision.precision, np.sum(y == 1, axis=0))

    def _notify_of_withheld(self, precision: float, examples: np.ndarray) -> None:
        if self.decision.at_least_one:
            notify("at_least_one adds labels that are below their thresholds, lowering precision")
        unless = " except by at_least_one" if self.decision.at_least_one else ""
        least = least_examples(precision)
        for cause, applies in {
            f"fewer than {least} examples cannot promise": examples < least,
            "no threshold reliably reaches": examples >= least,
        }.items():
            withheld = itertools.compress(self.names.labels, applies & (self.thresholds == np.inf))
            if names := list(withheld):
                notify(
                    f"{cause} a precision of {precision:g}, so these labels are never "
                    f"predicted{unless}: {listing(names, _MOST_NAMED)}"
                )

    def with_schema(self, schema: Schema) -> Self:
        """Returns this model with another description of the same columns."""
        return dataclasses.replace(self, names=dataclasses.replace(self.names, schema=schema))

    def with_decision(self, decision: Decision) -> Self:
        """Returns this model under another rule, which must not need out-of-fold scores."""
        c = len(self.constants)
        decision.check(c, self.method.traits.score_range)
        if (decision.threshold, decision.top_k) == (self.decision.threshold, self.decision.top_k):
            return dataclasses.replace(self, decision=decision)
        if decision.is_fitted:
            raise InputError(
                f"thresholds are tuned while fitting; fit again with threshold={decision.threshold}"
            )
        thresholds = np.full(c, decision.threshold, float)
        return dataclasses.replace(self, decision=decision, thresholds=thresholds)

    def with_rule(self, decision: Decision, evidence: Evidence) -> Self:
        """Returns this model under a fitted rule. It has diverged if a score is not finite."""
        if not np.isfinite(evidence.scores[labelled_rows(evidence.y)]).all():
            return dataclasses.replace(self, info=self.info._replace(diverged=True))
        thresholds = decision.fitted_thresholds(evidence)
        return dataclasses.replace(self, decision=decision, thresholds=thresholds)

    def with_thresholds(self, thresholds: ArrayLike) -> Self:
        """Returns this model with each label's threshold [c]; at NaN, the method decides."""
        values, (low, high) = np.array(thresholds, float), self.method.traits.score_range
        if self.decision.top_k is not None:
            raise InputError("this model chooses labels by top_k, and so uses no thresholds")
        if values.shape not in ((), self.constants.shape):
            raise InputError(f"give {len(self.constants)} thresholds, not shape {values.shape}")
        if np.any(np.isfinite(values) & ((values < low) | (values > high))):
            raise InputError(f"a threshold is outside the scores, {low:g} to {high:g}")
        return dataclasses.replace(self, thresholds=np.full(len(self.constants), values))
