"""`mlgcn predict`."""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np

from mlgcn.cli.models import read_model
from mlgcn.cli.sheets import Value, sheet_output, write_sheet
from mlgcn.data import load_rows
from mlgcn.engine.predict import Explanation, explain, predict
from mlgcn.errors import counted, notify
from mlgcn.model.fitted import Names
from mlgcn.runtime.console import working
from mlgcn.runtime.outputs import check_outputs
from mlgcn.runtime.startup import configure

_SCORE = "score_"
_EXPLANATION_COLUMNS = ["training_row", "training_id", "weight", "training_tags"]


def _is_header_of_predictions(header: list[str]) -> bool:
    _, tags, *scores = header
    return tags == "tags" and bool(scores) and all(name.startswith(_SCORE) for name in scores)


_PREDICTIONS = sheet_output("table of predictions", _is_header_of_predictions)
_EXPLANATIONS = sheet_output(
    "table of explanations",
    lambda header: header[1:] in (_EXPLANATION_COLUMNS, [*_EXPLANATION_COLUMNS, "training_text"]),
)


def run(options: argparse.Namespace) -> None:
    """Writes each new row's tags and scores, and on request the training rows behind them."""
    configure(options.compile_cache)
    outputs = [(options.out, _PREDICTIONS), (options.explain, _EXPLANATIONS)]
    check_outputs(outputs, [options.file, options.model], options.force)
    model = read_model(options)
    if options.explain:
        model.require_rows()
    with working(f"Reading {options.file}"):
        rows = load_rows(
            options.file,
            model.names.schema,
            id=options.id,
            sparse="auto",
            encoding=options.encoding,
            header=options.header,
        )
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
        [key_name, "tags", *(_SCORE + label for label in model.names.labels)],
        (
            [key, tags, *row]
            for key, tags, row in zip(keys, _tag_cells(model.names, labels), scores, strict=True)
        ),
    )
    print(f"Wrote {options.out}: tags and scores for {counted(len(keys), 'row')}")
    if explanation:
        header = [key_name, *_EXPLANATION_COLUMNS]
        header += [] if explanation.texts is None else ["training_text"]
        explained = _explanation_rows(model.names, keys, explanation)
        write_sheet(options.explain, header, explained, private=True)
        if not (model.names.ids or model.names.texts):
            notify("the training rows are given by number; fit with --keep_rows for ids and text")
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
