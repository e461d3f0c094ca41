"""Choosing a method's settings by validation inside the training rows.

A grid point on a fold is one more fit in a batch. A fold's scaling and neighbour search are
computed once for the whole grid, and `Method.precompute` once for all real-valued settings.
"""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from mlgcn.errors import InputError
from mlgcn.graph.search import Search
from mlgcn.methods.contract import Method, TrainingSet, with_traced_counts
from mlgcn.metrics import METRICS, Comparison
from mlgcn.pipeline import batches, execution
from mlgcn.pipeline.batches import Answer, Batch, Fit, Shapes
from mlgcn.pipeline.grids import Choice, Tuning
from mlgcn.pipeline.model import Model
from mlgcn.pipeline.problems import Problem, Selection
from mlgcn.pipeline.recipes import Recipe
from mlgcn.runtime.padding import worth_padding
from mlgcn.runtime.resources import Resources
from mlgcn.runtime.sharding import Layout

# With one fold, one of this many parts is held out.
_HOLD_OUT_PARTS = 5
# The score of a fit that diverged, or that its fold is too small for. An undefined one is NaN.
_LOST = np.inf
# Padded folds spare the final fit its programs: one to fit, and together as much for the rest.
_SPARED_COMPILATIONS = 2


class Fold(NamedTuple):
    """The prepared `problem` of some of the training rows, and the others, which are `held` out."""

    problem: Problem
    held: Selection


class Program(NamedTuple):
    """Grid points that differ only in real values, and how they run.

    Attributes:
        places: Where they are in the grid.
        methods: The method at each.
        shapes: Those of the folds.
        search: The widest that any point needs whose fit is compiled with theirs.
        layout: That of the folds' batches.
    """

    places: Sequence[int]
    methods: Sequence[Method]
    shapes: Shapes
    search: Search | None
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
    """Lays out the grid points that suit the largest fold, with the widest neighbour search first.

    Small folds are padded to the final fit's `rows`, so that it compiles nothing more.
    """
    problems = sorted((fold.problem for fold in folds), key=lambda problem: problem.size)
    methods, (most, d, _) = _suiting(recipe.candidates, problems[-1]), problems[-1].size
    work = len(methods) * len(folds) * recipe.method.traits.row_cost
    if not worth_padding(most, rows, d, work / _SPARED_COMPILATIONS):
        rows = most

    programs = []
    # Points that differ in k share the program that fits them, if not the one that predicts.
    for family in _grouped(methods, lambda method: jax.tree.structure(with_traced_counts(method))):
        shapes = Shapes(rows).holding([*family.values()], problems)
        widest = max(family.values(), key=lambda m: _count(m.neighbour_search(shapes.sizes)))
        search = widest.neighbour_search(shapes.sizes)
        for alike in _grouped(family, jax.tree.structure):
            count = len(alike) * len(folds)
            layout = batches.layout_for(Fit(widest, problems[-1]), count, shapes, resources)
            programs.append(Program([*alike], [*alike.values()], shapes, search, layout))
    return sorted(programs, key=lambda program: _count(program.search), reverse=True)


def for_final_fits(
    programs: Sequence[Program], problems: Sequence[Problem], rows: int, resources: Resources
) -> list[Program]:
    """Adapts the folds' programs to whole problems, and keeps all that they can share."""
    adapted = []
    for program in programs:
        method, shapes = program.methods[0], Shapes(rows, program.shapes.sizes)
        shapes = shapes.holding(program.methods, problems)
        searches = (program.search, method.neighbour_search(shapes.sizes))
        layout = program.layout
        if shapes != program.shapes or layout.per_device > 1:
            layout = batches.layout_for(Fit(method, problems[0]), len(problems), shapes, resources)
        adapted.append(
            program._replace(shapes=shapes, search=max(searches, key=_count), layout=layout)
        )
    return adapted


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


def _suiting(methods: Sequence[Method], problem: Problem) -> dict[int, Method]:
    """Returns the grid's methods that suit a problem and the memory, by their places."""
    refusals = [_refusal(method, problem, memory=True) for method in methods]
    if all(refusals):
        raise InputError(f"no point of the grid suits the rows that tuning fits on: {refusals[0]}")
    return {place: method for place, method in enumerate(methods) if not refusals[place]}


def _refusal(method: Method, problem: Problem, memory: bool = False) -> InputError | None:
    try:
        problem.check(method, memory)
    except InputError as error:
        return error
    return None


def _grouped(methods: dict[int, Method], key: Callable[[Method], Any]) -> list[dict[int, Method]]:
    groups: dict[Any, dict[int, Method]] = {}
    for place, method in methods.items():
        groups.setdefault(key(method), {})[place] = method
    return list(groups.values())


def _validate(
    recipe: Recipe,
    programs: Sequence[Program],
    folds: Sequence[Fold],
    scores: np.ndarray,
    resources: Resources,
) -> float:
    """Fills in `scores` [folds, points], and returns the seconds."""
    assert recipe.tuning is not None
    seconds = 0.0
    by_search: dict[str | None, list[TrainingSet | None]] = {}
    for places, methods, shapes, search, layout in programs:
        shared = by_search.setdefault(search.kind if search else None, [None] * len(folds))
        for number, (problem, _) in enumerate(folds):
            data = shapes.training_set(methods[0], problem)
            shared[number], took = execution.share(
                methods[0], data, search, resources, shared[number]
            )
            seconds += took
        # One point on several folds makes a batch whose fits take about equally long.
        cells = []
        for point, fold in itertools.product(range(len(methods)), range(len(folds))):
            if _refusal(methods[point], folds[fold].problem):
                scores[fold, places[point]] = _LOST
            else:
                cells.append((fold, point))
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
        return _LOST
    if model.decision.is_fitted:  # Every point is judged at its own best cuts.
        labels = model.decision.apply(scores, labels, model.decision.fitted_thresholds(y, scores))
    return float(metric.function(Comparison(np, y, scores, labels)))


def _best(recipe: Recipe, tuning: Tuning, scores: np.ndarray) -> Choice:
    """Averages `scores` [folds, points] over the folds on which the metric is defined."""
    is_lost, is_defined = np.any(scores == _LOST, axis=0), np.isfinite(scores).any(axis=1)
    means = scores[is_defined].mean(axis=0) if is_defined.any() else scores[0]
    means = np.where(is_lost, np.nan, means)
    if np.isnan(means).all():
        if is_lost.any():
            raise InputError(
                "every point of the grid diverged in a fold, or needs more rows than a fold has; "
                f"{recipe.method.traits.solver_advice}"
            )
        raise InputError(
            f"{tuning.metric} is undefined on the rows that tuning holds out; choose another "
            "tune_metric, such as hamming_loss"
        )
    return Choice(tuning, means.tolist())


def _count(search: Search | None) -> int:
    return search.count if search else 0
