"""A model's scores on labelled rows, overall and for each label, beside a baseline's."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mlgcn.data.edge_sources import with_encoding
from mlgcn.data.loading import FileOrFrame, load_labelled_rows
from mlgcn.data.options import Options
from mlgcn.errors import InputError, counted, listing, notify, unknown_name
from mlgcn.features.blocks import RawRows
from mlgcn.features.preprocessor import excerpts
from mlgcn.metrics import METRICS, Comparison, metric_names
from mlgcn.migrations.models import baseline_of
from mlgcn.model.baseline import Baseline
from mlgcn.model.fitted import HostPrediction, Model
from mlgcn.workflows.nodes import predict_nodes
from mlgcn.workflows.predict import predict

# What tells one rule for choosing labels from another.
RULE_METRICS = ("micro_f1", "micro_precision", "micro_recall", "macro_f1_present")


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
    _baseline: Baseline = dataclasses.field(repr=False)
    _probabilities: bool = dataclasses.field(repr=False)
    unseen_tags: Mapping[str, int] = dataclasses.field(default_factory=dict)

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
        """The same for a baseline that ignores the features, at its best for each metric."""
        y = self._ours.y
        return {n: float(METRICS[n].function(self._baseline.compare(y, n))) for n in self.metrics}

    @functools.cached_property
    def per_label(self) -> dict[str, dict[str, float]]:
        """Each label's positives, precision, recall, F1 and average precision, and the prior's."""
        ours, prior = self._ours, self._baseline.compare(self._ours.y, "macro_f1")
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


def evaluate_on(model: Model, source: FileOrFrame, options: Options) -> Evaluation:
    """Scores a model on labelled rows. What `options` leaves out is as in the training file."""
    rows, y, unseen = load_labelled_rows(source, model.names.schema, model.names.labels, options)
    if unseen:
        notify(
            f"the model never saw {counted(len(unseen), 'tag')} that these rows use "
            f"{counted(sum(unseen.values()), 'time')}, and no score counts them: "
            f"{listing(sorted(unseen, key=unseen.__getitem__, reverse=True))}"
        )
    model.notify_of_rows(rows.x)
    edges = with_encoding(options.edges, options.encoding)
    if model.nodes:
        y, prediction = _on_unseen_nodes(y, *predict_nodes(model, rows.x, rows.ids, edges))
    else:
        _notify_of_training_rows(model, rows.x, y)
        prediction = predict(model, rows.x, edges=edges)
    ours = Comparison(np, y, *prediction)
    probabilities = model.method.traits.probabilistic
    return Evaluation(model.names.labels, ours, baseline_of(model, y), probabilities, unseen)


def _on_unseen_nodes(
    y: np.ndarray, prediction: HostPrediction, was_labelled: np.ndarray
) -> tuple[np.ndarray, HostPrediction]:
    """Leaves out the nodes whose labels the model learned from."""
    if np.isnan(y[~was_labelled]).all():
        raise InputError(
            "the model learned from the labels of all these nodes, so they cannot score it; "
            "write ? for the test nodes' tags in the training file"
        )
    if count := int(was_labelled.sum()):
        notify(f"left out {counted(count, 'node')} whose labels the model learned from")
    scores, labels = prediction
    return y[~was_labelled], (scores[~was_labelled], labels[~was_labelled])


def _notify_of_training_rows(model: Model, x: RawRows, y: np.ndarray) -> None:
    """Any model knows its training file by its labels. Single rows are known only by their text."""
    frequencies = Baseline.of(y).frequencies
    is_same = model.baseline and np.array_equal(frequencies, model.baseline.frequencies)
    if is_same and np.ptp(frequencies):
        notify(
            "each tag is exactly as common here as in training, so these may be the training rows, "
            "which would flatter the scores"
        )
        return
    seen = set(model.names.texts or ()) - {""}
    if seen and (repeated := sum(text in seen for text in excerpts(x) or ())):
        notify(
            f"{repeated:,} of the {x.shape[0]:,} rows have the text of a training row, which may "
            "flatter the scores"
        )
