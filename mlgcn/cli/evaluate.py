"""`mlgcn evaluate`."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from mlgcn.cli import curves
from mlgcn.cli.inputs import check_holds_no_data, check_output
from mlgcn.cli.models import read_model
from mlgcn.cli.tables import show_each_label, show_scores
from mlgcn.data.options import LABEL_FLAGS, Options
from mlgcn.runtime.console import print_table, working
from mlgcn.runtime.files import write_text
from mlgcn.runtime.startup import configure
from mlgcn.workflows.evaluate import Evaluation, evaluate_on


def run(options: argparse.Namespace) -> None:
    """Prints a model's scores on a labelled file, and on request writes them."""
    configure(options.compile_cache)
    taken = [options.file, options.model, *map(Path, filter(None, [options.labels_file]))]
    model = read_model(options)
    outputs = (
        (options.out, [".json"]),
        (options.details, [".json"]),
        (options.curves, curves.SUFFIXES),
    )
    for path, suffixes in outputs:
        if path:
            check_output(path, taken, suffixes)
            check_holds_no_data(path, model.names.schema)
            taken.append(path)

    typed = Options(**{n: getattr(options, n) for n in (*LABEL_FLAGS, "id")}, sparse="auto")
    with working(f"Scoring the rows of {options.file}"):
        evaluation = evaluate_on(model, options.file, typed)

    _show(evaluation)
    if options.out:
        _write_json(options.out, evaluation.metrics)
    if options.details:
        names = ("rows", "metrics", "prior", "per_label", "unseen_tags")
        _write_json(options.details, {name: getattr(evaluation, name) for name in names})
    if options.curves:
        curves.write_curves(options.curves, evaluation)
    for path in filter(None, [options.out, options.details, options.curves]):
        print(f"Wrote {path}")


def _show(evaluation: Evaluation) -> None:
    also = ["micro_precision", "micro_recall"]
    show_scores(f"{evaluation.rows:,} rows", {"model": evaluation}, also)
    show_each_label(evaluation)
    if unseen := evaluation.unseen_tags:
        rows = ([tag, f"{count:,}"] for tag, count in unseen.items())
        print_table("Tags that the model never saw, which no score counts", ["tag", "rows"], rows)


def _write_json(path: Path, content: dict[str, Any]) -> None:
    write_text(path, json.dumps(_without_nan(content), indent=2, ensure_ascii=False) + "\n")


def _without_nan(value: Any) -> Any:
    """JSON has null for it."""
    if isinstance(value, dict):
        return {name: _without_nan(each) for name, each in value.items()}
    return None if math.isnan(value) else value
