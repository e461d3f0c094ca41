"""Finding each label's threshold from scores of the training rows.

A threshold of NaN leaves a label to the method, and one of infinity withholds it.
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from mlgcn.model.constants import constant_labels

_NORMAL = NormalDist()
# A threshold must exceed a precision by at least this many standard errors, with this many true
# positives.
_LEAST_CAUTION, _LEAST_FOUND = 1.0, 5
# A threshold is a guess if its precision is below both this multiple of chance and this value.
_GUESS_LIFT, _GUESS_PRECISION = 2, 0.05
_ROUNDING = 1e-9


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
        found, chosen = _at_or_above(values, y[part], scores[part])
        weighted_f1 += part.sum() * (2 * found / np.maximum(chosen + found[0], 1))
    return _cut_below(values, int(weighted_f1.argmax()))


def precise_thresholds(target: float, evidence: Evidence) -> np.ndarray:
    """Returns each label's lowest threshold [c] that exceeds this precision by z standard errors.

    That is Wilson's lower bound: found - target chosen >= z sqrt(target (1 - target) chosen).
    Of many labels some pass by luck, so z grows as fewer pass. If k of c do, it is the normal
    quantile of 1 - 0.16 k / c (Benjamini and Yekutieli 2005), which is 1 if all do.
    """
    y, scores = evidence.y[~evidence.repeats], evidence.scores[~evidence.repeats]
    thresholds = np.where(np.isnan(constant_labels(evidence.y)), np.inf, np.nan)
    tried = np.flatnonzero(
        np.isinf(thresholds) & (np.sum(y == 1, axis=0) >= least_examples(target))
    )
    margins = [_margins(target, y[:, label], scores[:, label]) for label in tried]
    caution = _caution(np.array([each.max() for _, each in margins]))
    for label, (values, each) in zip(tried, margins, strict=True):
        if (is_precise := each >= caution).any():
            thresholds[label] = _cut_below(values, int(is_precise.argmax()))
    return thresholds


def least_examples(target: float) -> int:
    """Returns how many examples a label needs before perfect scores can promise this precision."""
    return max(math.ceil(_LEAST_CAUTION**2 * target / (1 - target) - _ROUNDING), _LEAST_FOUND)


def _margins(target: float, y: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct scores, and the standard errors by which each exceeds the precision."""
    known = ~np.isnan(y)
    values = np.unique(scores[known])
    found, chosen = _at_or_above(values, y[known], scores[known])
    margins = (found - target * chosen) / np.sqrt(target * (1 - target) * chosen)
    # A threshold goes just below a true positive, since a lower one only adds false positives.
    is_candidate = (found >= _LEAST_FOUND) & (np.diff(found, append=0) < 0)
    return values, np.where(is_candidate, margins, -np.inf)


def _caution(best_margins: np.ndarray) -> float:
    """Returns z for the most labels that can pass, given each one's best margin."""
    c, risk = len(best_margins), _NORMAL.cdf(-_LEAST_CAUTION)
    for passing in range(c, 0, -1):
        caution = -_NORMAL.inv_cdf(risk * passing / c) - _ROUNDING
        if np.sum(best_margins >= caution) >= passing:
            return caution
    return np.inf


def _at_or_above(
    values: np.ndarray, y: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns how many positives, and how many rows, reach each of the rising `values`."""
    places = np.searchsorted(values, scores)
    positives, rows = (np.bincount(places, weights, len(values)) for weights in (y, None))
    return positives[::-1].cumsum()[::-1], rows[::-1].cumsum()[::-1]


def _cut_below(values: np.ndarray, lowest: int) -> float:
    return float(values[lowest - 1 : lowest + 1].astype(float).mean()) if lowest else -np.inf


FITTED_RULES: dict[str, Callable[[Evidence], np.ndarray]] = {
    "tuned": best_f1_thresholds,
    "micro_f1": best_micro_f1_thresholds,
}
