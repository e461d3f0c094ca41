"""Whether a fit does any better than a baseline that ignores the features."""

import numpy as np

from mlgcn.engine.prepare import Prepared
from mlgcn.errors import notify
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import display_name
from mlgcn.metrics import Comparison, compute
from mlgcn.model.baseline import Baseline
from mlgcn.model.fitted import Model
from mlgcn.runtime.padding import CHUNK_ROWS
from mlgcn.validation import labelled_rows
from mlgcn.workflows.predict import predict_prepared

# A fit should gain this share of the way from the baseline's score to a perfect one.
_LEAST_SKILL = 0.1
RANKINGS = ("average_precision", "mean_average_precision")


def compare_on_training_rows(model: Model, prepared: Prepared) -> Comparison:
    """Predicts a sample of the labelled rows that a model was fitted on, which is optimistic."""
    y = prepared.problem.labels()
    rows = np.random.RandomState(0).permutation(np.flatnonzero(labelled_rows(y)))[:CHUNK_ROWS]
    if fitted := model.nodes:
        nodes = prepared.problem.rows[rows]
        return Comparison(np, y[rows], fitted.scores[nodes], fitted.decisions[nodes])
    return Comparison(np, y[rows], *predict_prepared(model, prepared.x[rows]))


def notify_if_unlearned(
    method: Method, y_train: np.ndarray, ours: Comparison, subject: str | None = None
) -> None:
    """Gives notice if the scores rank hardly better than the labels' frequencies do."""
    if not (advice := method.traits.learning_advice):
        return
    scores = compute(ours, RANKINGS)
    baseline = compute(Baseline.of(y_train).compare(ours.y), RANKINGS)
    skills = [(scores[n] - baseline[n]) / (1 - baseline[n]) for n in scores if baseline[n] < 1]
    if skills and max(skills) < _LEAST_SKILL:
        notify(
            f"{subject or display_name(method)} has learned next to nothing: it ranks hardly "
            f"better than the labels' frequencies do; {advice}"
        )
