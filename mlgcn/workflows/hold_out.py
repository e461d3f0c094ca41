"""A recipe's scores on rows whose labels it did not learn from, under each decision rule."""

import contextlib
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlgcn.engine.plan import usual_shapes
from mlgcn.engine.predict import predict_fitted
from mlgcn.engine.prepare import Prepared, Shapes, dominant_group
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from mlgcn.metrics import Comparison, compute
from mlgcn.model.baseline import Baseline
from mlgcn.model.decisions import METHOD_DECIDES, Decision
from mlgcn.model.fitted import HeldOut, HostPrediction, Model
from mlgcn.model.thresholds import Evidence
from mlgcn.runtime.resources import DEFAULT_RESOURCES
from mlgcn.selection.fitting import choose_fits, finished, fit_many, run_fits
from mlgcn.selection.out_of_fold import (
    Fold,
    TooFewRows,
    folds_of,
    score_folds,
    threshold_evidence,
    with_repeats,
)
from mlgcn.validation import labelled_rows
from mlgcn.workflows.evaluate import RULE_METRICS, Evaluation
from mlgcn.workflows.skill import RANKINGS, notify_if_unlearned

# A fifth of the rows is held out, but not many more than this, which would only take longer.
_PARTS, _ENOUGH_ROWS = 5, 20_000
_RULES = (Decision("micro_f1"), Decision("tuned"), Decision("precision:0.9"))
# Fewer held-out rows than this cannot tell the rules apart.
_LEAST_ROWS_FOR_RULES = 30
_FEW_POSITIVES, _MOST_RARE_SHARE = 10, 0.03


class HeldOutScores(NamedTuple):
    """How one recipe did on the held-out rows.

    Attributes:
        evaluation: Its scores.
        rules: For each rule that chooses labels, the micro F1, precision and recall, and the macro
            F1. It is empty if too few rows are held out.
        rule: The rule that chose the labels for the `evaluation`.
        out_of_fold: Whether the scores are the final model's own out-of-fold ones.
    """

    evaluation: Evaluation
    rules: dict[str, dict[str, float]]
    rule: str
    out_of_fold: bool = False

    def to_save(self) -> HeldOut:
        """Returns what a model keeps of them. A score that is undefined is left out."""

        def defined(scores: dict[str, float], names: Sequence[str]) -> dict[str, float]:
            return {name: scores[name] for name in names if not np.isnan(scores[name])}

        metrics = self.evaluation.metrics
        rules = {
            n: defined(each, RULE_METRICS)
            for n, each in ({self.rule: metrics} | self.rules).items()
        }
        return HeldOut(self.evaluation.rows, defined(metrics, RANKINGS), rules)


class _Part(NamedTuple):
    """Scored rows: their labels `y`, their `own` prediction, and any `evidence` from others."""

    y: np.ndarray
    own: HostPrediction
    evidence: Evidence | None


def assign_parts(problem: Problem) -> np.ndarray:
    """Numbers stratified parts of the labelled training rows, made of whole groups, from 0."""
    labelled = int(labelled_rows(problem.labels()).sum())
    return folds_of(problem, max(_PARTS, labelled // _ENOUGH_ROWS))


def parts_for_one_fit(problem: Problem) -> np.ndarray | None:
    """Like `assign_parts`, but None where out-of-fold scores would flatter the method.

    A label that the other folds lack must lie in the last one, and a stacked model can learn that.
    And a method may have split a group that holds most rows.
    """
    y, groups = problem.labels(), problem.training_groups()
    positives = np.sum(y == 1, axis=0)
    if positives[positives < _FEW_POSITIVES].sum() > _MOST_RARE_SHARE * positives.sum():
        return None
    if groups is not None and dominant_group(groups, y) is not None:
        return None
    return assign_parts(problem)


def score_held_rows(recipe: Recipe, fold: Fold, least: Shapes) -> HeldOutScores:
    """Fits the recipe to a fold's training rows, padded to the `least`, and scores the others.

    Every rule finds its thresholds in those training rows, as a fit with that rule would.
    """
    [fits] = choose_fits(recipe, [fold.training], least, DEFAULT_RESOURCES)
    [batch] = run_fits(recipe.without_fitted_rule(), fits, DEFAULT_RESOURCES)
    [(_, model, own)] = score_folds([batch], [fold], DEFAULT_RESOURCES)
    model.require_sound(own[0])
    evidence = None
    if recipe.decision.is_fitted or len(fold.y) >= _LEAST_ROWS_FOR_RULES:
        with contextlib.suppress(TooFewRows):
            [evidence] = threshold_evidence(recipe, batch, DEFAULT_RESOURCES)
    return _score(recipe, model, [_Part(fold.y, own, evidence)], fold.training.problem.labels())


def fit_and_score(
    recipe: Recipe, prepared: Prepared, parts: np.ndarray
) -> tuple[Model, HeldOutScores]:
    """Fits a method with the trait `leaves_out` to all rows, and judges its out-of-fold scores.

    Each of the `parts` gets its labels from thresholds that were found in the other parts.
    """
    [batch] = fit_many(recipe.without_fitted_rule(), [prepared], usual_shapes(prepared))
    [model], [(scores, labels)], y = (
        batch.values(),
        predict_fitted(batch),
        prepared.problem.labels(),
    )
    model.require_sound(scores[parts >= 0])
    [evidence] = with_repeats(batch, [scores.astype(float)], DEFAULT_RESOURCES)
    scored: list[_Part] = []
    for held in (parts == number for number in range(parts.max() + 1)):
        if sum(len(part.y) for part in scored) < _ENOUGH_ROWS:
            others = Evidence(*(field[~held] for field in evidence))
            scored.append(_Part(y[held], (scores[held], labels[held]), others))
    found = _score(recipe, model, scored, y)._replace(out_of_fold=True)
    model = model.with_evidence(evidence).with_decision(recipe.decision)
    return finished(recipe, model, prepared), found


def _score(
    recipe: Recipe, model: Model, parts: Sequence[_Part], y_train: np.ndarray
) -> HeldOutScores:
    y = np.concatenate([part.y for part in parts])
    shown = _RULES if len(y) >= _LEAST_ROWS_FOR_RULES else ()
    rules = dict.fromkeys(each for each in (*shown, recipe.decision) if each.is_fitted)
    predictions = {METHOD_DECIDES: [part.own for part in parts]}
    predictions[model.decision] = [model.decide(*part.own) for part in parts]
    asked = dataclasses.replace(model, decision=recipe.decision)
    models = [asked.with_evidence(part.evidence) for part in parts if part.evidence]
    for each in models:
        each.require_sound()
    for rule in rules if models and all(each.summary for each in models) else ():
        ruled = (each.with_decision(rule) for each in models)
        predictions[rule] = [m.decide(*p.own) for m, p in zip(ruled, parts, strict=True)]
    joined = {rule: _joined(each) for rule, each in predictions.items()}

    used = recipe.decision if recipe.decision in joined else model.decision
    ours, traits = Comparison(np, y, *joined[used]), model.method.traits
    notify_if_unlearned(recipe.method, y_train, ours)
    evaluation = Evaluation(model.names.labels, ours, Baseline.of(y_train), traits.probabilistic)
    table = {str(rule): _rule_scores(y, each) for rule, each in joined.items()} if shown else {}
    return HeldOutScores(evaluation, table, str(used))


def _joined(predictions: Sequence[HostPrediction]) -> HostPrediction:
    scores, labels = zip(*predictions, strict=True)
    return np.concatenate(scores), np.concatenate(labels)


def _rule_scores(y: np.ndarray, prediction: HostPrediction) -> dict[str, float]:
    scores = compute(Comparison(np, y, *prediction), RULE_METRICS)
    return {name: float(value) for name, value in scores.items()}
