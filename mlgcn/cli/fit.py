"""`mlgcn fit`."""

import argparse
import dataclasses
import re

import jax
import numpy as np

from mlgcn.cli.inputs import check_output, dataset_paths, read_dataset
from mlgcn.errors import InputError, counted, notify
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import METHODS, registered_name
from mlgcn.metrics import METRICS, Comparison
from mlgcn.pipeline.decisions import METHOD_DECIDES
from mlgcn.pipeline.engine import check_problem, fit_one
from mlgcn.pipeline.grids import Choice, Validation
from mlgcn.pipeline.holdout import hold_out
from mlgcn.pipeline.model import Names
from mlgcn.pipeline.preprocessing import DEFAULT_STEPS, MIN_MAX, notify_missing
from mlgcn.pipeline.problems import Problem
from mlgcn.pipeline.recipes import Recipe, resolve
from mlgcn.pipeline.saving import holds_other_arrays, require_saveable, save_model
from mlgcn.pipeline.skill import notify_if_unlearned, prior_comparison
from mlgcn.runtime.console import print_table, working
from mlgcn.runtime.startup import configure
from mlgcn.settings import Rule, split_variant

_RECIPE_FLAGS = (*METHOD_DECIDES.settings(), *Validation.defaults())
_SHOWN_POINTS = 10
_SHOWN_METRICS = (
    "hamming_loss",
    "one_error",
    "average_precision",
    "mean_average_precision",
    "subset_accuracy",
    "micro_f1",
    "macro_f1_present",
)


def run(options: argparse.Namespace) -> None:
    """Shows held-out scores, then fits on all rows and saves."""
    configure(options.compile_cache)
    recipe, name = _read_recipe(options)
    require_saveable(recipe.method)
    seed = Rule(int, at_least=0, below=2**32).parse("seed", options.seed)
    check_output(options.model, dataset_paths(options), [".npz"])
    if holds_other_arrays(options.model):
        raise InputError(f"{options.model} holds data and not a model; choose another name")

    data = read_dataset(options)
    (n, d), c = data.x.shape, data.y.shape[1]
    names = Names(data.schema, data.label_names, data.row_numbers, data.ids)
    problem = Problem(
        jax.random.key(seed), seed, data.x, data.y, np.arange(n), names, groups=data.groups
    )
    check_problem(recipe, problem)
    notify_missing(data.missing_cells)
    problem = problem.prepared_for(recipe, splits=True)
    if copies := _count_groups(problem, data.groups) - _count_groups(problem, problem.groups):
        notify(
            f"found {counted(copies, 'row')} that repeat another's features, or nearly; "
            "they stay together in every split"
        )

    _show_held_out_scores(recipe, name, problem)
    with working(f"Fitting {name} on all {n:,} rows"):
        model = fit_one(recipe, problem)
        model.rehearse()  # A model that cannot predict must not replace a saved one.
        save_model(model, name, options.model)
    model.notify_of_training(data.x)
    if model.choice:
        _show_choice(model.choice)
    print(f"\nSaved {options.model}: {name} on {n:,} rows, {d:,} features and {c:,} labels")


def _read_recipe(options: argparse.Namespace) -> tuple[Recipe, str]:
    """Returns what to fit, and the name under which it is saved."""
    path, typed = split_variant(options.method)
    flags = {name: getattr(options, name) for name in _RECIPE_FLAGS}
    given = {name: str(flag) for name, flag in flags.items() if flag not in (None, "")}
    kind, typed = resolve(path), given | typed
    steps = DEFAULT_STEPS if options.robust else MIN_MAX
    recipe = dataclasses.replace(Recipe.from_text(kind, typed), steps=steps)

    if not recipe.tuning and (asked := typed.keys() & Validation.defaults()):
        if "tune" not in asked:
            raise InputError(f"--{min(asked)} needs --tune")
        if Validation.read_value("tune", typed["tune"]):
            notify(f"{path} has no settings left to tune")
    return recipe, registered_name(kind) or _saved_name(kind, path)


def _saved_name(kind: type[Method], path: str) -> str:
    """Names a user's class, without taking a name of ours."""
    name = kind.__name__.lower()
    return re.sub(r"\W", "_", path.lower()) if name in METHODS else name


def _count_groups(problem: Problem, groups: np.ndarray | None) -> int:
    return len(problem.rows if groups is None else np.unique(groups[problem.rows]))


def _show_held_out_scores(recipe: Recipe, name: str, problem: Problem) -> None:
    try:
        split = hold_out(problem)
        check_problem(recipe, split.training)
    except InputError as error:
        notify(f"no rows could be held out for scoring: {error}")
        return
    kept, held = len(split.training.rows), len(split.held.rows)
    with working(f"Fitting {name} on {kept:,} rows, to score it on the other {held:,}"):
        ours = split.compare(recipe)

    y_train = split.training.labels()
    priors = {metric: prior_comparison(y_train, ours.y, metric) for metric in _SHOWN_METRICS}
    print_table(
        f"Scores on {held:,} held-out rows, beside prior: the best of ignoring the features",
        ["metric", name, "prior", "better"],
        (
            [
                metric,
                *(_number(METRICS[metric].function(each)) for each in (ours, prior)),
                "lower" if METRICS[metric].lower_is_better else "higher",
            ]
            for metric, prior in priors.items()
        ),
    )
    present = int(np.any(ours.y == 1, axis=0).sum())
    print(
        f"mean_average_precision and macro_f1_present average over the {present:,} of "
        f"{counted(ours.y.shape[1], 'label')} with a positive in those rows."
    )
    _show_each_label(problem.names, ours, priors["macro_f1_present"])
    notify_if_unlearned(recipe.method, y_train, ours)


def _show_each_label(names: Names, ours: Comparison, prior: Comparison) -> None:
    columns = {
        "precision": ours.decisions("macro").precision,
        "recall": ours.decisions("macro").recall,
        "F1": ours.decisions("macro").f1,
        "prior F1": prior.decisions("macro").f1,
        "AP": ours.ranking("macro").average_precision,
        "prior AP": prior.ranking("macro").average_precision,
    }
    positives = np.sum(ours.y == 1, axis=0)
    values = np.where(positives, list(columns.values()), np.nan).T
    print_table(
        "Per label (AP: average precision)",
        ["label", "positives", *columns],
        (
            [label, str(count), *map(_number, row)]
            for label, count, row in zip(names.labels, positives, values, strict=True)
        ),
    )


def _show_choice(choice: Choice) -> None:
    tuning, ranked = choice.tuning, choice.ranked()
    print_table(
        f"Tuning on all rows chose the first of these; it tried {counted(len(ranked), 'point')}",
        [*tuning.grid, tuning.metric],
        ([*map(str, point.values()), _number(score)] for point, score in ranked[:_SHOWN_POINTS]),
    )


def _number(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.3f}"
