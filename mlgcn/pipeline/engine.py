"""The one engine behind the estimators, the commands and the runner. It fits one problem or many.

A recipe's settings are tuned first, then the problems are fitted in batches, and thresholds last.
"""

import dataclasses
from collections.abc import Hashable, Iterator, Mapping, Sequence

from mlgcn.errors import InputError, notify
from mlgcn.methods.registry import display_name
from mlgcn.pipeline import execution, tuning
from mlgcn.pipeline.batches import (
    Answer,
    Batch,
    Fit,
    Shapes,
    fit_batches,
    predict_many,
    predict_unlabelled,
)
from mlgcn.pipeline.grids import Choice
from mlgcn.pipeline.model import Model
from mlgcn.pipeline.problems import Problem
from mlgcn.pipeline.recipes import Recipe
from mlgcn.pipeline.thresholds import left_out_scores, with_fitted_thresholds
from mlgcn.runtime.padding import padded_rows
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources
from mlgcn.runtime.sharding import Layout

__all__ = [
    "Answer",
    "Batch",
    "Shapes",
    "check_problem",
    "find_shapes",
    "fit_many",
    "fit_one",
    "left_out_scores",
    "predict_many",
    "predict_unlabelled",
]


def fit_one(
    recipe: Recipe,
    problem: Problem,
    rows: int | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Model:
    """Fits a batch of one, padded to this many `rows`, or else to the next usual size."""
    check_problem(recipe, problem)
    problem = problem.prepared_for(recipe)
    n, d, _ = problem.size
    shapes = find_shapes(recipe, [problem], Shapes(rows or padded_rows(n, d)))
    [batch] = fit_many(recipe, [problem], shapes, resources)
    batch.models[0].require_sound()
    return batch.models[0]


def check_problem(recipe: Recipe, problem: Problem, memory: bool = True) -> None:
    """Raises `InputError`, at little cost, if the recipe cannot suit the data or the `memory`.

    Of a grid, one point that suits them is enough.
    """
    problem = problem.usable_by(recipe)
    recipe.decision.check(problem.size[2], recipe.method.traits.score_range)
    refusals = []
    for method in recipe.candidates:
        try:
            return problem.check(method, memory)
        except InputError as error:
            refusals.append(error)
    raise refusals[0]


def find_shapes(recipe: Recipe, problems: Sequence[Problem], least: Shapes | None = None) -> Shapes:
    """Returns the smallest shapes that hold all these problems, and that are at `least` these."""
    problems = [problem.usable_by(recipe) for problem in problems]
    shapes = least or Shapes(max(problem.size[0] for problem in problems))
    if recipe.tuning:
        return shapes  # The sizes depend on what is chosen.
    return shapes.holding([recipe.method], (problem.prepared_for(recipe) for problem in problems))


def fit_many(
    recipe: Recipe,
    problems: Sequence[Problem],
    shapes: Shapes,
    resources: Resources = DEFAULT_RESOURCES,
) -> Iterator[Batch]:
    """Yields each batch of models as it is finished.

    Args:
        recipe: What to fit.
        problems: What to fit it to. Each has passed `check_problem`.
        shapes: From `find_shapes`, for these problems and perhaps others.
        resources: How to use the devices.
    """
    problems = [problem.prepared_for(recipe) for problem in problems]
    if recipe.tuning:
        return _tune_and_fit(recipe, problems, shapes.rows, resources)
    return _fit(recipe, [Fit(recipe.method, problem) for problem in problems], shapes, resources)


def _fit(
    recipe: Recipe,
    fits: Sequence[Fit],
    shapes: Shapes,
    resources: Resources,
    layout: Layout | None = None,
) -> Iterator[Batch]:
    for batch in fit_batches(fits, recipe.decision, shapes, resources, layout):
        for model in batch.models:
            _notify_if_capped(model)
        if recipe.decision.is_fitted:
            batch = with_fitted_thresholds(recipe, batch, shapes, resources)
        yield batch


def _tune_and_fit(
    recipe: Recipe, problems: Sequence[Problem], rows: int, resources: Resources
) -> Iterator[Batch]:
    """Takes one batch of problems at a time, so that a stopped run keeps what it has tuned."""
    # Problems that differ only in the rows which they score transductively are tuned once.
    alike: dict[Hashable, list[int]] = {}
    for number, problem in enumerate(problems):
        alike.setdefault(problem.training_identity(), []).append(number)
    groups = list(alike.values())
    splits = [tuning.folds_of(recipe, problems[group[0]]) for group in groups]
    programs = tuning.plan(recipe, [fold for split in splits for fold in split], rows, resources)
    final = tuning.for_final_fits(programs, problems, rows, resources)

    at_once = max(program.layout.size for program in final)
    for start in range(0, len(groups), at_once):
        part = slice(start, start + at_once)
        choices, seconds = tuning.choose(recipe, programs, splits[part], resources)
        chosen = {
            number: choice
            for group, choice in zip(groups[part], choices, strict=True)
            for number in group
        }
        for program in final:
            for batch in _fit_chosen(recipe, problems, chosen, program, resources):
                share = len(batch.models) / len(chosen)
                yield batch._replace(seconds=batch.seconds + share * seconds)


def _fit_chosen(
    recipe: Recipe,
    problems: Sequence[Problem],
    chosen: Mapping[int, Choice],
    program: tuning.Program,
    resources: Resources,
) -> Iterator[Batch]:
    """Fits the problems with these numbers on all their rows, if they chose one of this program."""
    numbers = [number for number, choice in chosen.items() if choice.order[0] in program.places]
    for start in range(0, len(numbers), program.layout.size):
        part, fits, seconds = numbers[start : start + program.layout.size], [], []
        for number in part:
            method, problem = recipe.method.with_values(chosen[number].best), problems[number]
            data = program.shapes.training_set(method, problem)
            data, took = execution.share(method, data, program.search, resources)
            fits.append(Fit(method, problem, data))
            seconds.append(took)
        for batch in _fit(recipe, fits, program.shapes, resources, program.layout):
            done = [part[place] for place in batch.numbers]
            models = [
                dataclasses.replace(model, choice=chosen[number])
                for number, model in zip(done, batch.models, strict=True)
            ]
            took = batch.seconds + sum(seconds[place] for place in batch.numbers)
            yield batch._replace(numbers=done, models=models, seconds=took)


def _notify_if_capped(model: Model) -> None:
    if not (model.info.converged or model.info.diverged):
        notify(
            f"the solver of {display_name(model.method)} reached its cap of "
            f"{int(model.info.steps):,} steps before it converged; "
            f"{model.method.traits.solver_advice}"
        )
