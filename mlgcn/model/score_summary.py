"""What a model keeps of its out-of-fold scores: enough to find the thresholds of any rule."""

import math
from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np

from mlgcn.model.constants import constant_labels
from mlgcn.model.thresholds import (
    Evidence,
    at_or_above,
    best_f1_thresholds,
    best_micro_f1_thresholds,
    cuts_below,
)

_NORMAL = NormalDist()
# A threshold must exceed a precision by at least this many standard errors, with this many true
# positives.
_LEAST_CAUTION, _LEAST_FOUND = 1.0, 5
_ROUNDING = 1e-9
# Of the thresholds whose precision is within one of these steps, only the lowest is kept.
_PRECISION_STEPS = 200


class ScoreSummary(NamedTuple):
    """The thresholds with the best F1, and up to 201 points of each label's precision curve.

    Attributes:
        tuned: Each label's threshold with its own best F1 [c].
        micro_f1: The one threshold with the best micro F1, for each label that varies [c].
        varies: Whether a label took both values in training [c].
        examples: Its positive rows, without those that repeat another [c].
        starts: Where each label's points begin, and where the last one's end [c + 1].
        cuts: Each point's threshold [p]. A label's rise, and so does their precision.
        chosen: The rows that score above it [p].
        found: The positive rows among those [p].
    """

    tuned: np.ndarray
    micro_f1: np.ndarray
    varies: np.ndarray
    examples: np.ndarray
    starts: np.ndarray
    cuts: np.ndarray
    chosen: np.ndarray
    found: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        """Summarises the scores. Repeats count for F1, but promise no precision."""
        y, scores = evidence.y[~evidence.repeats], evidence.scores[~evidence.repeats]
        cuts, chosen, found = zip(*map(_precision_curve, y.T, scores.T), strict=True)
        return cls(
            best_f1_thresholds(evidence),
            best_micro_f1_thresholds(evidence),
            np.isnan(constant_labels(evidence.y)),
            np.sum(y == 1, axis=0),
            np.cumsum([0, *map(len, cuts)]),
            *map(np.concatenate, (cuts, chosen, found)),
        )

    def precise_thresholds(self, target: float) -> np.ndarray:
        """Returns each label's lowest threshold [c] that is z standard errors above this precision.

        That is Wilson's lower bound: found - target chosen >= z sqrt(target (1 - target) chosen).
        Of many labels some pass by luck, so z grows as fewer pass. If k of c do, it is the normal
        quantile of 1 - 0.16 k / c (Benjamini and Yekutieli 2005), which is 1 if all do.
        """
        margins = (self.found - target * self.chosen) / np.sqrt(target * (1 - target) * self.chosen)
        tried = np.flatnonzero(self.varies & (self.examples >= least_examples(target)))
        curves = [slice(*self.starts[label : label + 2]) for label in tried]
        caution = _caution(np.array([margins[curve].max(initial=-np.inf) for curve in curves]))
        thresholds = np.where(self.varies, np.inf, np.nan)
        for label, curve in zip(tried, curves, strict=True):
            thresholds[label] = self.cuts[curve][margins[curve] >= caution].min(initial=np.inf)
        return thresholds


def least_examples(target: float) -> int:
    """Returns how many examples a label needs before perfect scores can promise this precision."""
    return max(math.ceil(_LEAST_CAUTION**2 * target / (1 - target) - _ROUNDING), _LEAST_FOUND)


def _precision_curve(y: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """Returns one label's `cuts`, `chosen` and `found`, given its labels and scores [n]."""
    known = ~np.isnan(y)
    values = np.unique(scores[known])
    found, chosen = (part.astype(np.int32) for part in at_or_above(values, y[known], scores[known]))
    # A threshold goes just below a true positive, since a lower one only adds false positives.
    places = np.flatnonzero((found >= _LEAST_FOUND) & (np.diff(found, append=0) < 0))
    steps = np.floor(found[places] / chosen[places] * _PRECISION_STEPS)
    places = places[np.diff(np.maximum.accumulate(steps), prepend=-1) > 0]
    return cuts_below(values)[places], chosen[places], found[places]


def _caution(best_margins: np.ndarray) -> float:
    """Returns z for the most labels that can pass, given each one's best margin."""
    c, risk = len(best_margins), _NORMAL.cdf(-_LEAST_CAUTION)
    for passing in range(c, 0, -1):
        caution = -_NORMAL.inv_cdf(risk * passing / c) - _ROUNDING
        if np.sum(best_margins >= caution) >= passing:
            return caution
    return np.inf
