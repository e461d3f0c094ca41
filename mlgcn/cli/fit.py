"""`mlgcn fit`."""

import argparse
from collections.abc import Mapping

import numpy as np

from mlgcn.cli.candidates import read_candidates, read_seed
from mlgcn.cli.inputs import check_output, dataset_paths, read_dataset
from mlgcn.cli.tables import show_choice, show_each_label, show_rules, show_scores
from mlgcn.errors import InputError, counted, notify
from mlgcn.pipeline.engine import check_problem, fit_one
from mlgcn.pipeline.holdout import DEFAULT_METRIC, Trial, best_of, check_metric, hold_out
from mlgcn.pipeline.preprocessing import notify_missing
from mlgcn.pipeline.problems import Problem
from mlgcn.pipeline.recipes import Recipe
from mlgcn.pipeline.saving import holds_other_arrays, require_saveable, save_model
from mlgcn.runtime.console import one_line, working
from mlgcn.runtime.startup import configure


def run(options: argparse.Namespace) -> None:
    """Shows held-out scores, then fits the best method on all rows and saves."""
    configure(options.compile_cache)
    candidates, seed = read_candidates(options), read_seed(options)
    recipes = {name: candidate.recipe for name, candidate in candidates.items()}
    for recipe in recipes.values():
        require_saveable(recipe.method)
    check_metric(metric := options.metric or DEFAULT_METRIC, recipes)
    if options.metric and len(recipes) == 1:
        raise InputError("--metric chooses among methods; give several, as in --method=gcn_plus,br")
    check_output(options.model, dataset_paths(options), [".npz"])
    if holds_other_arrays(options.model):
        raise InputError(f"{options.model} holds data and not a model; choose another name")

    data = read_dataset(options)
    problem = Problem.of_dataset(data, seed)
    for recipe in recipes.values():
        check_problem(recipe, problem)
    notify_missing(data.missing_cells)
    problem = problem.with_copies_grouped(next(iter(recipes.values())).steps)
    if copies := _count_groups(problem, data.groups) - _count_groups(problem, problem.groups):
        notify(
            f"found {counted(copies, 'row')} with another's features, or nearly; "
            "they stay together in every split"
        )

    trials = _trials(recipes, problem)
    name = _show_trials(trials, metric) if trials else next(iter(recipes))
    (n, d), c = data.x.shape, data.y.shape[1]
    with working(f"Fitting {name} on all {n:,} rows"):
        model = fit_one(recipes[name], problem)
        model.rehearse()  # A model that cannot predict must not replace a saved one.
        save_model(model, candidates[name].saved_as, options.model)
    model.notify_of_training(data.x)
    if model.choice:
        show_choice(model.choice)
    d = model.preprocessor.text.width if model.preprocessor.text else d
    print(f"\nSaved {options.model}: {name} on {n:,} rows, {d:,} features and {c:,} labels")


def _count_groups(problem: Problem, groups: np.ndarray | None) -> int:
    return len(problem.rows if groups is None else np.unique(groups[problem.rows]))


def _trials(recipes: Mapping[str, Recipe], problem: Problem) -> dict[str, Trial]:
    """Scores each recipe on held-out rows. A lone one needs no score to be fitted."""
    try:
        split = hold_out(problem, next(iter(recipes.values())))
        for recipe in recipes.values():
            check_problem(recipe, split.training)
    except InputError as error:
        if len(recipes) > 1:
            raise InputError(f"no rows could be held out to compare methods on: {error}") from error
        notify(f"no rows could be held out for scoring: {error}")
        return {}
    trials, kept, held = {}, len(split.training.rows), len(split.held)
    for name, recipe in recipes.items():
        with working(f"Fitting {name} on {kept:,} rows, to score it on the other {held:,}"):
            trials[name] = split.trial(recipe)
    return trials


def _show_trials(trials: Mapping[str, Trial], metric: str) -> str:
    """Prints the scores, and returns the name of the best."""
    name = best_of(trials, metric)
    evaluations = {each: trial.evaluation for each, trial in trials.items()}
    show_scores(f"{evaluations[name].rows:,} held-out rows", evaluations, also=[metric])
    if len(trials) > 1:
        print(one_line(f"{name} has the best {metric}; being chosen by it flatters that a little."))
    show_each_label(evaluations[name])
    show_rules(trials[name].rules)
    return name
