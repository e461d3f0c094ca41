"""Choosing a method's settings by cross-validation inside the training rows.

A point of the grid on a fold is one more fit in a batch. Each fold is prepared and searched for
neighbours once, and `Method.precompute` runs once for all real-valued settings.
"""

import collections
import dataclasses
import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from mlgcn.engine.memory import HELD_BYTES, check_memory
from mlgcn.engine.plan import ExecutionPlan, Fit, plan_fits, reusing, shapes_for_tuning
from mlgcn.engine.prepare import Prepared, Shapes
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from mlgcn.engine.run import fit_batches, slices
from mlgcn.errors import InputError
from mlgcn.methods.contract import Method
from mlgcn.metrics import METRICS, Comparison
from mlgcn.model.fitted import HostPrediction, Model
from mlgcn.model.grids import Tuning, TuningResult
from mlgcn.model.score_summary import ScoreSummary
from mlgcn.model.thresholds import Evidence
from mlgcn.runtime.resources import Resources
from mlgcn.selection.out_of_fold import folds_of, make_fold, score_folds

# With tune_folds=1, one of this many parts is held out.
_HOLD_OUT_PARTS = 5
# The score of a fit that diverged, or that its fold is too small for. An undefined score is NaN.
_FAILED = np.inf


def tune(
    recipe: Recipe, wholes: Sequence[Prepared], least: Shapes, resources: Resources
) -> Iterator[list[Fit]]:
    """Chooses the settings for each of these rows, and yields the fits to all of them, planned.

    It yields a few at a time, so that a run which is stopped keeps what it has tuned.
    """
    tuning = recipe.tuning
    assert tuning is not None
    # Problems that differ only in their test rows are tuned once, as the first of them.
    alike = collections.defaultdict(list)
    for whole in wholes:
        alike[_training_identity(whole.problem)].append(whole)
    shared_by = {first: [first, *others] for first, *others in alike.values()}
    held = {whole: _held_rows(tuning, whole.problem) for whole in shared_by}
    scores: dict[Prepared, list[np.ndarray]] = {whole: [] for whole in held}

    @functools.cache
    def final_fits(point: int) -> dict[Prepared, Fit]:
        method = recipe.candidates[point]
        fits = plan_fits([(method, whole) for whole in wholes], least, resources)
        return {fit.prepared: fit for fit in fits}

    def finish(whole: Prepared, plans: Mapping[int, ExecutionPlan]) -> list[Fit]:
        result = _mean_scores(recipe.method, tuning, np.array(scores[whole]))
        best = result.order[0]
        fits = (reusing(final_fits(best)[each], plans[best]) for each in shared_by[whole])
        return [dataclasses.replace(fit, tuning=result) for fit in fits]

    # A fold holds a copy of the rows, so of large data only a few are prepared at a time.
    at_once = max(HELD_BYTES // sum(whole.bytes for whole in held), 1)
    for start in range(0, max(map(len, held.values())), at_once):
        part = {whole: masks[start:][:at_once] for whole, masks in held.items() if masks[start:]}
        for found, plans in _validate(recipe, tuning, part, least, resources):
            for whole, by_fold in found.items():
                scores[whole] += by_fold
            if finished := [whole for whole in found if len(scores[whole]) == len(held[whole])]:
                yield [fit for whole in finished for fit in finish(whole, plans)]


def _training_identity(problem: Problem) -> Hashable:
    rows = id(problem.x), id(problem.y), problem.rows.tobytes()
    return *rows, problem.seed, _is_transductive(problem)


def _is_transductive(problem: Problem) -> bool:
    """A fold is scored transductively if the final model will be."""
    return problem.test_rows is not None


def _held_rows(tuning: Tuning, problem: Problem) -> list[np.ndarray]:
    """Returns, for each fold, the mask of the training rows that it holds out."""
    try:
        assigned = folds_of(problem, tuning.folds if tuning.folds > 1 else _HOLD_OUT_PARTS)
    except InputError as error:
        raise InputError(f"tuning holds out some of the training rows, but {error}") from error
    return [assigned == number for number in range(min(tuning.folds, assigned.max() + 1))]


def _suitable(methods: Sequence[Method], largest: Prepared) -> dict[int, Method]:
    """Returns the methods that suit the largest fold and the memory, by their point in the grid."""
    refusals = [_refusal(method, largest, memory=True) for method in methods]
    if all(refusals):
        raise InputError(f"no point of the grid suits the rows that tuning fits on: {refusals[0]}")
    return {point: method for point, method in enumerate(methods) if not refusals[point]}


def _refusal(method: Method, training: Prepared, memory: bool = False) -> InputError | None:
    try:
        method.check(*training.size)
        if memory:
            check_memory(method, *training.size, values=training.sparse_values)
    except InputError as error:
        return error
    return None


def _validate(
    recipe: Recipe,
    tuning: Tuning,
    held: Mapping[Prepared, Sequence[np.ndarray]],
    least: Shapes,
    resources: Resources,
) -> Iterator[tuple[dict[Prepared, list[np.ndarray]], dict[int, ExecutionPlan]]]:
    """Scores every point of the grid on the folds that hold out these rows.

    Yields:
        For a few problems at a time, each fold's scores [points]. And each point's plan.
    """
    splits = {
        whole: [
            make_fold(recipe, whole.problem, mask, _is_transductive(whole.problem))
            for mask in masks
        ]
        for whole, masks in held.items()
    }
    trainings = [fold.training for folds in splits.values() for fold in folds]
    methods = _suitable(recipe.candidates, max(trainings, key=lambda each: each.size))
    cells = [(p, each) for p in methods for each in trainings if not _refusal(methods[p], each)]
    shapes = shapes_for_tuning(list(methods.values()), trainings, list(held), least)
    fits = plan_fits([(methods[point], each) for point, each in cells], shapes, resources)
    point_of = {fit: point for fit, (point, _) in zip(fits, cells, strict=True)}
    plans = {point: fit.plan for fit, point in point_of.items()}

    for wholes in slices(list(splits), max(fit.plan.layout.size for fit in fits)):
        folds = {fold.training: fold for whole in wholes for fold in splits[whole]}
        scores = {training: np.full(len(tuning.points), _FAILED) for training in folds}
        batches = fit_batches([f for f in fits if f.prepared in folds], recipe.decision, resources)
        for fit, model, prediction in score_folds(batches, folds.values(), resources):
            y = folds[fit.prepared].y
            scores[fit.prepared][point_of[fit]] = _score(tuning.metric, model, y, prediction)
        yield {whole: [scores[fold.training] for fold in splits[whole]] for whole in wholes}, plans


def _score(name: str, model: Model, y: np.ndarray, prediction: HostPrediction) -> float:
    metric, (scores, labels) = METRICS[name], prediction
    is_undefined = metric.needs_probabilities and not model.method.traits.probabilistic
    if model.info.diverged or not np.isfinite(scores).all() or is_undefined:
        return _FAILED
    thresholds = model.thresholds
    if model.decision.is_fitted:  # Every point is judged at its own best thresholds.
        summary = ScoreSummary.of(Evidence(y, scores, np.zeros(len(y), bool)))
        thresholds = model.decision.fitted_thresholds(summary)
    labels = model.decision.apply(scores, labels, thresholds)
    return float(metric.function(Comparison(np, y, scores, labels)))


def _mean_scores(method: Method, tuning: Tuning, scores: np.ndarray) -> TuningResult:
    """Averages `scores` [folds, points] over the folds on which the metric is defined."""
    has_failed, is_defined = np.any(scores == _FAILED, axis=0), np.isfinite(scores).any(axis=1)
    means = scores[is_defined].mean(axis=0) if is_defined.any() else scores[0]
    means = np.where(has_failed, np.nan, means)
    if np.isnan(means).all():
        if has_failed.any():
            raise InputError(
                "every point of the grid diverged in a fold, or needs more rows than a fold has; "
                f"{method.traits.solver_advice}"
            )
        raise InputError(
            f"{tuning.metric} is undefined on the rows that tuning holds out; choose another "
            "tune_metric, such as hamming_loss"
        )
    return TuningResult(tuning, means.tolist())
