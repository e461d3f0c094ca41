"""`mlgcn fit`."""

import argparse
import functools
import shlex
from collections.abc import Iterator, Mapping, Sequence

from mlgcn.cli.inputs import dataset_paths, encoder_advice, read_dataset
from mlgcn.cli.recipes import read_recipes, read_seed, saved_name
from mlgcn.cli.tables import show_each_label, show_rules, show_scores, show_tuning
from mlgcn.data.catalogue import in_catalogue
from mlgcn.engine.problem import Problem
from mlgcn.errors import InputError, counted, listing
from mlgcn.methods.registry import BUILT_IN
from mlgcn.model.decisions import DEFAULT_THRESHOLD
from mlgcn.model.fitted import Model
from mlgcn.model.saving import MODEL_FILE, require_saveable, save_model
from mlgcn.runtime.console import one_line, working
from mlgcn.runtime.outputs import check_outputs
from mlgcn.runtime.startup import configure
from mlgcn.settings import split_variant
from mlgcn.workflows.fit import DEFAULT_METRIC, check_metric, fit_best
from mlgcn.workflows.hold_out import HeldOutScores

_MOST_LISTED = 12


def run(options: argparse.Namespace) -> None:
    """Shows held-out scores, then fits the best method on all rows and saves."""
    configure(options.compile_cache)
    recipes, seed = read_recipes(options, DEFAULT_THRESHOLD), read_seed(options)
    for recipe in recipes.values():
        require_saveable(recipe.method)
    metric = options.metric or DEFAULT_METRIC
    check_metric(metric, recipes)  # Before the data is read, which may take long.
    if options.metric and len(recipes) == 1:
        raise InputError("--metric chooses among methods; give several, as in --method=gcn_plus,br")
    check_outputs([(options.model, MODEL_FILE)], dataset_paths(options), options.force)

    data, show = read_dataset(options), functools.partial(_show_held_out, metric, options.all_tags)
    model, name, _ = fit_best(recipes, Problem.of_dataset(data, seed), metric, working, show)
    method_name = saved_name(recipes[name].method)
    save_model(model, method_name, options.model, options.force)
    if model.tuning:
        show_tuning(model.tuning)

    n, c = data.y.shape
    has_only_pictures = len(data.schema.image_columns) == len(data.schema.features) == 1
    rows = "PHOTOS/" if has_only_pictures else "NEW.csv"
    rows = options.file if model.nodes and not in_catalogue(options.file) else rows
    command = ["mlgcn", "predict", rows, f"--model={options.model}", "--out=tagged.csv"]
    if method_name not in BUILT_IN:
        command.append(f"--method={split_variant(name if len(recipes) > 1 else options.method)[0]}")
    lines = [
        f"Features: {model.preprocessor}",
        *([f"Plan: {plan}"] if (plan := model.method.describe(model.state)) else []),
        *encoder_advice(data),
        *_beside_text(data.schema.columns_beside_text),
        f"Saved {options.model}: {name} on {counted(n, 'row')} and {counted(c, 'tag')}, with "
        f"{_rule(model)}",
        *_contents(model),
        f"Next: {shlex.join(command)}",
    ]
    print("", *map(one_line, lines), sep="\n")


def _show_held_out(
    metric: str, all_tags: bool, best: str, scores: Mapping[str, HeldOutScores]
) -> None:
    evaluations = {name: each.evaluation for name, each in scores.items()}
    rows = counted(evaluations[best].rows, "held-out row")
    if scores[best].out_of_fold:
        rows += " (each fold in turn)"
    show_scores(rows, evaluations, scores[best].rule, also=[metric])
    if len(scores) > 1:
        caution = "Its score is a little optimistic, because it was chosen by that score."
        print(one_line(f"{best} has the best {metric}. {caution}"))
    show_rules(scores[best].rules)
    show_each_label(evaluations[best], all_tags)


def _beside_text(columns: Sequence[str]) -> Iterator[str]:
    if columns:
        flag = shlex.quote(f"--ignore={','.join(columns[:_MOST_LISTED])}")
        yield (
            f"It also uses {listing(columns, _MOST_LISTED)}, which new rows must have "
            f"too; to leave columns out, give {flag}"
        )


def _rule(model: Model) -> str:
    cuts = {cut for cut in model.thresholds.tolist() if abs(cut) < float("inf")}
    if not cuts and model.decision.precision and not model.decision.at_least_one:
        return f"the rule {model.decision}, which no tag reaches; ask for a lower precision"
    is_one_cut = model.decision.is_fitted and len(cuts) == 1
    return f"the rule {model.decision}" + (f" (scores above {min(cuts):.3g})" if is_one_cut else "")


def _contents(model: Model) -> Iterator[str]:
    """Yields sentences on what the saved file reveals of the training data."""
    schema, names = model.names.schema, model.names
    yield f"It holds {', '.join(schema.revealed)}, and what was learned."
    if model.nodes:
        yield "It also holds the edges and the nodes' features, tags and ids: only you can read it."
        return
    if not model.holds_rows:
        yield "It holds no training row."
        return
    kept = {"features": True, "tags": True, "id": names.ids, "first 300 characters": names.texts}
    *parts, last = (part for part, is_kept in kept.items() if is_kept)
    verb = "also holds" if model.method.traits.explains else "may also hold"
    yield f"It {verb} each training row's {', '.join(parts)} and {last}, so only you can read it."
    if schema.text_columns and not names.texts:
        yield "The texts are not in it, but much of them can be rebuilt from those features."
