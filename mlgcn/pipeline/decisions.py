"""Rules that turn scores into labels, in the place of a method's own."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from mlgcn.errors import InputError
from mlgcn.pipeline.constants import constant_labels
from mlgcn.settings import Rule, parse_literal


@dataclasses.dataclass(frozen=True)
class Decision:
    """How labels are chosen. By default the method decides.

    Attributes:
        threshold: Choose the labels that score above this. A name in `FITTED_RULES` finds the
            thresholds from the training rows' left-out scores.
        top_k: Choose exactly this many labels per row.
        at_least_one: Give a row that would have no label its best one.
    """

    threshold: float | str | None = None
    top_k: int | None = None
    at_least_one: bool = False

    def __post_init__(self) -> None:
        rules = {"top_k": Rule(int, at_least=1, optional=True), "at_least_one": Rule(bool)}
        if not isinstance(self.threshold, str):
            rules["threshold"] = Rule(float, optional=True)
        elif self.threshold not in FITTED_RULES:
            names = " or ".join(map(repr, FITTED_RULES))
            raise InputError(f"threshold must be a number, {names}, not {self.threshold!r}")
        for name, rule in rules.items():
            object.__setattr__(self, name, rule.check(name, getattr(self, name)))
        if self.threshold is not None and self.top_k is not None:
            raise InputError("give threshold or top_k, not both")

    @classmethod
    def from_text(cls, typed: Mapping[str, str]) -> Self:
        """Makes the rule from values as a user typed them."""
        return cls(**{name: parse_literal(text.lower()) for name, text in typed.items()})

    @property
    def is_fitted(self) -> bool:
        """Whether the thresholds are found from the left-out scores of the training rows."""
        return isinstance(self.threshold, str)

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
        """Returns a fitted rule's thresholds [c], for `y` and its left-out `scores` [n, c]."""
        assert isinstance(self.threshold, str)
        return FITTED_RULES[self.threshold](y, scores)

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
    """Returns the one cut with the best micro F1, for each label [c] that is not constant in `y`.

    A label that is always on is always predicted, and its hits move the best cut, so it is pooled
    with the rest. One that is never on is never predicted, and adds nothing.
    """
    constants = constant_labels(y)
    pooled = constants != 0
    cut = best_f1_threshold(y[:, pooled].ravel(), scores[:, pooled].ravel())
    return np.where(np.isnan(constants), cut, np.nan)


def best_f1_threshold(y: np.ndarray, scores: np.ndarray) -> float:
    """Returns the cut with the best F1 for `y` and `scores` [n]; NaN if `y` is constant.

    The cut lies midway between two scores, where it is most likely to hold for new rows.
    """
    known = ~np.isnan(y)
    values, groups = np.unique(scores[known], return_inverse=True)
    positives = np.bincount(groups, y[known], len(values))
    if positives.sum() in (0, known.sum()):
        return np.nan
    found, chosen = positives[::-1].cumsum()[::-1], np.bincount(groups)[::-1].cumsum()[::-1]
    lowest = np.argmax(2 * found / (chosen + positives.sum()))
    return float(values[lowest - 1 : lowest + 1].astype(float).mean()) if lowest else -np.inf


# From labels and their left-out scores [n, c] to thresholds [c], with NaN where the method decides.
FITTED_RULES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "tuned": best_f1_thresholds,
    "micro_f1": best_micro_f1_thresholds,
}
