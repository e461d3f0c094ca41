"""Selects and reads labels that have one column each."""

import itertools
import numbers
import re
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from mlgcn.data import limits
from mlgcn.data.inference.selection import select
from mlgcn.data.options import LabelChoice, UnknownValues, items, spelled
from mlgcn.data.table import Column, NumberColumn, StringColumn, Table, abridged, expanded
from mlgcn.errors import InputError, counted, notify, quote
from mlgcn.portable.list_cells import parse_literal
from mlgcn.portable.spelling import BLANKS, MISSING, TRUTH_VALUES, as_number, fold, normalise

_NOT_A_LABEL = np.inf


class Unknowns:
    """The values that the user says mean unknown. Case is ignored, and -1.0 equals -1."""

    def __init__(self, values: UnknownValues | None = None) -> None:
        self._words = set(map(fold, items(values)))
        self._numbers = set(map(as_number, self._words)) - {None}

    def __contains__(self, cell: str) -> bool:
        return bool(self._words) and (fold(cell) in self._words or as_number(cell) in self._numbers)


def select_labels(
    table: Table,
    choice: LabelChoice | None,
    excluded: Collection[str] = (),
    has_features: bool = True,
) -> list[Column]:
    """Returns the label columns: those of `choice`, or else those that the file declares.

    Args:
        table: The file.
        choice: Names and globs, in a list or between commas; or a count of the first columns,
            negative for the last ones.
        excluded: Columns that are labels only if `choice` names them exactly.
        has_features: Whether a count must leave a column for the features.
    """
    candidates = [column for column in table.columns if column.name not in excluded]
    if choice is None:
        if table.label_fault:
            raise InputError(f"{table.label_fault}; correct it, or give {spelled('labels')}")
        declared = set(table.declared_labels)
        columns = [column for column in candidates if column.name in declared]
    elif isinstance(choice, numbers.Integral | int) or (
        isinstance(choice, str) and re.fullmatch(r"\s*[+-]?\d{1,9}\s*", choice)
    ):
        columns = _by_count(table, candidates, int(choice), has_features)
    elif isinstance(choice, Iterable):
        names = select([table], choice, "labels", [column.name for column in candidates])
        columns = [table.require(name, "labels") for name in names]
    else:
        raise table.error(f"{spelled('labels')} takes names, a glob or a count, not {choice!r}")
    if not columns:
        raise _ask_for_labels(table, candidates, has_features)
    return columns


def spread_labels(column: Column) -> list[Column] | None:
    """Returns a column for each label, if every cell is like [1, 0, 0] or {"oak": 1, "elm": 0}."""
    if not isinstance(column, StringColumn):
        return None
    marks: list[dict[str, float]] = []
    for cell in column.words.distinct:
        if cell in BLANKS:
            marks.append({})
        elif (found := _marks(column, cell)) is None:
            return None
        else:
            marks.append(found)
    names = list(dict.fromkeys(name for cell in marks for name in cell))
    # Lists of several lengths, or of one number, may be the tags called 0 and 1.
    is_list = names[:1] == [f"{column.name}_0"]
    if not names or (is_list and (len(names) == 1 or len({*map(len, marks)} - {0}) > 1)):
        return None
    limits.check_shape(quote(column.name), len(column.cells), len(names))
    # Where no label is ever marked as absent, a record lists just those that its row has.
    absent = np.nan if any(value <= 0 for cell in marks for value in cell.values()) else 0
    return [
        NumberColumn(normalise(name), column.words.map([cell.get(name, absent) for cell in marks]))
        for name in names
    ]


def _marks(column: StringColumn, cell: str) -> dict[str, float] | None:
    if isinstance(record := parse_literal(cell) if cell[0] == "{" else None, dict):
        given = {str(name): value for name, value in record.items() if value is not None}
        return given if all(isinstance(value, int | float) for value in given.values()) else None
    words = re.split(r"[\s,;\x1f]+", cell.strip("[]() "))
    # A bare "0,1" is more likely two tags.
    is_list = column.delimiter or cell[0] in "[(" or len(words) > 2
    values = {f"{column.name}_{j}": _label_value(word) for j, word in enumerate(words)}
    return values if is_list and _NOT_A_LABEL not in values.values() else None


def read_labels(table: Table, columns: Sequence[Column], unknowns: Unknowns) -> np.ndarray:
    """Returns the labels [n, c] as 0, 1, or NaN where unknown."""
    limits.check_shape(table.path, len(table.row_numbers), len(columns))
    y = np.stack([_label_values(expanded(column), unknowns) for column in columns], axis=1)

    def refuse(wrong: np.ndarray, problem: str) -> None:
        first = int(np.argmax(wrong.any(axis=0)))
        table.check_cells(columns[first], wrong[:, first], problem)

    refuse(
        y == _NOT_A_LABEL,
        "is not a label value (0/1, -1/+1, true/false, yes/no, or blank for unknown); correct it, "
        f"choose other {spelled('labels')}, read names with {spelled('tags')}, or if it means "
        f"unknown, say so with {spelled('unknown')}",
    )
    if (y == 0).any():
        refuse(
            y == -1,
            "may mean no or unknown, as the labels also hold 0; name the one of them that means "
            f"unknown with {spelled('unknown')}, or write 0 for every no",
        )
    y[y == -1] = 0
    unknown = np.isnan(y)
    if (y == 1).any() and not (y == 0).any():
        refuse(unknown, "means unknown, but no label is ever 0; write 0 where it does not apply")
    if unknown.any():
        cells = counted(unknown.sum(), "missing label cell")
        notify(f"{table.path}: read {cells} as unknown")
    return y


def _label_values(column: Column, unknowns: Unknowns) -> np.ndarray:
    values = [np.nan if word in unknowns else _label_value(word) for word in column.words.distinct]
    return column.words.map(np.array(values, np.float32))


def _label_value(word: str) -> float:
    if (word := fold(word)) in MISSING:
        return np.nan
    value = TRUTH_VALUES.get(word, as_number(word))
    return value if value is not None and value in (-1, 0, 1) else _NOT_A_LABEL


def _by_count(
    table: Table, candidates: list[Column], count: int, has_features: bool
) -> list[Column]:
    if not 0 < abs(count) <= len(candidates) - int(has_features):
        raise table.error(
            f"{spelled('labels')} is {count}, but its {counted(len(candidates), 'column')} must "
            "give at least one label and one feature"
        )
    return candidates[:count] if count > 0 else candidates[count:]


def _ask_for_labels(table: Table, candidates: list[Column], has_features: bool) -> InputError:
    """Returns the error that asks for the label columns, with suggestions from the file."""
    hints = [
        f"tags={quote(c.name)}" for c in candidates if fold(c.name) in ("tags", "labels", "tag")
    ]
    for sign, columns in ((1, candidates), (-1, candidates[::-1])):
        binary = list(itertools.takewhile(_is_binary, columns))
        if 0 < len(binary) <= len(candidates) - int(has_features):
            hints.append(f"labels={sign * len(binary)}")
    return table.error(
        f"nothing marks the labels; give {spelled('labels')} as column names, a glob or a count "
        f"(6: the first six columns, -6: the last six), {spelled('tags')} for one column of tags, "
        f"or {spelled('labels_file')}" + (f"; perhaps {' or '.join(hints)}" if hints else "")
    )


def _is_binary(column: Column) -> bool:
    return all(_label_value(word) != _NOT_A_LABEL for word in abridged(column).words.distinct)
