"""What can be had without looking at the features, and whether a fit does any better."""

import numpy as np

from mlgcn.errors import notify
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import display_name
from mlgcn.metrics import Comparison, compute
from mlgcn.pipeline.model import Model
from mlgcn.runtime.padding import BLOCK_ROWS
from mlgcn.validation import Features, labelled_rows

# The share of the way from the label frequencies' score to a perfect one.
_LEAST_SKILL = 0.1
_RANKINGS = ("average_precision", "mean_average_precision")


def prior_comparison(
    y_train: np.ndarray, y: np.ndarray, metric: str = "hamming_loss"
) -> Comparison:
    """Gives every row the labels' frequencies, and the one label set that is best for `metric`.

    Both come from the training labels [n, c] alone. `y` [m, c] is the truth that they meet.
    """
    positives = np.sum(y_train == 1, axis=0)
    frequencies = positives / np.maximum(np.sum(~np.isnan(y_train), axis=0), 1)
    if metric == "subset_accuracy":
        label_sets, counts = np.unique(
            y_train[labelled_rows(y_train)] == 1, axis=0, return_counts=True
        )
        chosen = label_sets[counts.argmax()]
    elif metric == "micro_f1":
        falling = np.sort(frequencies)[::-1]
        f1 = 2 * falling.cumsum() / (np.arange(1, len(falling) + 1) + falling.sum())
        chosen = frequencies >= falling[f1.argmax()]
    else:
        chosen = positives > 0 if metric.startswith("macro_f1") else frequencies > 0.5
    # Labels that tie would all take the worst of their ranks.
    scores = frequencies + 1e-12 * np.arange(len(frequencies))
    return Comparison(np, y, np.broadcast_to(scores, y.shape), np.broadcast_to(chosen, y.shape))


def compare_on_training_rows(model: Model, x: Features, y: np.ndarray) -> Comparison:
    """Predicts a sample of the labelled rows that a model was fitted on, which flatters it."""
    rows = np.random.RandomState(0).permutation(np.flatnonzero(labelled_rows(y)))[:BLOCK_ROWS]
    return Comparison(np, y[rows], *model.predict(x[rows]))


def notify_if_unlearned(
    method: Method, y_train: np.ndarray, ours: Comparison, subject: str | None = None
) -> None:
    """Gives notice if the scores rank hardly better than the labels' frequencies do."""
    if not (advice := method.traits.learning_advice):
        return
    scores, prior = compute(ours, _RANKINGS), compute(prior_comparison(y_train, ours.y), _RANKINGS)
    skills = [
        (scores[name] - prior[name]) / (1 - prior[name]) for name in scores if prior[name] < 1
    ]
    if skills and max(skills) < _LEAST_SKILL:
        notify(
            f"{subject or display_name(method)} has learned next to nothing: it ranks hardly "
            f"better than the labels' frequencies do; {advice}"
        )
