"""Choosing a method's settings by validation inside the training rows.

A grid point on a fold is one more fit in a batch. A fold's scaling and neighbour search are
computed once for the whole grid, and `Method.precompute` once for all real-valued settings.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mlgcn.errors import InputError
from mlgcn.methods.contract import Method, TrainingSet
from mlgcn.metrics import METRICS, Comparison
from mlgcn.pipeline import batches, execution
from mlgcn.pipeline.batches import Answer, Batch, Fit, Shapes
from mlgcn.pipeline.decisions import best_f1_thresholds
from mlgcn.pipeline.grids import Choice, Tuning
from mlgcn.pipeline.model import Model
from mlgcn.pipeline.problems import Problem, Selection
from mlgcn.pipeline.recipes import Recipe
from mlgcn.runtime.padding import worth_padding
from mlgcn.runtime.resources import Resources
from mlgcn.runtime.sharding import Layout

# With one fold, one of this many parts is held out.
_HOLD_OUT_PARTS = 5


class Fold(NamedTuple):
    """The prepared `problem` of some of the training rows, and the others, which are `held` out."""

    problem: Problem
    held: Selection


class Program(NamedTuple):
    """Grid points that differ only in real values: their `places` in the grid, and how they run."""

    places: Sequence[int]
    methods: Sequence[Method]
    shapes: Shapes
    layout: Layout


def folds_of(recipe: Recipe, problem: Problem) -> list[Fold]:
    """Splits a prepared problem's training rows, and reads no other row.

    Where the problem has rows to score transductively, the held rows take their place.
    """
    assert recipe.tuning is not None
    count = recipe.tuning.folds
    try:
        assigned = problem.folds(count if count > 1 else _HOLD_OUT_PARTS)
    except InputError as error:
        raise InputError(f"tuning holds out some of the training rows, but {error}") from error
    folds = []
    for number in range(min(count, assigned.max() + 1)):
        held = Selection(problem.x, problem.rows[assigned == number])
        inner = problem.keeping(assigned != number)
        inner = dataclasses.replace(inner, unlabelled=held if problem.unlabelled else None)
        folds.append(Fold(inner.prepared_for(recipe), held))
    return folds


def plan(recipe: Recipe, folds: Sequence[Fold], rows: int, resources: Resources) -> list[Program]:
    """Lays out the grid points that suit every fold, with the widest neighbour search first.

    Small folds are padded to the final fit's `rows`, so that it compiles nothing more.
    """
    methods, problems = recipe.candidates, [fold.problem for fold in folds]
    by_size = sorted(problems, key=lambda problem: problem.size)
    (most, d, _), smallest = by_size[-1].size, by_size[0]
    if not worth_padding(most, rows, d, fits=len(methods) * len(folds)):
        rows = most

    usable, refusal = [], None
    for place, method in enumerate(methods):
        try:
            smallest.check(method)
            usable.append(place)
        except InputError as error:
            refusal = refusal or error
    if not usable:
        raise InputError(f"no point of the grid suits the rows that tuning fits on: {refusal}")

    programs = []
    for group in batches.by_program(methods[place] for place in usable):
        places = [usable[member] for member in group]
        alike = [methods[place] for place in places]
        shapes = Shapes(rows).holding(alike, problems)
        fit, count = Fit(alike[0], by_size[-1]), len(alike) * len(folds)
        programs.append(
            Program(places, alike, shapes, batches.layout_for(fit, count, shapes, resources))
        )
    return sorted(programs, key=_neighbours_needed, reverse=True)


def choose(
    recipe: Recipe,
    programs: Sequence[Program],
    splits: Sequence[Sequence[Fold]],
    resources: Resources,
) -> tuple[list[Choice], float]:
    """Returns the choice for each problem's folds, and the seconds without compiling."""
    assert recipe.tuning is not None
    folds = [fold for split in splits for fold in split]
    scores = np.full((len(folds), len(recipe.tuning.points)), np.nan)
    seconds = 0.0
    # A few folds at a time, as each holds a copy of its rows and all the work that is shared.
    at_once = max(program.layout.size for program in programs)
    for start in range(0, len(folds), at_once):
        part = slice(start, start + at_once)
        seconds += _validate(recipe, programs, folds[part], scores[part], resources)
    by_problem = np.split(scores, np.cumsum([len(split) for split in splits])[:-1])
    return [_best(recipe, recipe.tuning, each) for each in by_problem], seconds


def _validate(
    recipe: Recipe,
    programs: Sequence[Program],
    folds: Sequence[Fold],
    scores: np.ndarray,
    resources: Resources,
) -> float:
    """Fills in `scores` [folds, points], with the worst for a fit that diverges."""
    assert recipe.tuning is not None
    seconds = 0.0
    shared: list[TrainingSet | None] = [None] * len(folds)
    for places, methods, shapes, layout in programs:
        for number, (problem, _) in enumerate(folds):
            data = shapes.training_set(methods[0], problem)
            shared[number], took = execution.share(methods[0], data, resources, shared[number])
            seconds += took
        # One point on several folds makes a batch whose fits take about equally long.
        cells = [(fold, point) for point in range(len(methods)) for fold in range(len(folds))]
        fits = [Fit(methods[point], folds[fold].problem, shared[fold]) for fold, point in cells]
        for batch in batches.fit_batches(fits, recipe.decision, shapes, resources, layout):
            done = [cells[number] for number in batch.numbers]
            answers, took = _answers(batch, [folds[fold].held for fold, _ in done], resources)
            seconds += batch.seconds + took
            for (fold, point), model, answer in zip(done, batch.models, answers, strict=True):
                y = folds[fold].problem.y[folds[fold].held.rows]
                scores[fold, places[point]] = _score(recipe.tuning.metric, model, y, answer)
    return seconds


def _answers(
    batch: Batch, held: Sequence[Selection], resources: Resources
) -> tuple[list[Answer], float]:
    if batch.problems[0].unlabelled:
        return batches.predict_unlabelled(batch)
    return batches.predict_many(batch, held, resources)


def _score(name: str, model: Model, y: np.ndarray, answer: Answer) -> float:
    metric, (scores, labels) = METRICS[name], answer
    is_undefined = metric.needs_probabilities and not model.method.traits.probabilistic
    if model.info.diverged or not np.isfinite(scores).all() or is_undefined:
        return np.inf if metric.lower_is_better else -np.inf
    if model.decision.threshold == "tuned":  # Every point is judged at its own best cuts.
        labels = model.decision.apply(scores, labels, best_f1_thresholds(y, scores))
    return float(metric.function(Comparison(np, y, scores, labels)))


def _best(recipe: Recipe, tuning: Tuning, scores: np.ndarray) -> Choice:
    """Averages `scores` [folds, points] over the folds on which the metric is defined."""
    defined = np.isfinite(scores).any(axis=1)
    means = scores[defined].mean(axis=0) if defined.any() else scores[0]
    means = np.where(np.isfinite(means), means, np.nan)
    if np.isnan(means).all():
        if np.isinf(scores).any():
            advice = recipe.method.traits.solver_advice
            raise InputError(f"the fit diverged at every point of the grid; {advice}")
        raise InputError(
            f"{tuning.metric} is undefined on the rows that tuning holds out; choose another "
            "tune_metric, such as hamming_loss"
        )
    return Choice(tuning, means.tolist())


def _neighbours_needed(program: Program) -> int:
    search = program.methods[0].neighbour_search(program.shapes.sizes)
    return search.count if search else 0
