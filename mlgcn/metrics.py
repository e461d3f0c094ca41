"""Multilabel metrics.

Tied items all take the worst rank among them, except in AUC, where a tie counts as half. Unknown
labels (NaN) are left out. A metric with nothing to average over is NaN.
"""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from mlgcn.errors import InputError
from mlgcn.validation import check_labels, check_matrix

METRICS = (
    "hamming_loss",
    "one_error",
    "coverage",
    "ranking_loss",
    "average_precision",
    "mean_average_precision",
    "subset_accuracy",
    *(
        f"{average}_{measure}"
        for average in ("example", "micro", "macro")
        for measure in ("precision", "recall", "f1")
    ),
    "micro_auc",
    "macro_auc",
)
LOWER_IS_BETTER = frozenset({"hamming_loss", "one_error", "coverage", "ranking_loss"})
HEADLINE_METRICS = ("hamming_loss", "one_error", "average_precision", "mean_average_precision")

# The metrics are many small kernels, which take far longer to optimise than to run.
_QUICK_COMPILING: dict[str, int] = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):
    _QUICK_COMPILING["xla_cpu_use_fusion_emitters"] = False


class RankingQuality(NamedTuple):
    """How well one list is ranked: the labels of a row, or the rows for a label."""

    one_error: Array
    coverage: Array
    ranking_loss: Array
    average_precision: Array
    auc: Array
    has_relevant: Array
    has_both: Array


class DecisionQuality(NamedTuple):
    """How well one list of yes-or-no decisions matches the truth."""

    precision: Array
    recall: Array
    f1: Array
    exact: Array
    has_known: Array


def ranking_quality(y: Array, ranks: Array) -> RankingQuality:
    """Judges `ranks` [m], as from `as_ranks`, against the truth `y` [m], in O(m log m)."""
    relevant = y == 1
    # One row for the relevant items and one for the irrelevant; the others sink to the bottom.
    kinds = jnp.stack([relevant, y == 0])
    relevant_count, irrelevant_count = kinds.sum(axis=1)
    ordered = jnp.sort(jnp.where(kinds, ranks, -1), axis=1, stable=False)
    # For each item, how many relevant and irrelevant ones rank at least as high, and higher.
    below = jax.vmap(jnp.searchsorted, (0, None))(ordered, jnp.stack([ranks, ranks + 1]))
    (hits, _), (misses, strict_misses) = len(y) - below

    def mean_over_relevant(values: Array) -> Array:
        return jnp.mean(values.astype(jnp.float32), where=relevant)

    ranking_loss = mean_over_relevant(misses) / irrelevant_count
    strictly_misordered = mean_over_relevant(strict_misses) / irrelevant_count
    return RankingQuality(
        one_error=~jnp.any(relevant & (misses == 0)),
        coverage=jnp.max(hits + misses, where=relevant, initial=1) - 1,
        ranking_loss=ranking_loss,
        average_precision=mean_over_relevant(hits / (hits + misses)),
        auc=1 - (ranking_loss + strictly_misordered) / 2,
        has_relevant=relevant_count > 0,
        has_both=(relevant_count > 0) & (irrelevant_count > 0),
    )


def decision_quality(y: Array, predicted: Array) -> DecisionQuality:
    """Judges 0/1 decisions `predicted` [m] against the truth `y` [m]."""
    found = jnp.sum((y == 1) & (predicted == 1))
    missed = jnp.sum((y == 1) & (predicted == 0))
    false_alarms = jnp.sum((y == 0) & (predicted == 1))
    nothing_at_all = found + missed + false_alarms == 0

    def share(part: Array, whole: Array) -> Array:
        return jnp.where(nothing_at_all, 1.0, part / jnp.maximum(whole, 1))

    return DecisionQuality(
        precision=share(found, found + false_alarms),
        recall=share(found, found + missed),
        f1=share(2 * found, 2 * found + missed + false_alarms),
        exact=missed + false_alarms == 0,
        has_known=jnp.any(~jnp.isnan(y)),
    )


@jax.jit(compiler_options=_QUICK_COMPILING)
def all_metrics(y: Array, ranks: Array, predicted: Array) -> dict[str, Array]:
    """Computes every metric in `METRICS` from three arrays of shape [n, c]."""
    chex.assert_rank(y, 2)
    chex.assert_equal_shape([y, ranks, predicted])
    rows = jax.vmap(ranking_quality)(y, ranks)
    labels = jax.vmap(ranking_quality, in_axes=1)(y, ranks)
    decisions = {
        "example": jax.vmap(decision_quality)(y, predicted),
        "micro": decision_quality(y.ravel(), predicted.ravel()),
        "macro": jax.vmap(decision_quality, in_axes=1)(y, predicted),
    }
    return {
        "hamming_loss": jnp.mean(y != predicted, where=~jnp.isnan(y)),
        **{
            name: jnp.mean(getattr(rows, name), where=rows.has_both)
            for name in ("one_error", "coverage", "ranking_loss", "average_precision")
        },
        "mean_average_precision": jnp.mean(labels.average_precision, where=labels.has_relevant),
        "subset_accuracy": jnp.mean(
            decisions["example"].exact, where=decisions["example"].has_known
        ),
        **{
            f"{average}_{name}": jnp.mean(getattr(quality, name), where=quality.has_known)
            for average, quality in decisions.items()
            for name in ("precision", "recall", "f1")
        },
        "micro_auc": ranking_quality(y.ravel(), ranks.ravel()).auc,
        "macro_auc": jnp.mean(labels.auc, where=labels.has_both),
    }


def evaluate(y: ArrayLike, scores: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """Computes every metric.

    Args:
        y: True labels [n, c] of 0 and 1, with NaN where a label is unknown.
        scores: Graded scores [n, c]; higher means more likely relevant.
        predicted: Decisions [n, c] of 0 and 1.

    Returns:
        The value of each metric by name.
    """
    y = check_labels(y, "y")
    scores = check_matrix(scores, "scores")
    predicted = check_labels(predicted, "predicted")
    if not y.shape == scores.shape == predicted.shape:
        raise InputError(
            "y, scores and predicted must have one shape, but have "
            f"{y.shape}, {scores.shape} and {predicted.shape}"
        )
    if np.isnan(scores).any() or np.isnan(predicted).any():
        raise InputError("scores and predicted must not hold NaN")
    values = jax.device_get(all_metrics(y, as_ranks(scores), predicted))
    return {name: float(values[name]) for name in METRICS}


def as_ranks(scores: np.ndarray) -> np.ndarray:
    """Replaces scores by integers in the same order, as a cast to float32 would create ties."""
    return np.unique(scores, return_inverse=True)[1].reshape(scores.shape).astype(np.int32)
