"""A recipe's scores on rows that are held out of its training, under each decision rule."""

from typing import NamedTuple

import numpy as np

from mlgcn.engine.prepare import Shapes
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from mlgcn.metrics import Comparison, compute
from mlgcn.model.baseline import Baseline
from mlgcn.model.decisions import METHOD_DECIDES, Decision
from mlgcn.model.fitted import HostPrediction
from mlgcn.runtime.resources import DEFAULT_RESOURCES
from mlgcn.selection.fitting import choose_fits, run_fits
from mlgcn.selection.out_of_fold import Fold, TooFewRows, folds_of, score_folds, threshold_evidence
from mlgcn.validation import labelled_rows
from mlgcn.workflows.evaluate import Evaluation
from mlgcn.workflows.skill import notify_if_unlearned

RULE_METRICS = ("micro_f1", "micro_precision", "micro_recall", "macro_f1_present")

# A fifth of the rows is held out, but not many more than this, which would only take longer.
_PARTS, _ENOUGH_ROWS = 5, 20_000
_RULES = (Decision("micro_f1"), Decision("tuned"), Decision("precision:0.9"))
# Fewer held-out rows than this cannot tell the rules apart.
_LEAST_ROWS_FOR_RULES = 30


class HeldOutScores(NamedTuple):
    """How one recipe did on the held-out rows.

    Attributes:
        evaluation: Its scores.
        rules: For each rule that chooses labels, the micro F1, precision and recall, and the macro
            F1. It is empty if too few rows are held out.
        rule: The rule that chose the labels for the `evaluation`.
    """

    evaluation: Evaluation
    rules: dict[str, dict[str, float]]
    rule: str


def choose_held_rows(problem: Problem) -> np.ndarray:
    """Marks a stratified part of the labelled training rows, made of whole groups."""
    labelled = int(labelled_rows(problem.labels()).sum())
    return folds_of(problem, max(_PARTS, labelled // _ENOUGH_ROWS)) == 0


def score_held_rows(recipe: Recipe, fold: Fold, least: Shapes) -> HeldOutScores:
    """Fits the recipe to a fold's training rows, padded to the `least`, and scores the others.

    Every rule finds its thresholds in those training rows, as a fit with that rule would.
    """
    [fits] = choose_fits(recipe, [fold.training], least, DEFAULT_RESOURCES)
    plain = recipe.without_threshold() if recipe.decision.is_fitted else recipe
    [batch] = run_fits(plain, fits, DEFAULT_RESOURCES)
    [(_, model, own)] = score_folds([batch], [fold], DEFAULT_RESOURCES)
    model.require_sound(own[0])

    rules = _RULES if len(fold.y) >= _LEAST_ROWS_FOR_RULES else ()
    fitted = [each for each in (*rules, recipe.decision) if each.is_fitted]
    try:
        evidence = threshold_evidence(recipe, batch, DEFAULT_RESOURCES) if fitted else []
    except TooFewRows:
        evidence = []
    models = {each: model.with_rule(each, found) for each in fitted for found in evidence}
    model = models.get(recipe.decision, model)
    model.require_sound()

    ours = Comparison(np, fold.y, *model.decide(*own))
    y_train, traits = fold.training.problem.labels(), model.method.traits
    notify_if_unlearned(recipe.method, y_train, ours)
    evaluation = Evaluation(model.names.labels, ours, Baseline.of(y_train), traits.probabilistic)
    predictions = {METHOD_DECIDES: own}
    predictions |= {
        m.decision: m.decide(*own) for m in (*models.values(), model) if not m.info.diverged
    }
    table = {str(rule): _rule_scores(fold.y, each) for rule, each in predictions.items()}
    return HeldOutScores(evaluation, table if rules else {}, str(model.decision))


def _rule_scores(y: np.ndarray, prediction: HostPrediction) -> dict[str, float]:
    scores = compute(Comparison(np, y, *prediction), RULE_METRICS)
    return {name: float(value) for name, value in scores.items()}
