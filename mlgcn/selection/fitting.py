"""Fitting a whole recipe: the settings are tuned first, then the method, and thresholds last."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from mlgcn.engine.plan import Fit, plan_fits, usual_shapes
from mlgcn.engine.predict import predict_nodes, predict_own
from mlgcn.engine.prepare import Prepared, Shapes, prepare
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from mlgcn.engine.run import Batch, fit_batches
from mlgcn.errors import notify
from mlgcn.methods.registry import display_name
from mlgcn.model.fitted import Model
from mlgcn.model.nodes import FittedNodes
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources
from mlgcn.selection.duplicates import find_originals, join_groups
from mlgcn.selection.out_of_fold import threshold_evidence
from mlgcn.selection.tuning import tune


def prepare_for(recipe: Recipe, problem: Problem, splits: bool = False) -> Prepared:
    """Prepares the rows that a recipe can use.

    Also groups duplicates if the method or the recipe holds rows out, or the caller `splits` them.
    """
    prepared = prepare(problem.usable_by(recipe), recipe.preprocessing)
    if splits or recipe.method.traits.groups or recipe.tuning or recipe.scores_out_of_fold:
        return with_duplicates_grouped(prepared)
    return prepared


def with_duplicates_grouped(prepared: Prepared) -> Prepared:
    """Returns the same rows, with groups that also join the duplicates among the training rows."""
    problem, rows = prepared.problem, prepared.problem.rows
    training = prepared.x if prepared.size[0] == len(rows) else prepared.x[: len(rows)]
    originals = find_originals(problem.features(), training)
    groups, repeats = np.arange(len(problem.y)), np.zeros(len(problem.y), bool)
    groups[rows] = rows[join_groups(originals, problem.training_groups())]
    repeats[rows] = rows[originals] != rows
    grouped = dataclasses.replace(problem, groups=groups, repeats=repeats)
    return dataclasses.replace(prepared, problem=grouped)


def fit_one(recipe: Recipe, prepared: Prepared) -> Model:
    """Fits a batch of one, or raises `InputError` if it diverges."""
    [batch] = fit_many(recipe, [prepared], usual_shapes(prepared))
    [model] = batch.values()
    return finished(recipe, model, prepared)


def finished(recipe: Recipe, model: Model, prepared: Prepared) -> Model:
    """Returns a model with as much of its training rows as it needs, or as the recipe keeps."""
    model.require_sound()
    problem = prepared.problem
    if problem.in_graph or not problem.x.shape[1]:
        return dataclasses.replace(model, nodes=_fitted_nodes(model, prepared))
    if recipe.keep_rows and model.training_labels is not None:
        return dataclasses.replace(model, names=problem.names.of_rows(problem.x, problem.rows))
    if recipe.keep_rows:
        notify(f"keep_rows does nothing, because {display_name(model.method)} does not explain")
    return model.as_portable()


def _fitted_nodes(model: Model, prepared: Prepared) -> FittedNodes:
    """Scores every node of the graph, and keeps what a new node needs in order to join it."""
    problem = prepared.problem
    assert problem.edges is not None
    if problem.in_graph:
        x = prepared.x
        found = predict_nodes(model, x, problem.y, problem.edges, problem.rows)
    else:
        x = model.preprocessor.apply(problem.x)
        found = predict_own(model, x)
    model.require_sound(found[0])
    return FittedNodes(x, problem.y, problem.edges, *found, problem.names.ids)


def fit_many(
    recipe: Recipe,
    prepared: Sequence[Prepared],
    least: Shapes,
    resources: Resources = DEFAULT_RESOURCES,
) -> Iterator[Batch]:
    """Fits the recipe to each of these rows, and yields each batch as it is finished.

    Args:
        recipe: What to fit.
        prepared: From `prepare_for`, for problems that have passed `check_problem`.
        least: What they are padded to, so that they share a compiled program.
        resources: How to use the devices.
    """
    for fits in choose_fits(recipe, prepared, least, resources):
        yield from run_fits(recipe, fits, resources)


def choose_fits(
    recipe: Recipe, prepared: Sequence[Prepared], least: Shapes, resources: Resources
) -> Iterator[list[Fit]]:
    """The first half of `fit_many`: it tunes, if the recipe asks for that, and plans the fits."""
    if recipe.tuning:
        yield from tune(recipe, prepared, least, resources)
        return
    for each in prepared:
        recipe.method.check(*each.size)  # Only now is it known how many features a text gives.
    yield plan_fits([(recipe.method, each) for each in prepared], least, resources)


def run_fits(recipe: Recipe, fits: Sequence[Fit], resources: Resources) -> Iterator[Batch]:
    """The second half of `fit_many`: it runs the fits, and finds any fitted thresholds."""
    for batch in fit_batches(fits, recipe.decision, resources):
        for model in batch.values():
            _notify_if_not_converged(model)
        if recipe.scores_out_of_fold:
            evidence = zip(batch, threshold_evidence(recipe, batch, resources), strict=True)
            batch = {fit: batch[fit].with_evidence(each) for fit, each in evidence}
        yield batch


def _notify_if_not_converged(model: Model) -> None:
    if not (model.info.converged or model.info.diverged):
        notify(
            f"the solver of {display_name(model.method)} reached its cap of "
            f"{int(model.info.steps):,} steps before it converged; "
            f"{model.method.traits.solver_advice}"
        )
