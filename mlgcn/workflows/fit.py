"""Scoring recipes on held-out rows, and fitting the best of them on all rows."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from mlgcn.engine.plan import usual_shapes
from mlgcn.engine.predict import check_can_predict
from mlgcn.engine.prepare import Prepared, prepare
from mlgcn.engine.problem import Problem, check_problem, recipe_for
from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, counted, notify, unknown_name
from mlgcn.methods.registry import BUILT_IN, registered_name
from mlgcn.metrics import METRICS
from mlgcn.model.decisions import DEFAULT_THRESHOLD
from mlgcn.model.fitted import Model
from mlgcn.selection.fitting import fit_one, prepare_for, with_duplicates_grouped
from mlgcn.selection.out_of_fold import Fold, TooFewRows, make_fold
from mlgcn.workflows.hold_out import (
    HeldOutScores,
    assign_parts,
    fit_and_score,
    parts_for_one_fit,
    score_held_rows,
)
from mlgcn.workflows.skill import compare_on_training_rows, notify_if_unlearned

DEFAULT_METRIC = "average_precision"
# Up to this many rows, a method's own out-of-fold scores cost next to nothing.
_MOST_ROWS_TO_SUMMARISE = 10_000

# Given a description of a long step, it returns the context in which that step runs.
Working = Callable[[str], contextlib.AbstractContextManager]


class Best(NamedTuple):
    """The best recipe's `model`, fitted on all rows; its `name`; and every recipe's `scores`."""

    model: Model
    name: str
    scores: dict[str, HeldOutScores]


def fit_best(
    recipes: Mapping[str, Recipe],
    problem: Problem,
    metric: str = DEFAULT_METRIC,
    working: Working = contextlib.nullcontext,
    show: Callable[[str, dict[str, HeldOutScores]], None] = lambda *_: None,
) -> Best:
    """Scores each recipe on the same held-out rows, and fits the best on all rows.

    A lone recipe that scores its own rows out of fold is fitted only once, if those can be trusted.

    Args:
        recipes: By name. The first one's preprocessing is used to find duplicates.
        problem: The rows. If none can be held out, a lone recipe is still fitted.
        metric: What chooses among the recipes.
        working: Wraps each long step.
        show: Is given the best name and the scores as soon as they are known.
    """
    check_metric(metric, recipes)
    recipes = {name: recipe_for(recipe, problem) for name, recipe in recipes.items()}
    for recipe in recipes.values():
        check_problem(recipe, problem)
    wholes = _prepare_each(recipes, problem)
    name, recipe = next(iter(recipes.items()))
    fits_once = len(recipes) == 1 and recipe.method.traits.leaves_out and not recipe.tuning
    parts = parts_for_one_fit(wholes[name].problem) if fits_once else None
    scores = {} if parts is not None else _held_out_scores(recipes, wholes, working)
    if scores:
        name = _best_name(scores, metric)
        show(name, scores)
    with working(f"Fitting {name} on all {len(problem.rows):,} rows"):
        if parts is None:
            model = _fit_all_rows(recipes[name], wholes[name])
        else:
            model, scores[name] = fit_and_score(recipe, wholes[name], parts)
        is_users = not model.is_portable and registered_name(type(model.method)) not in BUILT_IN
        if is_users and not model.nodes:
            check_can_predict(model)  # Before a caller saves it over an older model.
    if parts is not None:
        show(name, scores)
    model.notify_of_training(problem.x)
    held_out = scores[name].to_save() if scores else None
    return Best(dataclasses.replace(model, held_out=held_out), name, scores)


def fit_alone(recipe: Recipe, problem: Problem) -> Model:
    """Fits one recipe to all rows, and holds none out. It says if the fit learned nothing."""
    recipe = recipe_for(recipe, problem)
    check_problem(recipe, problem)
    is_cheap = recipe.method.traits.leaves_out and len(problem.rows) <= _MOST_ROWS_TO_SUMMARISE
    recipe = dataclasses.replace(recipe, keeps_summary=is_cheap)
    prepared = prepare_for(recipe, problem)
    model = fit_one(recipe, prepared)
    model.notify_of_training(problem.x)
    notify_if_unlearned(recipe.method, problem.y, compare_on_training_rows(model, prepared))
    return model


def check_metric(metric: str, recipes: Mapping[str, Recipe]) -> None:
    """Raises `InputError` unless this metric can judge all the recipes."""
    if metric not in METRICS:
        raise unknown_name("metric", metric, METRICS)
    for name, recipe in recipes.items():
        if METRICS[metric].needs_probabilities and not recipe.method.traits.probabilistic:
            raise InputError(f"{metric} needs probabilities, and {name} gives none")


def _prepare_each(recipes: Mapping[str, Recipe], problem: Problem) -> dict[str, Prepared]:
    """Prepares each recipe's rows, under the same groups. Recipes share what they can."""
    preprocessing = next(iter(recipes.values())).preprocessing
    first = with_duplicates_grouped(prepare(problem, preprocessing))
    if duplicates := int(first.problem.training_repeats().sum()):
        rows = counted(duplicates, "duplicate or near-duplicate row")
        notify(f"found {rows}; each stays with its original in every split")
    shared, wholes = {(preprocessing, len(problem.rows), False): first}, {}
    for name, recipe in recipes.items():
        usable = first.problem.usable_by(recipe)
        if (key := (recipe.preprocessing, len(usable.rows), usable.in_graph)) not in shared:
            shared[key] = prepare(usable, recipe.preprocessing)
        wholes[name] = shared[key]
    return wholes


def _held_out_scores(
    recipes: Mapping[str, Recipe], wholes: Mapping[str, Prepared], working: Working
) -> dict[str, HeldOutScores]:
    folds: dict[Prepared, Fold] = {}
    try:
        for name, recipe in recipes.items():
            problem = wholes[name].problem
            held = assign_parts(problem) == 0
            check_problem(recipe, problem.keeping(~held))
            if wholes[name] not in folds:
                folds[wholes[name]] = make_fold(recipe, problem, held)
    except InputError as error:
        if len(recipes) > 1:
            raise InputError(f"no rows could be held out to compare methods on: {error}") from error
        notify(f"no rows could be held out for scoring: {error}")
        return {}
    scores = {}
    for name, recipe in recipes.items():
        fold = folds[wholes[name]]
        kept, held_count = len(fold.training.problem.rows), len(fold.y)
        with working(f"Fitting {name} on {kept:,} rows, to score it on the other {held_count:,}"):
            # Padded like the fit to all rows, which then compiles nothing.
            scores[name] = score_held_rows(recipe, fold, usual_shapes(wholes[name]))
    return scores


def _fit_all_rows(recipe: Recipe, prepared: Prepared) -> Model:
    try:
        return fit_one(dataclasses.replace(recipe, keeps_summary=True), prepared)
    except TooFewRows as error:
        if recipe.decision.threshold == DEFAULT_THRESHOLD:
            notify(f"the method's own decision will choose the tags, because {error}")
        elif recipe.decision.is_fitted:
            raise
        return fit_one(recipe.without_fitted_rule(), prepared)


def _best_name(scores: Mapping[str, HeldOutScores], metric: str) -> str:
    """Of equally good recipes, the first wins."""
    sign = -1 if METRICS[metric].lower_is_better else 1
    values = np.array([sign * each.evaluation.metrics[metric] for each in scores.values()])
    if len(scores) > 1 and np.isnan(values).all():
        raise InputError(
            f"{metric} is undefined on the held-out rows; choose another metric, such as "
            "hamming_loss"
        )
    return list(scores)[np.nan_to_num(values, nan=-np.inf).argmax()]
