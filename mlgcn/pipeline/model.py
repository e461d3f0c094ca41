"""A fitted model: a method's state, with all that leads from raw features to labels."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from numpy.typing import ArrayLike

from mlgcn.errors import InputError, listing, notify
from mlgcn.methods.contract import FitInfo, Method
from mlgcn.pipeline import execution, inputs
from mlgcn.pipeline.constants import apply_constants
from mlgcn.pipeline.decisions import METHOD_DECIDES, Decision
from mlgcn.pipeline.grids import Choice
from mlgcn.pipeline.preprocessing import Preprocessor
from mlgcn.pipeline.prior import Prior
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources
from mlgcn.runtime.sharding import Layout
from mlgcn.text.rows import RawRows, TextRows

_ROUNDING = 1e-3
_MOST_NAMED = 100


class _Neighbours(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    labels: np.ndarray


class Explanation(_Neighbours):
    """The training rows behind m predictions, heaviest first.

    Attributes:
        rows: Their positions in the training data [m, k], counted from 0.
        weights: Their Eq. 1 weights [m, k], which sum to 1. A weight of 0 is padding, and a row
            that is like no training row may have only those.
        labels: Their labels [m, k, c], with NaN where one was unknown.
        texts: The start of their text [m, k], if they have any. Unpacking leaves this out.
    """

    texts: np.ndarray | None = None


@dataclasses.dataclass(frozen=True)
class Names:
    """What things are called in the user's data. Only a model that explains keeps the rows' names.

    Attributes:
        schema: The data layer's description of the columns, which is only carried and saved here.
        labels: The c labels' names.
        row_numbers: Where each training row is in its file [n].
        ids: The training rows' identifiers.
        texts: The start of their text.
    """

    schema: Any
    labels: Sequence[str]
    row_numbers: np.ndarray | None = None
    ids: Sequence[str] | None = None
    texts: Sequence[str] | None = None

    def of_rows(self, x: RawRows, rows: np.ndarray) -> Self:
        """Returns the names of a model that was trained on these `rows` of `x`."""
        return dataclasses.replace(
            self,
            row_numbers=None if self.row_numbers is None else self.row_numbers[rows],
            ids=None if self.ids is None else [self.ids[row] for row in rows],
            texts=x[rows].excerpts() if isinstance(x, TextRows) else None,
        )


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Everything that a saved model holds.

    Attributes:
        constants: Per label [c], its only value in training, or NaN.
        thresholds: Per label [c], its threshold, or NaN where the method decides.
        training_labels: The labels [n, c] of a model that explains.
        choice: How the method's settings were chosen, if they were tuned.
        prior: What the training labels alone say. Older models may lack it.
    """

    method: Method
    state: Any
    info: FitInfo
    preprocessor: Preprocessor
    constants: np.ndarray
    decision: Decision
    thresholds: np.ndarray
    names: Names
    seed: int
    training_labels: np.ndarray | None
    choice: Choice | None = None
    prior: Prior | None = None

    def predict(
        self, x: RawRows, resources: Resources = DEFAULT_RESOURCES
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the scores and the boolean labels [m, c] of raw rows [m, d]."""
        scores, labels = self.decide(*self._run(execution.predict, x, resources))
        self.require_sound(scores)
        return scores, labels

    def explain(self, x: RawRows, resources: Resources = DEFAULT_RESOURCES) -> Explanation:
        """Returns the training rows behind the predictions for raw rows [m, d]."""
        if self.training_labels is None:
            raise InputError("only graph methods can explain, and this model has no graph")
        rows, weights = self.neighbours(x, resources)
        explanation = Explanation(rows, weights, self.training_labels[rows])
        if self.names.texts is not None:
            explanation.texts = np.array(self.names.texts, object)[rows]
        return explanation

    def neighbours(
        self, x: RawRows, resources: Resources = DEFAULT_RESOURCES
    ) -> execution.PerQuery:
        """Returns only the rows and the weights of `explain`."""
        return self._run(execution.explain, x, resources)

    def blank_row(self) -> RawRows:
        """Returns one raw row in which every cell is missing."""
        schema, text = self.names.schema, self.preprocessor.text
        if text is None:
            return np.full((1, len(schema.feature_names)), np.nan)
        t = len(schema.text_columns)
        numbers = np.full((1, len(schema.feature_names) - t), np.nan)
        embeddings = np.zeros((1, t, schema.encoder.width)) if schema.encoder else None
        return TextRows(numbers, np.full((1, t), "", object), schema, embeddings)

    def rehearse(self) -> None:
        """Raises an error if the parts do not fit together. It traces, and compiles nothing."""
        row = self.preprocessor.apply(self.blank_row())
        arguments = (self.method, self.state, inputs.whole(self.method.traits, row))
        if self.method.traits.traced_predict:
            scores, _ = jax.eval_shape(execution.predict, *arguments)
        else:
            scores, _ = execution.predict(*arguments)
        self.decide(np.zeros(scores.shape), np.zeros(scores.shape, bool))

    def decide(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Applies the constant labels and the decision rule to the method's own answer [m, c]."""
        if (c := len(self.constants)) != scores.shape[1]:
            raise InputError(f"the method gave {scores.shape[1]} scores a row for {c} labels")
        score_range = self.method.traits.score_range
        scores, labels = apply_constants(self.constants, score_range, scores, labels)
        if self.method.traits.probabilistic and np.any(abs(scores - 0.5) > 0.5 + _ROUNDING):
            raise InputError(
                "scores must lie from 0 to 1, unless the method's traits say probabilistic=False"
            )
        return scores, self.decision.apply(scores, labels, self.thresholds)

    def require_sound(self, scores: np.ndarray | float = 0) -> None:
        """Raises `InputError` if the fit diverged, or if these scores of it are not finite."""
        advice = self.method.traits.solver_advice
        if self.info.diverged:
            raise InputError(f"the fit diverged; {advice}")
        if not np.isfinite(scores).all():
            raise InputError(f"the fit gave scores that are not finite; {advice}")

    def notify_of_training(self, x: RawRows) -> None:
        """Tells the user what was unusual about the raw training rows [n, d] and their labels."""
        self.notify_of_rows(x)
        self.preprocessor.notify_tails(self.names.schema.feature_names)
        labels = zip(self.names.labels, self.constants, strict=True)
        if constant := [name for name, value in labels if not np.isnan(value)]:
            notify(
                "a label with only one value in training is always given that value: "
                f"{listing(constant)}"
            )
        if not self.decision.precision:
            return
        if self.decision.at_least_one:
            notify(
                "at_least_one adds labels that are below their cuts, and so lowers the precision"
            )
        cuts = zip(self.names.labels, self.thresholds, strict=True)
        if withheld := [name for name, cut in cuts if cut == np.inf]:
            unless = " except by at_least_one" if self.decision.at_least_one else ""
            notify(
                f"too few examples promise a precision of {self.decision.precision:g}, so these "
                f"are never predicted{unless}: {listing(withheld, most=_MOST_NAMED)}"
            )

    def notify_of_rows(self, x: RawRows) -> None:
        """Tells the user about the wild cells of raw rows [m, d]."""
        self.preprocessor.notify_wild(x, self.names.schema.feature_names)

    def as_method_decides(self) -> Self:
        """Returns this model without its rule or thresholds."""
        thresholds = np.full(len(self.constants), np.nan)
        return dataclasses.replace(self, decision=METHOD_DECIDES, thresholds=thresholds)

    def with_schema(self, schema: Any) -> Self:
        """Returns this model with another description of the same columns."""
        return dataclasses.replace(self, names=dataclasses.replace(self.names, schema=schema))

    def with_decision(self, decision: Decision) -> Self:
        """Returns this model under another rule. Only tuned thresholds that it has can be kept."""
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

    def _run(
        self, function: Callable[..., Any], x: RawRows, resources: Resources
    ) -> execution.PerQuery:
        rows = self.preprocessor.apply(x)
        [result], _ = execution.map_queries(
            function, [(self.method, self.state)], [rows], Layout(), resources
        )
        return result
