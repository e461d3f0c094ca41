"""`mlgcn predict`."""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np

from mlgcn.cli.inputs import check_holds_no_data, check_output
from mlgcn.cli.models import read_model
from mlgcn.cli.sheets import SUFFIXES, Value, write_sheet
from mlgcn.data import load_rows
from mlgcn.engine.predict import Explanation, explain, predict
from mlgcn.errors import notify
from mlgcn.model.fitted import Names
from mlgcn.runtime.console import working
from mlgcn.runtime.startup import configure


def run(options: argparse.Namespace) -> None:
    """Writes each new row's tags and scores, and on request the training rows behind them."""
    configure(options.compile_cache)
    inputs = [options.file, options.model]
    check_output(options.out, inputs, SUFFIXES)
    if options.explain:
        check_output(options.explain, [*inputs, options.out], SUFFIXES)
    model = read_model(options)
    for output in filter(None, [options.out, options.explain]):
        check_holds_no_data(output, model.names.schema)
    with working(f"Reading {options.file}"):
        rows = load_rows(options.file, model.names.schema, id=options.id, sparse="auto")
    model.notify_of_rows(rows.x)

    with working(f"Predicting {rows.x.shape[0]:,} rows"):
        x = model.preprocessor.apply(rows.x)
        explanation = explain(model, x) if options.explain else None
        scores, labels = predict(model, x)
    if untagged := np.sum(~labels.any(axis=1)):
        notify(
            f"{untagged:,} of {len(labels):,} rows got no tag; "
            "--at_least_one gives each its best one"
        )

    keys = rows.row_numbers.tolist() if rows.ids is None else rows.ids
    key_name = "row" if rows.ids is None else rows.id_column or "id"
    write_sheet(
        options.out,
        [key_name, "tags", *(f"score_{label}" for label in model.names.labels)],
        (
            [key, tags, *row]
            for key, tags, row in zip(keys, _tag_cells(model.names, labels), scores, strict=True)
        ),
    )
    print(f"Wrote {options.out}: tags and scores for {len(keys):,} row(s)")
    if explanation:
        header = [key_name, "training_row", "training_id", "weight", "training_tags"]
        header += [] if explanation.texts is None else ["training_text"]
        write_sheet(options.explain, header, _explanation_rows(model.names, keys, explanation))
        print(f"Wrote {options.explain}: the training rows behind each prediction")


def _tag_cells(names: Names, labels: np.ndarray) -> Iterator[str]:
    """Joins each row's tags with a delimiter that no name holds. An unlabelled row gets `?`."""
    unused = [mark for mark in ";|,\n" if not any(mark in name for name in names.labels)]
    delimiter = unused[0] if unused else "\n"
    for row in labels:
        tags = [names.labels[j] for j in np.flatnonzero(row == 1).tolist()]
        yield "?" if np.isnan(row).all() else delimiter.join(tags)


def _explanation_rows(
    names: Names, keys: Sequence[Value], explanation: Explanation
) -> Iterator[list[Value]]:
    for key, *neighbours in zip(keys, *explanation, strict=True):
        rows, weights, labels = neighbours
        for row, weight, tags in zip(rows, weights, _tag_cells(names, labels), strict=True):
            if weight > 0:
                number = row if names.row_numbers is None else names.row_numbers[row]
                text = [names.texts[row]] if names.texts else []
                yield [key, int(number), names.ids[row] if names.ids else "", weight, tags, *text]
