"""`mlgcn evaluate`."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from mlgcn.cli.curves import CURVES, write_curves
from mlgcn.cli.models import read_model
from mlgcn.cli.tables import show_each_label, show_scores
from mlgcn.data.options import LABEL_FLAGS, Options
from mlgcn.metrics import HEADLINE_METRICS, METRICS
from mlgcn.model.decisions import Decision
from mlgcn.runtime.console import print_table, working
from mlgcn.runtime.files import write_text
from mlgcn.runtime.outputs import Output, check_outputs
from mlgcn.workflows.evaluate import Evaluation, evaluate_on

_DETAILED = ["rows", "metrics", "prior", "per_label", "unseen_tags"]
_SCORES = Output(
    "file of scores", [".json"], lambda path: set(HEADLINE_METRICS) <= _keys(path) <= METRICS.keys()
)
_DETAILS = Output("file of details", [".json"], lambda path: _keys(path) == set(_DETAILED))


def run(options: argparse.Namespace) -> None:
    """Prints a model's scores on a labelled file, and on request writes them."""
    inputs = [
        options.file,
        options.model,
        *map(Path, filter(None, [options.labels_file, options.edges])),
    ]
    outputs = [(options.out, _SCORES), (options.details, _DETAILS), (options.curves, CURVES)]
    check_outputs(outputs, inputs, options.force)
    model, _ = read_model(options)

    typed = Options(
        **{n: getattr(options, n) for n in (*LABEL_FLAGS, "id", "encoding", "header", "edges")},
        sparse="auto",
    )
    with working(f"Scoring the rows of {options.file}"):
        evaluation = evaluate_on(model, options.file, typed)

    _show(evaluation, model.decision)
    if options.out:
        _write_json(options.out, evaluation.metrics)
    if options.details:
        _write_json(options.details, {name: getattr(evaluation, name) for name in _DETAILED})
    if options.curves:
        write_curves(options.curves, evaluation)
    for path in filter(None, [options.out, options.details, options.curves]):
        print(f"Wrote {path}")


def _show(evaluation: Evaluation, rule: Decision) -> None:
    show_scores(f"{evaluation.rows:,} rows", {"model": evaluation}, str(rule))
    show_each_label(evaluation)
    if unseen := evaluation.unseen_tags:
        rows = ([tag, f"{count:,}"] for tag, count in unseen.items())
        print_table("Tags that the model never saw, which no score counts", ["tag", "rows"], rows)


def _keys(path: Path) -> set[str]:
    return set(json.loads(path.read_bytes()).keys())


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(_without_nan(content), indent=2, ensure_ascii=False) + "\n")


def _without_nan(value: Any) -> Any:
    """JSON has null for it."""
    if isinstance(value, dict):
        return {name: _without_nan(each) for name, each in value.items()}
    return None if math.isnan(value) else value
