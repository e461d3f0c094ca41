"""Finding the thresholds with the best F1, from scores of the training rows.

A threshold of NaN leaves a label to the method, and one of infinity withholds it.
"""

from typing import NamedTuple

import numpy as np

from mlgcn.model.constants import constant_labels

# A threshold is a guess if its precision is below both this multiple of chance and this value.
_GUESS_LIFT, _GUESS_PRECISION = 2, 0.05


class Evidence(NamedTuple):
    """The labels and the scores that thresholds are found from.

    Attributes:
        y: Labels [n, c].
        scores: Out-of-fold scores [n, c]. A repeat has the final model's score instead, which
            is what a new copy of it would get.
        repeats: Marks the rows [n] that duplicate an earlier one.
    """

    y: np.ndarray
    scores: np.ndarray
    repeats: np.ndarray


def best_f1_thresholds(evidence: Evidence) -> np.ndarray:
    """Returns each label's `best_f1_threshold` [c], or NaN where that would only be guessing.

    For a rare label whose scores say nothing, the best F1 comes from giving it to most rows.
    """
    y, scores, repeats = evidence
    cuts = np.array([best_f1_threshold(*each, repeats) for each in zip(y.T, scores.T, strict=True)])
    known, is_positive = ~np.isnan(y), y == 1
    chosen = known & (scores > cuts)
    precision = np.sum(chosen & is_positive, axis=0) / np.maximum(chosen.sum(axis=0), 1)
    chance = is_positive.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    is_guess = precision < np.minimum(_GUESS_LIFT * chance, _GUESS_PRECISION)
    return np.where(is_guess, np.nan, cuts)


def best_micro_f1_thresholds(evidence: Evidence) -> np.ndarray:
    """Returns the one threshold with the best micro F1, for each label [c] that varies.

    A label that is always on is always predicted, and its hits move the best threshold, so it is
    pooled with the rest. One that is never on is never predicted, and adds nothing.
    """
    y, scores, repeats = evidence
    constants = constant_labels(y)
    pooled = constants != 0
    cells = y[:, pooled].ravel(), scores[:, pooled].ravel(), repeats.repeat(pooled.sum())
    return np.where(np.isnan(constants), best_f1_threshold(*cells), np.nan)


def best_f1_threshold(y: np.ndarray, scores: np.ndarray, repeats: np.ndarray) -> float:
    """Returns the threshold with the best F1 for `y` and `scores` [n]; NaN if `y` is constant.

    It must serve both new rows and `repeats` [n], so it maximises the mean of their two F1 scores,
    weighted by their rows. It lies midway between two scores, where it is most likely to hold.
    """
    known = ~np.isnan(y)
    if not 0 < y[known].sum() < known.sum():
        return np.nan
    values = np.unique(scores[known])
    weighted_f1 = np.zeros(len(values))
    for part in (known & repeats, known & ~repeats):
        found, chosen = at_or_above(values, y[part], scores[part])
        weighted_f1 += part.sum() * (2 * found / np.maximum(chosen + found[0], 1))
    return float(cuts_below(values)[weighted_f1.argmax()])


def at_or_above(
    values: np.ndarray, y: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns how many positives, and how many rows, reach each of the rising `values`."""
    places = np.searchsorted(values, scores)
    positives, rows = (np.bincount(places, weights, len(values)) for weights in (y, None))
    return positives[::-1].cumsum()[::-1], rows[::-1].cumsum()[::-1]


def cuts_below(values: np.ndarray) -> np.ndarray:
    """Returns the threshold midway below each of the rising `values`; -infinity for the first."""
    exact = values.astype(float)
    return np.append(-np.inf, (exact[:-1] + exact[1:]) / 2)
