"""`mlgcn fit`."""

import argparse
from pathlib import Path

import jax
import numpy as np

from mlgcn.cli.inputs import check_output, read_dataset
from mlgcn.data import Dataset
from mlgcn.errors import InputError, notify
from mlgcn.methods import method_class, method_name
from mlgcn.methods.base import Method
from mlgcn.methods.prior import Prior
from mlgcn.metrics import LOWER_IS_BETTER, as_ranks, decision_quality, evaluate, ranking_quality
from mlgcn.pipeline.decisions import Decision
from mlgcn.pipeline.model import Names, deal_labelled_rows, fit_model, notify_missing
from mlgcn.pipeline.preprocessing import check_size, usable_rows
from mlgcn.pipeline.saving import holds_other_arrays, save_model
from mlgcn.runtime.console import print_table, working
from mlgcn.settings import Rule, parse_literal, split_variant

# A fifth is held out, or about this many rows, beyond which scoring only takes longer.
_HELD_OUT_PARTS, _ENOUGH_HELD_OUT = 5, 20_000
_SHOWN_METRICS = (
    "hamming_loss",
    "one_error",
    "average_precision",
    "mean_average_precision",
    "subset_accuracy",
    "micro_f1",
    "macro_f1",
)


def run(options: argparse.Namespace) -> None:
    """Shows held-out scores, then fits on all rows and saves."""
    name, typed = split_variant(options.method)
    method = method_class(name.lower()).from_text(typed)
    threshold = parse_literal(options.threshold) if options.threshold else None
    decision = Decision(threshold, options.top_k, options.at_least_one)
    seed = Rule(int, at_least=0, below=2**32).parse("seed", options.seed)
    check_output(options.model, [Path(options.file).expanduser()], [".npz"])
    if holds_other_arrays(options.model):
        raise InputError(f"{options.model} holds data and not a model; choose another name")

    data = read_dataset(options)
    (n, d), c = data.x.shape, data.y.shape[1]
    check_size(method, int(usable_rows(method, data.y).sum()), d, c)
    decision.check(c, method.score_range)
    notify_missing(data.x)
    if repeated := n - len({hash(row.tobytes()) for row in data.x}):
        notify(
            f"{repeated:,} of {n:,} rows repeat another's features; if they are mere copies, "
            "remove them, or the scores will be too sure"
        )
    names = Names(data.schema, data.label_names, data.row_numbers, data.ids)

    _show_held_out_scores(method, data, names, decision, seed)
    with working(f"Fitting {name} on all {n:,} rows"):
        save_model(fit_model(method, data.x, data.y, names, decision, seed), options.model)
    print(f"\nSaved {options.model}: {name} on {n:,} rows, {d:,} features and {c:,} labels")


def _show_held_out_scores(
    method: Method, data: Dataset, names: Names, decision: Decision, seed: int
) -> None:
    labelled = int(np.sum(~np.isnan(data.y).all(axis=1)))
    held = deal_labelled_rows(data.y, max(_HELD_OUT_PARTS, labelled // _ENOUGH_HELD_OUT), seed) == 0
    x, y, name = data.x[~held], data.y[~held], method_name(method)
    try:
        method.check(int(usable_rows(method, y).sum()), x.shape[1], y.shape[1])
    except InputError as error:
        notify(f"there are too few rows to hold some out for scoring: {error}")
        return
    with working(f"Fitting {name} on {len(x):,} rows, to score it on the other {held.sum():,}"):
        ours, prior = (
            fit_model(kind, x, y, names, decision, seed).predict(data.x[held])
            for kind in (method, Prior())
        )

    truth = data.y[held]
    overall = [evaluate(truth, *prediction) for prediction in (ours, prior)]
    print_table(
        f"Scores on {len(truth):,} held-out rows, beside prior, "
        "which knows only how often each label occurs",
        ["metric", name, "prior", "better"],
        (
            [
                metric,
                *(_number(scores[metric]) for scores in overall),
                "lower" if metric in LOWER_IS_BETTER else "higher",
            ]
            for metric in _SHOWN_METRICS
        ),
    )
    precision, recall, f1, average_precision = _per_label(truth, *ours)
    *_, prior_f1, prior_average_precision = _per_label(truth, *prior)
    columns = np.column_stack(
        [precision, recall, f1, prior_f1, average_precision, prior_average_precision]
    )
    positives = np.sum(truth == 1, axis=0)
    print_table(
        "Per label (AP: average precision)",
        ["label", "positives", "precision", "recall", "F1", "prior F1", "AP", "prior AP"],
        (
            [label, str(count), *map(_number, np.where(count, values, np.nan))]
            for label, count, values in zip(data.label_names, positives, columns, strict=True)
        ),
    )


def _per_label(y: np.ndarray, scores: np.ndarray, predicted: np.ndarray) -> tuple[jax.Array, ...]:
    decisions = jax.jit(jax.vmap(decision_quality))(y.T, predicted.T)
    rankings = jax.jit(jax.vmap(ranking_quality))(y.T, as_ranks(scores).T)
    return decisions.precision, decisions.recall, decisions.f1, rankings.average_precision


def _number(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.3f}"
