"""Whether a fit does any better than ignoring the features."""

import numpy as np

from mlgcn.errors import notify
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import display_name
from mlgcn.metrics import Comparison, compute
from mlgcn.pipeline.model import Model
from mlgcn.pipeline.prior import Prior
from mlgcn.runtime.padding import BLOCK_ROWS
from mlgcn.text.rows import RawRows
from mlgcn.validation import labelled_rows

# The share of the way from the label frequencies' score to a perfect one.
_LEAST_SKILL = 0.1
_RANKINGS = ("average_precision", "mean_average_precision")


def compare_on_training_rows(model: Model, x: RawRows, y: np.ndarray) -> Comparison:
    """Predicts a sample of the labelled rows that a model was fitted on, which flatters it."""
    rows = np.random.RandomState(0).permutation(np.flatnonzero(labelled_rows(y)))[:BLOCK_ROWS]
    return Comparison(np, y[rows], *model.predict(x[rows]))


def notify_if_unlearned(
    method: Method, y_train: np.ndarray, ours: Comparison, subject: str | None = None
) -> None:
    """Gives notice if the scores rank hardly better than the labels' frequencies do."""
    if not (advice := method.traits.learning_advice):
        return
    scores, prior = compute(ours, _RANKINGS), compute(Prior.of(y_train).compare(ours.y), _RANKINGS)
    skills = [
        (scores[name] - prior[name]) / (1 - prior[name]) for name in scores if prior[name] < 1
    ]
    if skills and max(skills) < _LEAST_SKILL:
        notify(
            f"{subject or display_name(method)} has learned next to nothing: it ranks hardly "
            f"better than the labels' frequencies do; {advice}"
        )
