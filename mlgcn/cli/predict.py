"""`mlgcn predict`. It reads, scores and writes a part of the rows at a time."""

import argparse
import collections
import contextlib
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from mlgcn.cli.models import read_model
from mlgcn.cli.sheets import Value, Write, open_sheet, sheet_output
from mlgcn.data import Rows, load_rows
from mlgcn.data.edge_sources import with_encoding
from mlgcn.data.parts import load_rows_in_parts
from mlgcn.errors import InputError, counted, notify
from mlgcn.model.fitted import Model, Names, UnusualCells
from mlgcn.portable.reasons import DEFAULT_TOP
from mlgcn.runtime.console import working
from mlgcn.runtime.outputs import check_outputs
from mlgcn.runtime.progress import silenced
from mlgcn.settings import Rule
from mlgcn.workflows.predict import explain_tags, predict, require_row_by_row

_SCORE = "score_"
_READING_FLAGS = ("id", "encoding", "header")
_WORD_COLUMNS = ["tag", "term", "weight"]
_EXPLANATION_COLUMNS = ["training_row", "training_id", "weight", "training_tags"]


def _is_header_of_predictions(header: list[str]) -> bool:
    """Without scores, a table of predictions looks just like one of true tags."""
    _, tags, *scores = header
    return tags == "tags" and bool(scores) and all(name.startswith(_SCORE) for name in scores)


_PREDICTIONS = sheet_output("table of predictions", _is_header_of_predictions)
_WORDS = sheet_output("table of words", lambda header: header[1:] == _WORD_COLUMNS)
_EXPLANATIONS = sheet_output(
    "table of explanations",
    lambda header: header[1:] in (_EXPLANATION_COLUMNS, [*_EXPLANATION_COLUMNS, "training_text"]),
)


def run(options: argparse.Namespace) -> None:
    """Writes each new row's tags and scores, and on request the reasons for them."""
    if options.top is not None and not options.words:
        raise InputError("--top says how many words to give, so it needs --words")
    Rule(int, at_least=1, optional=True).check("--top", options.top)
    outputs = (options.out, _PREDICTIONS), (options.words, _WORDS), (options.explain, _EXPLANATIONS)
    check_outputs(
        outputs, [options.file, options.model, *filter(None, [options.edges])], options.force
    )
    model, _ = read_model(options)
    if options.explain:
        model.require_rows()
    if options.words:
        require_row_by_row(model, "give --words")
        if model.names.schema.image_columns:
            notify("--words leaves the pictures out; --explain gives similar training rows")

    count, untagged, unusual = 0, 0, UnusualCells(0, collections.Counter())
    with working(f"Tagging {options.file}"), contextlib.ExitStack() as files:
        tables = None
        for rows in _read(options, model):
            tables = tables or _Tables(options, model, rows, files)
            with silenced():  # One part's progress would hide the file's.
                labels = tables.add(rows)
            count, untagged = count + len(labels), untagged + int(np.sum(~labels.any(axis=1)))
            unusual = unusual.plus(model.count_unusual_cells(rows.x))

    unusual.notify(model.names.schema)
    if untagged:
        notify(f"{untagged:,} of {count:,} rows got no tag; --at_least_one gives each its best one")
    print(f"Wrote {options.out}: tags{' and scores' * options.scores} for {counted(count, 'row')}")
    if options.words:
        print(f"Wrote {options.words}: the words and columns that count most for each tag")
    if options.explain:
        if not (model.names.ids or model.names.texts):
            notify("the training rows are given by number; fit with --keep_rows for ids and text")
        print(f"Wrote {options.explain}: the training rows behind each prediction")


def _read(options: argparse.Namespace, model: Model) -> Iterable[Rows]:
    """Returns the rows in parts. The nodes of a graph affect each other, and so are one part."""
    flags = {name: getattr(options, name) for name in _READING_FLAGS}
    if model.nodes:
        return [load_rows(options.file, model.names.schema, sparse="auto", **flags)]
    return load_rows_in_parts(options.file, model.names.schema, **flags)


class _Tables:
    """The command's outputs, which appear when `files` closes without an error."""

    def __init__(
        self, options: argparse.Namespace, model: Model, first: Rows, files: contextlib.ExitStack
    ) -> None:
        self._options, self._model, self._has_ids = options, model, first.ids is not None
        names, key = model.names, (first.id_column or "id") if self._has_ids else "row"

        def table(path: Any, columns: Sequence[str], private: bool = False) -> Write:
            header = [f"row_{key}" if key in columns else key, *columns]
            return path and files.enter_context(
                open_sheet(path, header, private, _delimiter(names))
            )

        scores = [_SCORE + label for label in names.labels] if options.scores else []
        texts = [] if names.texts is None else ["training_text"]
        self._write_tags = table(options.out, ["tags", *scores])
        self._write_words = table(options.words, _WORD_COLUMNS)
        self._write_rows = table(options.explain, [*_EXPLANATION_COLUMNS, *texts], private=True)

    def add(self, rows: Rows) -> np.ndarray:
        """Writes all that was asked for about these rows, and returns their labels [m, c]."""
        options, model = self._options, self._model
        keys: Any = rows.ids if self._has_ids else rows.row_numbers.tolist()
        scores, labels = predict(
            model, rows.x, rows.ids, with_encoding(options.edges, options.encoding)
        )
        tags = (list(itertools.compress(model.names.labels, row)) for row in labels.tolist())
        shown = scores if options.scores else scores[:, :0]
        self._write_tags([key, own, *row] for key, own, row in zip(keys, tags, shown, strict=True))
        if options.words:
            reasons = explain_tags(model, rows.x, labels, options.top or DEFAULT_TOP)
            self._write_words(
                [key, tag, term, np.float32(weight)]
                for key, by_tag in zip(keys, reasons, strict=True)
                for tag, terms in by_tag.items()
                for term, weight in terms
            )
        if options.explain:
            self._write_rows(_training_rows(model, keys, rows))
        return labels


def _delimiter(names: Names) -> str:
    """Returns a delimiter that no tag's name holds."""
    return next((mark for mark in ";|," if not any(mark in name for name in names.labels)), "\n")


def _training_rows(model: Model, keys: Iterable[Value], rows: Rows) -> Iterator[list[Value]]:
    """Yields each training row behind these rows. An unlabelled one has the tags `?`."""
    from mlgcn.engine.predict import explain  # Imports JAX.

    names, delimiter = model.names, _delimiter(model.names)
    for key, *neighbours in zip(
        keys, *explain(model, model.preprocessor.apply(rows.x)), strict=True
    ):
        for row, weight, labels in zip(*neighbours, strict=True):
            if weight > 0:
                number = row if names.row_numbers is None else names.row_numbers[row]
                tags = delimiter.join(itertools.compress(names.labels, labels == 1))
                cells = [int(number), names.ids[row] if names.ids else "", weight]
                text = [names.texts[row]] if names.texts else []
                yield [key, *cells, "?" if np.isnan(labels).all() else tags, *text]
