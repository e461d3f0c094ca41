"""A fitted model: a method's state, with all that leads from raw features to labels."""

import collections
import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from mlgcn.data import Schema
from mlgcn.data.matrix import count_missing
from mlgcn.errors import InputError, counted, listing, notify
from mlgcn.features.blocks import RawRows, blocks_of
from mlgcn.features.preprocessor import Preprocessor, excerpts
from mlgcn.model.baseline import Baseline
from mlgcn.model.decisions import Decision
from mlgcn.model.grids import TuningResult
from mlgcn.model.nodes import FittedNodes
from mlgcn.model.portable_method import PortableMethod, scorer_of
from mlgcn.model.score_summary import ScoreSummary, least_examples
from mlgcn.model.thresholds import Evidence
from mlgcn.numerics.diagnostics import FitInfo
from mlgcn.portable.decisions import apply_constants
from mlgcn.portable.scorers import Scorer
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


class UnusualCells(NamedTuple):
    """How many cells of some rows are `missing`, and how many are `wild` in each column."""

    missing: int
    wild: collections.Counter[int]

    def plus(self, other: Self) -> Self:
        """Returns the counts of both sets of rows."""
        return type(self)(self.missing + other.missing, self.wild + other.wild)

    def notify(self, schema: Schema) -> None:
        """Tells the user what became of those cells."""
        if self.missing:
            cells = counted(self.missing, "missing feature cell")
            notify(f"filled {cells} with the training rows' mean")
        if self.wild:
            names = schema.feature_names
            notify(
                f"replaced {counted(self.wild.total(), 'cell')} far outside the usual range of "
                f"{listing([names[j] for j in sorted(self.wild)])}; to use them as they are, give "
                "robust=False (--norobust)"
            )


class HeldOut(NamedTuple):
    """A model's scores on so many `rows`: its `rankings`, and those of each of some `rules`."""

    rows: int
    rankings: dict[str, float]
    rules: dict[str, dict[str, float]]


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """Everything that a saved model holds. `mlgcn.workflows.predict` runs it.

    Attributes:
        method: The `Method`, with the settings that were fitted; or its `PortableMethod`.
        state: What its `fit` returned; or the scorer that was made of that.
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
        summary: What any fitted rule's thresholds are found from, if the fit made it.
        held_out: Its scores on rows that it did not learn from, if the fit measured them.
        nodes: The given graph, if the model needs it to tag a row.
    """

    method: Any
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
    summary: ScoreSummary | None = None
    held_out: HeldOut | None = None
    nodes: FittedNodes | None = None

    @property
    def holds_rows(self) -> bool:
        """Whether it may hold training rows."""
        return self.nodes is not None or self.method.holds_rows(self.state)

    @property
    def is_portable(self) -> bool:
        """Whether it predicts with NumPy alone."""
        return isinstance(self.method, PortableMethod)

    def as_portable(self) -> Self:
        """Returns this model in NumPy and without training rows, or as it is if it cannot be."""
        d = self.preprocessor.width
        scorer = None if self.is_portable or self.nodes else scorer_of(self.method, self.state, d)
        if scorer is None:
            return self
        return self.with_scorer(PortableMethod.of(self.method, self.state), scorer)

    def with_scorer(self, method: PortableMethod, scorer: Scorer) -> Self:
        """Returns the model that scores rows so, and holds no training row."""
        return dataclasses.replace(
            self,
            method=method,
            state=scorer,
            columns=self.preprocessor.width,
            names=Names(self.names.schema, self.names.labels),
            training_labels=None,
        )

    def require_rows(self) -> np.ndarray:
        """Returns the training labels [n, c], or raises `InputError` if it cannot explain."""
        if self.nodes is not None:
            raise InputError(
                "a model of a given graph cannot explain; its edges are the neighbours"
            )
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

    def finish(self, scores: np.ndarray, labels: np.ndarray) -> HostPrediction:
        """Turns the method's own scores and decisions [m, c] into the model's."""
        scores, labels = self.decide(*self.with_constant_labels(scores, labels))
        self.require_sound(scores)
        return scores, labels

    def require_sound(self, scores: np.ndarray | float = 0) -> None:
        """Raises `InputError` if the fit diverged, or if these scores of it are not finite."""
        advice = self.method.traits.solver_advice
        if self.info.diverged:
            raise InputError(f"the fit diverged; {advice}")
        if not np.isfinite(scores).all():
            raise InputError(f"the fit gave scores that are not finite; {advice}")

    def count_unusual_cells(self, x: RawRows) -> UnusualCells:
        """Counts the missing and the wild cells of raw rows."""
        if not x.shape[1]:  # Nodes may have no features.
            return UnusualCells(0, collections.Counter())
        has_gaps = count_missing(blocks_of(x)["numbers"]).any()  # Quick, even for wide rows.
        missing = sum(self.names.schema.missing_by_column(x).values()) if has_gaps else 0
        return UnusualCells(missing, self.preprocessor.wild_counts(x))

    def notify_of_rows(self, x: RawRows) -> None:
        """Tells the user about the missing and the wild cells of raw rows."""
        self.count_unusual_cells(x).notify(self.names.schema)

    def notify_of_training(self, x: RawRows) -> None:
        """Tells the user what was unusual about the raw training rows and their labels."""
        self.notify_of_rows(x)
        self.preprocessor.notify_of_long_tails(self.names.schema.feature_names)
        labels = zip(self.names.labels, self.constants, strict=True)
        if constant := [name for name, value in labels if not np.isnan(value)]:
            notify(
                "a label with only one value in training is always given that value: "
                f"{listing(constant)}"
            )
        self._notify_of_withheld()

    def _notify_of_withheld(self) -> None:
        if not ((precision := self.decision.precision) and self.summary):
            return
        if self.decision.at_least_one:
            notify("at_least_one adds labels that are below their thresholds, lowering precision")
        unless = " except by at_least_one" if self.decision.at_least_one else ""
        least, examples = least_examples(precision), self.summary.examples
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
        """Returns this model under another rule. A fitted one needs the model's `summary`."""
        c = len(self.constants)
        decision.check(c, self.method.traits.score_range)
        if not decision.is_fitted:
            thresholds = np.full(c, decision.threshold, float)
        elif self.summary:
            thresholds = decision.fitted_thresholds(self.summary)
        elif decision.threshold == self.decision.threshold:
            thresholds = self.thresholds
        else:
            raise InputError(
                f"the rule {decision.threshold} needs a new fit, because this model keeps no "
                "summary of its out-of-fold scores; use mlgcn fit, or an estimator with "
                f"threshold={decision.threshold!r}"
            )
        return dataclasses.replace(self, decision=decision, thresholds=thresholds)

    def with_rule(
        self, threshold: float | str | None, top_k: int | None, at_least_one: bool
    ) -> Self:
        """Returns this model under what a user asks for. With no new rule, it keeps its own."""
        if threshold is None and top_k is None:
            decision = dataclasses.replace(self.decision, at_least_one=at_least_one)
            return dataclasses.replace(self, decision=decision)
        model = self.with_decision(Decision(threshold, top_k, at_least_one))
        model._notify_of_withheld()
        return model

    def with_evidence(self, evidence: Evidence) -> Self:
        """Returns this model with a summary of its out-of-fold scores.

        If one is not finite, there is no summary, and a model whose rule needs one has diverged.
        """
        if not np.isfinite(evidence.scores[labelled_rows(evidence.y)]).all():
            diverged = self.info.diverged or self.decision.is_fitted
            return dataclasses.replace(self, info=self.info._replace(diverged=diverged))
        model = dataclasses.replace(self, summary=ScoreSummary.of(evidence))
        return model.with_decision(self.decision) if self.decision.is_fitted else model

    @property
    def has_own_thresholds(self) -> bool:
        """Whether the user has set thresholds that differ from those of its rule."""
        by_rule = self.with_decision(self.decision).thresholds
        return not np.array_equal(self.thresholds, by_rule, equal_nan=True)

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
