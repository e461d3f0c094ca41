"""Rules that turn scores into labels, in the place of a method's own."""

import dataclasses
from typing import Any

import numpy as np

from mlgcn.errors import InputError
from mlgcn.model.score_summary import ScoreSummary
from mlgcn.portable.decisions import choose_labels
from mlgcn.settings import Rule

# The name of the method's own decision, for where another rule is the default.
OWN = "own"
# The rules whose thresholds a `ScoreSummary` holds under the same name.
_F1_RULES = ("tuned", "micro_f1")

# What each field of `Decision` means, for the estimators' docstrings and the commands' help.
DECISION_HELP = {
    "threshold": "Predict the labels that score above this number. 'tuned' finds each label's best "
    "threshold for F1, 'micro_f1' the one threshold that is best for micro F1, and "
    "'precision:0.9' each label's lowest that reaches that precision. 'own' is the method's own "
    "decision.",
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
        if isinstance(self.threshold, str) and self.threshold == OWN:
            object.__setattr__(self, "threshold", None)
        rules = {"top_k": Rule(int, at_least=1, optional=True), "at_least_one": Rule(bool)}
        if not isinstance(self.threshold, str):
            rules["threshold"] = Rule(float, optional=True)
        elif self.threshold not in _F1_RULES and self.precision is None:
            names = ", ".join(map(repr, [OWN, *_F1_RULES]))
            raise InputError(
                f"threshold must be a number, {names} or a precision such as 'precision:0.9', not "
                f"{self.threshold!r}"
            )
        for name, rule in rules.items():
            object.__setattr__(self, name, rule.check(name, getattr(self, name)))
        if self.threshold is not None and self.top_k is not None:
            raise InputError("give threshold or top_k, not both")

    def __str__(self) -> str:
        threshold = OWN if self.threshold is None else str(self.threshold)
        rule = f"top_k={self.top_k}" if self.top_k else threshold
        return f"{rule}, at_least_one" if self.at_least_one else rule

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

    def fitted_thresholds(self, summary: ScoreSummary) -> np.ndarray:
        """Returns a fitted rule's thresholds [c]."""
        if self.precision is None:
            return getattr(summary, str(self.threshold)).copy()
        return summary.precise_thresholds(self.precision)

    def apply(self, scores: np.ndarray, labels: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """Decides on `scores` [m, c], as `choose_labels` says."""
        return choose_labels(scores, labels, thresholds, self.top_k, self.at_least_one)


METHOD_DECIDES = Decision()
# For `mlgcn fit` and `fit_best`, since a cut at 0.5 can do worse than ignoring the features.
DEFAULT_THRESHOLD = "micro_f1"
