"""A model's scores on labelled rows, overall and for each label, beside the prior's."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlgcn.errors import counted, listing, notify, unknown_name
from mlgcn.metrics import METRICS, Comparison, metric_names
from mlgcn.pipeline.model import Model
from mlgcn.pipeline.prior import Prior
from mlgcn.text.rows import RawRows, TextRows


class Curve(NamedTuple):
    """The `precision` and `recall` [t] of choosing the scores of at least each of `thresholds`."""

    thresholds: np.ndarray
    precision: np.ndarray
    recall: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Evaluation:
    """How well a model tags some labelled rows. A score that is undefined on them is NaN.

    Attributes:
        label_names: The model's c labels.
        unseen_tags: How many rows have each tag that the model lacks. No score counts these.
    """

    label_names: Sequence[str]
    _ours: Comparison = dataclasses.field(repr=False)
    _prior: Prior = dataclasses.field(repr=False)
    _probabilities: bool = dataclasses.field(repr=False)
    unseen_tags: Mapping[str, int] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, model: Model, x: RawRows, y: np.ndarray, unseen: Mapping[str, int]) -> "Evaluation":
        """Predicts raw rows [m, d], whose labels `y` [m, c] are in the model's order."""
        if unseen:
            notify(
                f"the model never saw {counted(len(unseen), 'tag')} that these rows use "
                f"{counted(sum(unseen.values()), 'time')}, and no score counts them: "
                f"{listing(sorted(unseen, key=unseen.__getitem__, reverse=True))}"
            )
        if (prior := model.prior) is None:
            notify("this model holds no label frequencies, so prior takes those of these rows")
            prior = Prior.of(y)
        _notify_of_training_rows(model, x)
        ours = Comparison(np, y, *model.predict(x))
        return cls(model.names.labels, ours, prior, model.method.traits.probabilistic, unseen)

    @property
    def rows(self) -> int:
        """How many rows were scored."""
        return len(self._ours.y)

    @functools.cached_property
    def metrics(self) -> dict[str, float]:
        """The model's value of each metric, as `mlgcn.evaluate` gives it."""
        names = metric_names(self._probabilities)
        return {name: float(METRICS[name].function(self._ours)) for name in names}

    @functools.cached_property
    def prior(self) -> dict[str, float]:
        """The same for the training labels' frequencies, with a label set to suit each metric."""
        y = self._ours.y
        return {n: float(METRICS[n].function(self._prior.compare(y, n))) for n in self.metrics}

    @functools.cached_property
    def per_label(self) -> dict[str, dict[str, float]]:
        """Each label's positives, precision, recall, F1 and average precision, and the prior's."""
        ours, prior = self._ours, self._prior.compare(self._ours.y, "macro_f1")
        scores = {
            "precision": ours.decisions("macro").precision,
            "recall": ours.decisions("macro").recall,
            "f1": ours.decisions("macro").f1,
            "prior_f1": prior.decisions("macro").f1,
            "average_precision": ours.ranking("macro").average_precision,
            "prior_average_precision": prior.ranking("macro").average_precision,
        }
        positives = np.sum(ours.y == 1, axis=0)
        values = np.where(positives, list(scores.values()), np.nan).T.tolist()
        return {
            name: {"positives": count, **dict(zip(scores, row, strict=True))}
            for name, count, row in zip(self.label_names, positives.tolist(), values, strict=True)
        }

    def curve(self, label: str | None = None) -> Curve:
        """Returns the precision-recall curve of one label, or of all labels pooled."""
        from sklearn.metrics import precision_recall_curve

        if label is not None and label not in self.label_names:
            raise unknown_name("label", label, self.label_names)
        chosen: Any = slice(None) if label is None else list(self.label_names).index(label)
        y, scores = self._ours.y[:, chosen].ravel(), self._ours.scores[:, chosen].ravel()
        known = ~np.isnan(y)
        precision, recall, thresholds = precision_recall_curve(y[known], scores[known])
        return Curve(thresholds, precision[:-1], recall[:-1])


def _notify_of_training_rows(model: Model, x: RawRows) -> None:
    """Only a model that keeps its rows' text can tell."""
    if model.names.texts and isinstance(x, TextRows):
        seen = set(model.names.texts) - {""}
        if copies := sum(text in seen for text in x.excerpts()):
            notify(
                f"{copies:,} of the {len(x):,} rows have the text of a training row, which may "
                "flatter the scores"
            )
