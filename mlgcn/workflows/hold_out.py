"""A recipe's scores on rows that are held out of its training, under each decision rule."""

import dataclasses
from typing import NamedTuple

import numpy as np

from mlgcn.engine.prepare import Shapes
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from mlgcn.metrics import Comparison, compute
from mlgcn.model.baseline import Baseline
from mlgcn.model.decisions import METHOD_DECIDES, Decision
from mlgcn.runtime.resources import DEFAULT_RESOURCES
from mlgcn.selection.fitting import fit_many
from mlgcn.selection.out_of_fold import Fold, folds_of, out_of_fold_scores, score_folds
from mlgcn.validation import labelled_rows
from mlgcn.workflows.evaluate import Evaluation
from mlgcn.workflows.skill import notify_if_unlearned

RULE_METRICS = ("micro_precision", "micro_recall", "micro_f1", "macro_f1_present")

# A fifth of the rows is held out, but not many more than this, which would only take longer.
_PARTS, _ENOUGH_ROWS = 5, 20_000
_RULES = ("micro_f1", "tuned", "precision:0.9")
# Fewer held-out rows than this cannot tell the rules apart.
_LEAST_ROWS_FOR_RULES = 30
# With this many, the held-out rows are enough to find thresholds for each other.
_LEAST_ROWS_FOR_THRESHOLDS = 3000


class HeldOutScores(NamedTuple):
    """How one recipe did on the held-out rows.

    Attributes:
        evaluation: Its scores.
        rules: For each rule that chooses labels, the micro precision, recall and F1, and the macro
            F1. It is empty if too few rows are held out.
    """

    evaluation: Evaluation
    rules: dict[str, dict[str, float]]


def choose_held_rows(problem: Problem) -> np.ndarray:
    """Marks a stratified part of the labelled training rows, made of whole groups."""
    labelled = int(labelled_rows(problem.labels()).sum())
    return folds_of(problem, max(_PARTS, labelled // _ENOUGH_ROWS)) == 0


def score_held_rows(recipe: Recipe, fold: Fold, least: Shapes) -> HeldOutScores:
    """Fits the recipe to a fold's training rows, padded to the `least`, and scores the others."""
    batches = fit_many(recipe, [fold.training], least)
    [(fit, model, (scores, own_labels))] = score_folds(batches, [fold], DEFAULT_RESOURCES)
    model.require_sound(scores)
    own = Comparison(np, fold.y, scores, own_labels)
    ours = Comparison(np, fold.y, *model.decide(scores, own_labels))
    y_train, traits = fold.training.problem.labels(), model.method.traits
    notify_if_unlearned(recipe.method, y_train, ours)
    evaluation = Evaluation(model.names.labels, ours, Baseline.of(y_train), traits.probabilistic)
    if len(fold.y) < _LEAST_ROWS_FOR_RULES:
        return HeldOutScores(evaluation, {})

    training = None
    if traits.leaves_out and len(fold.y) < _LEAST_ROWS_FOR_THRESHOLDS:
        training = y_train, *out_of_fold_scores(recipe, {fit: model}, DEFAULT_RESOURCES)
    decided = {str(METHOD_DECIDES): own}
    decided |= {rule: _under_rule(Decision(rule), own, training) for rule in _RULES}
    decided[str(model.decision)] = ours
    rules = {name: compute(each, RULE_METRICS) for name, each in decided.items()}
    return HeldOutScores(
        evaluation, {name: {m: float(v) for m, v in each.items()} for name, each in rules.items()}
    )


def _under_rule(rule: Decision, own: Comparison, training: tuple | None) -> Comparison:
    """Decides the held rows by a fitted rule, with no further fit and without their own labels.

    The thresholds come from the `training` rows' labels and out-of-fold scores, if those are given.
    Otherwise each fifth of the held rows gets its thresholds from the other four.
    """
    parts = np.arange(len(own.y)) % (1 if training else _PARTS)
    predicted = own.predicted.copy()
    for part in np.unique(parts):
        rows = parts == part
        thresholds = rule.fitted_thresholds(*(training or (own.y[~rows], own.scores[~rows])))
        predicted[rows] = rule.apply(own.scores[rows], own.predicted[rows], thresholds)
    return dataclasses.replace(own, predicted=predicted)
