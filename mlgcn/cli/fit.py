"""`mlgcn fit`."""

import argparse
import functools
from collections.abc import Mapping

from mlgcn.cli.inputs import check_output, dataset_paths, read_dataset
from mlgcn.cli.recipes import read_recipes, read_seed, saved_name
from mlgcn.cli.tables import show_each_label, show_rules, show_scores, show_tuning
from mlgcn.engine.problem import Problem
from mlgcn.errors import InputError
from mlgcn.model.saving import holds_other_arrays, require_saveable, save_model
from mlgcn.runtime.console import one_line, working
from mlgcn.runtime.startup import configure
from mlgcn.workflows.fit import DEFAULT_METRIC, check_metric, fit_best
from mlgcn.workflows.hold_out import HeldOutScores


def run(options: argparse.Namespace) -> None:
    """Shows held-out scores, then fits the best method on all rows and saves."""
    configure(options.compile_cache)
    recipes, seed = read_recipes(options), read_seed(options)
    for recipe in recipes.values():
        require_saveable(recipe.method)
    metric = options.metric or DEFAULT_METRIC
    check_metric(metric, recipes)  # Before the data is read, which may take long.
    if options.metric and len(recipes) == 1:
        raise InputError("--metric chooses among methods; give several, as in --method=gcn_plus,br")
    check_output(options.model, dataset_paths(options), [".npz"])
    if holds_other_arrays(options.model):
        raise InputError(f"{options.model} holds data and not a model; choose another name")

    data, show = read_dataset(options), functools.partial(_show_held_out, metric)
    model, name, _ = fit_best(recipes, Problem.of_dataset(data, seed), metric, working, show)
    save_model(model, saved_name(model.method), options.model)
    if model.tuning:
        show_tuning(model.tuning)
    (n, c), d = data.y.shape, model.preprocessor.width
    print(f"\nFeatures: {model.preprocessor}")
    print(f"Saved {options.model}: {name} on {n:,} rows, {d:,} features and {c:,} labels")


def _show_held_out(metric: str, best: str, scores: Mapping[str, HeldOutScores]) -> None:
    evaluations = {name: each.evaluation for name, each in scores.items()}
    show_scores(f"{evaluations[best].rows:,} held-out rows", evaluations, also=[metric])
    if len(scores) > 1:
        caution = "Its score is a little optimistic, because it was chosen by that score."
        print(one_line(f"{best} has the best {metric}. {caution}"))
    show_each_label(evaluations[best])
    show_rules(scores[best].rules)
