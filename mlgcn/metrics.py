"""Multilabel metrics: one table, computed by NumPy on the host or by JAX inside a trace.

Tied items all take the worst rank among them, except in AUC, where a tie counts as half. In P@k and
nDCG@k, tied items need distinct places, and the irrelevant ones go first. Unknown labels (NaN) are
left out. A metric with nothing to average over is NaN.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mlgcn.errors import InputError, describe_error, unknown_name
from mlgcn.runtime.importing import import_object
from mlgcn.runtime.memory import densify
from mlgcn.validation import check_labels, check_matrix, same_column_order

# A NumPy or JAX array. An argument `xp` is the matching module, `numpy` or `jax.numpy`.
AnyArray = Any


class RankingQuality(NamedTuple):
    """How well each list is ranked: the labels of a row, or the rows for a label.

    Each field is [lists], except `places` [lists, m]. That holds each relevant item's rank, counted
    from 1 with ties in the worst order, and infinity for the other items.
    """

    one_error: AnyArray
    coverage: AnyArray
    ranking_loss: AnyArray
    average_precision: AnyArray
    auc: AnyArray
    places: AnyArray
    has_known: AnyArray
    has_relevant: AnyArray
    has_both: AnyArray


class DecisionQuality(NamedTuple):
    """How well each list of yes-or-no decisions matches the truth."""

    precision: AnyArray
    recall: AnyArray
    f1: AnyArray
    jaccard: AnyArray
    exact: AnyArray
    has_known: AnyArray
    has_relevant: AnyArray


def ranking_quality(xp: ModuleType, y: AnyArray, scores: AnyArray) -> RankingQuality:
    """Judges each list of `scores` [lists, m] against the truth `y`, in O(m log m)."""
    order = xp.argsort(-scores, axis=1)
    scores, y = xp.take_along_axis(scores, order, axis=1), xp.take_along_axis(y, order, axis=1)
    relevant, irrelevant = y == 1, y == 0
    falls = scores[:, 1:] != scores[:, :-1]
    starts_tie = xp.pad(falls, ((0, 0), (1, 0)), constant_values=True)
    ends_tie = xp.pad(falls, ((0, 0), (0, 1)), constant_values=True)

    def at_least_as_high(kind: AnyArray) -> AnyArray:
        at_ends = xp.where(ends_tie, kind.cumsum(axis=1), y.shape[1])
        return xp.minimum.accumulate(at_ends[:, ::-1], axis=1)[:, ::-1]

    def higher(kind: AnyArray) -> AnyArray:
        return xp.maximum.accumulate(xp.where(starts_tie, kind.cumsum(axis=1) - kind, 0), axis=1)

    hits, misses = at_least_as_high(relevant), at_least_as_high(irrelevant)
    irrelevant_count = xp.maximum(irrelevant.sum(axis=1), 1)
    ranking_loss = _mean(xp, misses, relevant, axis=1) / irrelevant_count
    strictly_misordered = _mean(xp, higher(irrelevant), relevant, axis=1) / irrelevant_count
    return RankingQuality(
        one_error=~xp.any(relevant & (misses == 0), axis=1),
        coverage=xp.where(relevant, hits + misses, 1).max(axis=1) - 1,
        ranking_loss=ranking_loss,
        average_precision=_mean(xp, hits / xp.maximum(hits + misses, 1), relevant, axis=1),
        auc=1 - (ranking_loss + strictly_misordered) / 2,
        places=xp.where(relevant, relevant.cumsum(axis=1) + misses, xp.inf),
        has_known=xp.any(relevant | irrelevant, axis=1),
        has_relevant=relevant.any(axis=1),
        has_both=relevant.any(axis=1) & irrelevant.any(axis=1),
    )


def decision_quality(xp: ModuleType, y: AnyArray, predicted: AnyArray) -> DecisionQuality:
    """Judges each list of 0/1 decisions `predicted` [lists, m] against the truth `y`."""
    found = xp.sum((y == 1) & (predicted == 1), axis=1)
    missed = xp.sum((y == 1) & (predicted == 0), axis=1)
    false_alarms = xp.sum((y == 0) & (predicted == 1), axis=1)
    nothing_at_all = found + missed + false_alarms == 0

    def share(part: AnyArray, whole: AnyArray) -> AnyArray:
        return xp.where(nothing_at_all, 1.0, part / xp.maximum(whole, 1))

    return DecisionQuality(
        precision=share(found, found + false_alarms),
        recall=share(found, found + missed),
        f1=share(2 * found, 2 * found + missed + false_alarms),
        jaccard=share(found, found + missed + false_alarms),
        exact=missed + false_alarms == 0,
        has_known=xp.any(~xp.isnan(y), axis=1),
        has_relevant=found + missed > 0,
    )


@dataclasses.dataclass(frozen=True)
class Comparison:
    """The true labels, scores and decisions, all [n, c]. It caches the work that metrics share."""

    xp: ModuleType
    y: AnyArray
    scores: AnyArray
    predicted: AnyArray

    def mean(self, values: AnyArray, where: AnyArray) -> AnyArray:
        """Averages the `values` that `where` marks."""
        return _mean(self.xp, values, where)

    def ranking(self, average: str) -> RankingQuality:
        """Judges the scores by row ("example"), all together ("micro") or by label ("macro")."""
        return self._judged(ranking_quality, self.scores, average)

    def decisions(self, average: str) -> DecisionQuality:
        """Judges the decisions, with `average` as for `ranking`."""
        return self._judged(decision_quality, self.predicted, average)

    def _judged(self, judge: Callable[..., Any], answers: AnyArray, average: str) -> Any:
        if (judge, average) not in self._results:
            as_lists = _LISTS[average]
            self._results[judge, average] = judge(self.xp, as_lists(self.y), as_lists(answers))
        return self._results[judge, average]

    @functools.cached_property
    def _results(self) -> dict[tuple, Any]:
        return {}


_LISTS: dict[str, Callable[[AnyArray], AnyArray]] = {
    "example": lambda cells: cells,
    "micro": lambda cells: cells.reshape(1, -1),
    "macro": lambda cells: cells.T,
}


class Metric(NamedTuple):
    """One row of `METRICS`, with values from 0 to `highest`.

    A metric that `needs_probabilities` is undefined for scores that are not probabilities.
    """

    title: str
    function: Callable[[Comparison], AnyArray]
    lower_is_better: bool = False
    highest: float = 1
    needs_probabilities: bool = False


def _hamming_loss(of: Comparison) -> AnyArray:
    return of.mean(of.y != of.predicted, ~of.xp.isnan(of.y))


def _brier(of: Comparison) -> AnyArray:
    return of.mean((of.scores - of.xp.nan_to_num(of.y)) ** 2, ~of.xp.isnan(of.y))


def _precision_at(k: int, of: Comparison) -> AnyArray:
    """P@k: the relevant labels in a row's top k, divided by k even if it has fewer labels."""
    quality = of.ranking("example")
    return of.mean((quality.places <= k).sum(axis=1) / k, quality.has_known)


def _ndcg_at(k: int, of: Comparison) -> AnyArray:
    """nDCG@k: the sum of 1 / log2(1 + rank) over relevant labels in the top k, over its maximum."""
    xp, quality = of.xp, of.ranking("example")

    def gain(places: AnyArray) -> AnyArray:
        return xp.where(places <= k, 1 / xp.log2(1 + places), 0.0).sum(axis=1)

    relevant = xp.isfinite(quality.places)
    best = gain(xp.where(relevant, relevant.cumsum(axis=1), xp.inf))
    return of.mean(gain(quality.places) / xp.maximum(best, 1), quality.has_known)


def _averaged(judge: Callable, average: str, measure: str, where: str) -> Callable[..., AnyArray]:
    """Returns the metric that averages the field `measure` over the lists that `where` marks."""

    def function(of: Comparison) -> AnyArray:
        quality = judge(of, average)
        return of.mean(getattr(quality, measure), getattr(quality, where))

    return function


_ranking = functools.partial(_averaged, Comparison.ranking, where="has_both")
_decisions = functools.partial(_averaged, Comparison.decisions, where="has_known")
_TOP_KS = (1, 3, 5)

METRICS = {
    "hamming_loss": Metric("Hamming loss", _hamming_loss, lower_is_better=True),
    "one_error": Metric("One-error", _ranking("example", "one_error"), lower_is_better=True),
    "coverage": Metric(
        "Coverage", _ranking("example", "coverage"), lower_is_better=True, highest=np.inf
    ),
    "ranking_loss": Metric(
        "Ranking loss", _ranking("example", "ranking_loss"), lower_is_better=True
    ),
    "average_precision": Metric("Average precision", _ranking("example", "average_precision")),
    "mean_average_precision": Metric(
        "Mean average precision", _ranking("macro", "average_precision", where="has_relevant")
    ),
    "subset_accuracy": Metric("Subset accuracy", _decisions("example", "exact")),
    "example_precision": Metric("Example precision", _decisions("example", "precision")),
    "example_recall": Metric("Example recall", _decisions("example", "recall")),
    "example_f1": Metric("Example F1", _decisions("example", "f1")),
    "micro_precision": Metric("Micro precision", _decisions("micro", "precision")),
    "micro_recall": Metric("Micro recall", _decisions("micro", "recall")),
    "micro_f1": Metric("Micro F1", _decisions("micro", "f1")),
    "macro_precision": Metric("Macro precision", _decisions("macro", "precision")),
    "macro_recall": Metric("Macro recall", _decisions("macro", "recall")),
    "macro_f1": Metric("Macro F1", _decisions("macro", "f1")),
    "micro_auc": Metric("Micro AUC", _ranking("micro", "auc")),
    "macro_auc": Metric("Macro AUC", _ranking("macro", "auc")),
    "macro_f1_present": Metric(
        "Macro F1 of present labels", _decisions("macro", "f1", where="has_relevant")
    ),
    "brier": Metric(
        "Brier score", _brier, lower_is_better=True, highest=np.inf, needs_probabilities=True
    ),
    "jaccard_accuracy": Metric("Jaccard accuracy", _decisions("example", "jaccard")),
    **{f"precision_at_{k}": Metric(f"P@{k}", functools.partial(_precision_at, k)) for k in _TOP_KS},
    **{f"ndcg_at_{k}": Metric(f"nDCG@{k}", functools.partial(_ndcg_at, k)) for k in _TOP_KS},
}
HEADLINE_METRICS = ("hamming_loss", "one_error", "average_precision", "mean_average_precision")


def metric_named(name: str) -> Metric:
    """Returns one of `METRICS`, or the user's own function with this import path.

    That takes `y`, `scores` and `predicted` as `evaluate` does, and has the attribute
    `lower_is_better`. It may also have a `title` and `needs_probabilities`.
    """
    if "." not in name:
        if name not in METRICS:
            raise unknown_name("metric", name, [*METRICS, "MODULE.FUNCTION"])
        return METRICS[name]
    function = import_object(name)
    if not callable(function) or not isinstance(getattr(function, "lower_is_better", None), bool):
        raise InputError(
            f"{name} must be a function of y, scores and predicted that says which way is better, "
            f"as in: {name.rpartition('.')[2]}.lower_is_better = True"
        )

    def measure(of: Comparison) -> AnyArray:
        try:
            value = float(function(*(np.array(a, float) for a in (of.y, of.scores, of.predicted))))
        except Exception as error:  # A user's function can raise anything.
            raise InputError(f"the metric {name} failed: {describe_error(error)}") from error
        return np.array(value if np.isfinite(value) else np.nan)

    title, needs = (
        str(getattr(function, "title", name)),
        getattr(function, "needs_probabilities", False),
    )
    return Metric(title, measure, function.lower_is_better, np.inf, bool(needs))


def metric_names(probabilities: bool) -> list[str]:
    """Returns the names of the metrics that apply, given whether the scores are probabilities."""
    return [name for name in METRICS if probabilities or not METRICS[name].needs_probabilities]


def compute(comparison: Comparison, names: Iterable[str]) -> dict[str, AnyArray]:
    """Returns these metrics by name."""
    names = list(names)
    if unknown := set(names) - METRICS.keys():
        raise unknown_name("metric", min(unknown), METRICS)
    return {name: METRICS[name].function(comparison) for name in names}


def evaluate(
    y: ArrayLike, scores: ArrayLike, predicted: ArrayLike, *, probabilities: bool = False
) -> dict[str, float]:
    """Computes every metric, in float64. The columns of DataFrames are matched by name.

    Args:
        y: True labels [n, c] of 0 and 1, with NaN where a label is unknown.
        scores: Graded scores [n, c]; higher means more likely relevant.
        predicted: Decisions [n, c] of 0 and 1.
        probabilities: Whether the scores are probabilities, which adds the Brier score.

    Returns:
        The value of each metric by name.

    Example:
        >>> result = evaluate([[1, 0], [0, 1]], [[0.9, 0.2], [0.6, 0.4]], [[1, 0], [1, 0]])
        >>> result["hamming_loss"], result["average_precision"]
        (0.5, 0.75)
    """
    y, scores, predicted = same_column_order(y=y, scores=scores, predicted=predicted)
    y = check_labels(densify(y, "y"), "y")
    scores = check_matrix(densify(scores, "scores"), "scores")
    predicted = check_labels(densify(predicted, "predicted"), "predicted")
    if not y.shape == scores.shape == predicted.shape:
        raise InputError(
            "y, scores and predicted must have the same shape, but have "
            f"{y.shape}, {scores.shape} and {predicted.shape}"
        )
    if np.isnan(scores).any() or np.isnan(predicted).any():
        raise InputError("scores and predicted must not hold NaN")
    values = compute(Comparison(np, y, scores, predicted), metric_names(probabilities))
    return {name: float(value) for name, value in values.items()}


def _mean(xp: ModuleType, values: AnyArray, where: AnyArray, axis: int | None = None) -> AnyArray:
    count = where.sum(axis=axis)
    total = xp.where(where, values, 0.0).sum(axis=axis)
    return xp.where(count > 0, total / xp.maximum(count, 1), xp.nan)
