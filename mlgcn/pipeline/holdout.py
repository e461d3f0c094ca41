"""Scoring recipes on rows that are held out of their training, and choosing the best."""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mlgcn.errors import InputError, unknown_name
from mlgcn.metrics import METRICS, Comparison, compute
from mlgcn.pipeline.decisions import METHOD_DECIDES, Decision
from mlgcn.pipeline.engine import fit_one
from mlgcn.pipeline.evaluation import Evaluation
from mlgcn.pipeline.model import Model
from mlgcn.pipeline.prior import Prior
from mlgcn.pipeline.problems import Problem
from mlgcn.pipeline.recipes import Recipe
from mlgcn.pipeline.skill import notify_if_unlearned
from mlgcn.pipeline.thresholds import own_scores
from mlgcn.runtime.padding import padded_rows
from mlgcn.validation import labelled_rows

DEFAULT_METRIC = "average_precision"
RULE_METRICS = ("micro_precision", "micro_recall", "micro_f1", "macro_f1_present")

# A fifth is held out, or about this many rows, beyond which scoring only takes longer.
_PARTS, _ENOUGH_ROWS = 5, 20_000
_RULES = ("micro_f1", "tuned", "precision:0.9")
# Fewer held-out rows cannot tell the rules apart. Given more, they can choose the thresholds too.
_LEAST_ROWS_FOR_RULES, _PLENTY_OF_ROWS = 30, 3000


class Trial(NamedTuple):
    """How one recipe did on the held-out rows.

    Attributes:
        evaluation: Its scores.
        rules: For each rule that chooses labels, the micro precision, recall and F1, and the macro
            F1. It is empty if too few rows are held out.
    """

    evaluation: Evaluation
    rules: dict[str, dict[str, float]]


class HoldOut(NamedTuple):
    """A `whole` problem, the `training` part of it, and the numbers of the rows `held` out."""

    whole: Problem
    training: Problem
    held: np.ndarray

    def trial(self, recipe: Recipe) -> Trial:
        """Fits the training part, and scores the held rows."""
        # Padded as the whole will be, so that the final fit compiles nothing.
        training = self.training.prepared_for(recipe)
        n, d = self.whole.usable_by(recipe).size[0], training.size[1]
        model = fit_one(recipe, training, padded_rows(n, d))
        scores, own_labels = model.as_method_decides().predict(self.whole.x[self.held])
        own = Comparison(np, self.whole.y[self.held], scores, own_labels)
        ours = dataclasses.replace(own, predicted=model.decide(scores, own_labels)[1])
        notify_if_unlearned(recipe.method, training.labels(), ours)
        prior, probabilities = Prior.of(training.labels()), recipe.method.traits.probabilistic
        evaluation = Evaluation(model.names.labels, ours, prior, probabilities)
        if len(self.held) < _LEAST_ROWS_FOR_RULES:
            return Trial(evaluation, {})
        decided = _under_each_rule(model, training, own) | {str(model.decision): ours}
        rules = {name: compute(each, RULE_METRICS) for name, each in decided.items()}
        return Trial(evaluation, {n: {m: float(v) for m, v in r.items()} for n, r in rules.items()})


def hold_out(problem: Problem, recipe: Recipe) -> HoldOut:
    """Holds out a stratified part of the labelled rows, with whole groups and copies only."""
    problem = problem.with_copies_grouped(recipe.steps)
    labelled = int(labelled_rows(problem.labels()).sum())
    held = problem.folds(max(_PARTS, labelled // _ENOUGH_ROWS)) == 0
    return HoldOut(problem, problem.keeping(~held), problem.rows[held])


def check_metric(metric: str, recipes: Mapping[str, Recipe]) -> None:
    """Raises `InputError` unless this metric can judge all the recipes."""
    if metric not in METRICS:
        raise unknown_name("metric", metric, METRICS)
    for name, recipe in recipes.items():
        if METRICS[metric].needs_probabilities and not recipe.method.traits.probabilistic:
            raise InputError(f"{metric} needs probabilities, and {name} gives none")


def best_of(trials: Mapping[str, Trial], metric: str) -> str:
    """Returns the name of the trial with the best score. Of equal ones, the first wins."""
    sign = -1 if METRICS[metric].lower_is_better else 1
    scores = np.array([sign * trial.evaluation.metrics[metric] for trial in trials.values()])
    if len(trials) > 1 and np.isnan(scores).all():
        raise InputError(
            f"{metric} is undefined on the held-out rows; choose another metric, such as "
            "hamming_loss"
        )
    return list(trials)[np.nan_to_num(scores, nan=-np.inf).argmax()]


def _under_each_rule(model: Model, training: Problem, own: Comparison) -> dict[str, Comparison]:
    """Decides the held rows by each rule, with no further fit and without their own labels.

    The thresholds come from the training rows' left-out scores where the method has those, and else
    from the other held rows, in five parts.
    """
    parts = np.arange(len(own.y)) % _PARTS
    sources = [(parts == p, own.y[parts != p], own.scores[parts != p]) for p in range(_PARTS)]
    if model.method.traits.leaves_out and len(own.y) < _PLENTY_OF_ROWS:
        sources = [(parts >= 0, training.labels(), own_scores(model, training))]
    decided = {str(METHOD_DECIDES): own}
    for rule in map(Decision, _RULES):
        predicted = own.predicted.copy()
        for rows, y, scores in sources:
            thresholds = rule.fitted_thresholds(y, scores)
            predicted[rows] = rule.apply(own.scores[rows], own.predicted[rows], thresholds)
        decided[str(rule)] = dataclasses.replace(own, predicted=predicted)
    return decided
