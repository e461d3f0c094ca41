"""Rules that turn scores into labels, in the place of a method's own."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mlgcn.errors import InputError
from mlgcn.model.constants import constant_labels
from mlgcn.settings import Rule

# A threshold must reach a precision by this many standard errors, with this many true positives.
_CAUTION, _LEAST_FOUND = 1.0, 5

# What each field of `Decision` means, for the estimators' docstrings and the commands' help.
DECISION_HELP = {
    "threshold": "Predict the labels that score above this number. 'tuned' finds each label's best "
    "threshold for F1, 'micro_f1' the one threshold that is best for micro F1, and "
    "'precision:0.9' each label's lowest that reaches that precision.",
    "top_k": "Instead of a threshold, predict exactly this many labels per row.",
    "at_least_one": "Give a row that would have no label its best one.",
}


@dataclasses.dataclass(frozen=True)
class Decision:
    """How labels are chosen, as `DECISION_HELP` describes. By default the method decides."""

    threshold: float | str | None = None
    top_k: int | None = None
    at_least_one: bool = False

    def __post_init__(self) -> None:
        rules = {"top_k": Rule(int, at_least=1, optional=True), "at_least_one": Rule(bool)}
        if not isinstance(self.threshold, str):
            rules["threshold"] = Rule(float, optional=True)
        elif self.threshold not in FITTED_RULES and self.precision is None:
            names = ", ".join(map(repr, FITTED_RULES))
            raise InputError(
                f"threshold must be a number, {names} or a precision such as 'precision:0.9', not "
                f"{self.threshold!r}"
            )
        for name, rule in rules.items():
            object.__setattr__(self, name, rule.check(name, getattr(self, name)))
        if self.threshold is not None and self.top_k is not None:
            raise InputError("give threshold or top_k, not both")

    def __str__(self) -> str:
        parts = [f"top_k={self.top_k}"] if self.top_k else []
        parts += [] if self.threshold is None else [str(self.threshold)]
        return ", ".join(parts + ["at_least_one"] * self.at_least_one) or "default"

    @property
    def is_fitted(self) -> bool:
        """Whether the thresholds are found from the out-of-fold scores of the training rows."""
        return isinstance(self.threshold, str)

    @property
    def precision(self) -> float | None:
        """The precision that the thresholds aim at, if they aim at one."""
        name, _, target = str(self.threshold).partition(":")
        if name != "precision":
            return None
        return Rule(float, above=0, below=1).parse("the precision in precision:0.9", target)

    def settings(self) -> dict[str, Any]:
        """Returns the value of every field."""
        return dataclasses.asdict(self)

    def check(self, c: int, score_range: tuple[float, float]) -> None:
        """Raises `InputError` if the rule cannot suit c labels with scores in this range."""
        low, high = score_range
        if isinstance(self.threshold, float) and not low <= self.threshold <= high:
            raise InputError(
                f"threshold={self.threshold:g} is outside the scores, {low:g} to {high:g}"
            )
        if self.top_k is not None and self.top_k > c:
            raise InputError(f"top_k={self.top_k} is more than the {c} labels")

    def fitted_thresholds(self, y: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Returns a fitted rule's thresholds [c], for `y` and its out-of-fold `scores` [n, c]."""
        assert isinstance(self.threshold, str)
        if self.precision is None:
            return FITTED_RULES[self.threshold](y, scores)
        cut = functools.partial(precise_threshold, self.precision)
        return np.array(list(map(cut, y.T, scores.T)))

    def apply(self, scores: np.ndarray, labels: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Decides on `scores` [m, c]. Among tied scores, the earlier label wins.

        Args:
            scores: The method's scores.
            labels: Its own decisions, which stand where a label's threshold is NaN.
            thresholds: One per label [c].
        """
        if self.top_k is not None:
            return np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1) < self.top_k
        labels = np.where(np.isnan(thresholds), labels, scores > thresholds)
        if self.at_least_one:
            empty = np.flatnonzero(~labels.any(axis=1))
            labels[empty, scores[empty].argmax(axis=1)] = True
        return labels


METHOD_DECIDES = Decision()


def best_f1_thresholds(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Returns each label's `best_f1_threshold` [c], for `y` and `scores` [n, c]."""
    return np.array([best_f1_threshold(*label) for label in zip(y.T, scores.T, strict=True)])


def best_micro_f1_thresholds(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Returns the one threshold with the best micro F1, for each label [c] that varies in `y`.

    A label that is always on is always predicted, and its hits move the best threshold, so it is
    pooled with the rest. One that is never on is never predicted, and adds nothing.
    """
    constants = constant_labels(y)
    pooled = constants != 0
    cut = best_f1_threshold(y[:, pooled].ravel(), scores[:, pooled].ravel())
    return np.where(np.isnan(constants), cut, np.nan)


def best_f1_threshold(y: np.ndarray, scores: np.ndarray) -> float:
    """Returns the threshold with the best F1 for `y` and `scores` [n]; NaN if `y` is constant.

    It lies midway between two scores, where it is most likely to hold for new rows.
    """
    values, found, chosen = _at_or_above(y, scores)
    if not len(values) or found[0] in (0, chosen[0]):
        return np.nan
    return _cut_below(values, int(np.argmax(2 * found / (chosen + found[0]))))


def precise_threshold(target: float, y: np.ndarray, scores: np.ndarray) -> float:
    """Returns the lowest threshold with this precision, or infinity; NaN if `y` is constant.

    The lowest of many thresholds may reach it by luck, so Wilson's lower bound must reach it:
    found - target chosen >= z sqrt(target (1 - target) chosen).
    """
    values, found, chosen = _at_or_above(y, scores)
    if not len(values) or found[0] in (0, chosen[0]):
        return np.nan
    margin = _CAUTION * np.sqrt(target * (1 - target) * chosen)
    is_precise = (found - target * chosen >= margin - 1e-9) & (found >= _LEAST_FOUND)
    # A threshold goes just below a true positive, since a lower one only adds false positives.
    is_precise &= np.diff(found, append=0) < 0
    return _cut_below(values, int(is_precise.argmax())) if is_precise.any() else np.inf


def _at_or_above(y: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the distinct scores, rising, and the positives and known rows that reach each."""
    known = ~np.isnan(y)
    values, groups = np.unique(scores[known], return_inverse=True)
    positives, rows = np.bincount(groups, y[known], len(values)), np.bincount(groups)
    return values, positives[::-1].cumsum()[::-1], rows[::-1].cumsum()[::-1]


def _cut_below(values: np.ndarray, lowest: int) -> float:
    return float(values[lowest - 1 : lowest + 1].astype(float).mean()) if lowest else -np.inf


# From labels and their out-of-fold scores [n, c] to thresholds [c]. At NaN, the method decides.
FITTED_RULES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "tuned": best_f1_thresholds,
    "micro_f1": best_micro_f1_thresholds,
}
