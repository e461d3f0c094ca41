"""Labels kept as one column each: which columns they are, and what their cells mean."""

import fnmatch
import itertools
import numbers
import re
from collections.abc import Iterable, Sequence

import numpy as np

from mlgcn.data.spelling import MISSING, TRUTH_VALUES, as_number, counted, fold, quote
from mlgcn.data.table import Column, Table
from mlgcn.errors import InputError, notify

LabelChoice = Sequence[str] | str | int

_NOT_A_LABEL = np.inf


def select_labels(
    table: Table, choice: LabelChoice | None, identifiers: Sequence[Column]
) -> list[Column]:
    """Returns the label columns: those of `choice`, or else those that the file declares.

    Args:
        table: The file.
        choice: Names and globs, in a list or between commas; or a count of the first columns,
            negative for the last ones.
        identifiers: Columns that a count or a glob passes over.
    """
    candidates = [column for column in table.columns if column not in identifiers]
    if choice is None:
        if not table.declared_labels:
            raise _ask_for_labels(table, candidates)
        declared = set(table.declared_labels)
        return [column for column in table.columns if column.name in declared]
    if isinstance(choice, numbers.Integral | int):
        return _by_count(table, candidates, int(choice))
    if isinstance(choice, str):
        if re.fullmatch(r"\s*[+-]?\d{1,9}\s*", choice):
            return _by_count(table, candidates, int(choice))
        choice = [choice] if table.find(choice) else choice.split(",")
    if not isinstance(choice, Iterable):
        raise table.error(f"labels= (--labels) takes names, a glob or a count, not {choice!r}")
    patterns = [pattern for item in choice if (pattern := str(item).strip())]
    if not patterns:
        raise _ask_for_labels(table, candidates)
    matches = (_by_pattern(table, candidates, pattern) for pattern in patterns)
    return list(dict.fromkeys(itertools.chain.from_iterable(matches)))


def read_labels(table: Table, columns: Sequence[Column]) -> np.ndarray:
    """Returns the labels [n, c] as 0, 1, or NaN where unknown."""
    y = np.stack([_label_values(column) for column in columns], axis=1)

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            first = int(np.argmax(wrong.any(axis=0)))
            raise table.cell_error(columns[first], wrong[:, first], problem)

    refuse(
        y == _NOT_A_LABEL,
        "is not a label value (0/1, -1/+1, true/false, yes/no, or blank for unknown); "
        "correct it, choose other labels= (--labels), or read names with tags= (--tags)",
    )
    if (y == 0).any():
        refuse(y == -1, "may mean no or unknown, as the labels also hold 0; write 0 or a blank")
    y[y == -1] = 0
    unknown = np.isnan(y)
    if (y == 1).any() and not (y == 0).any():
        refuse(unknown, "means unknown, but no label is ever 0; write 0 where it does not apply")
    if unknown.any():
        cells = counted(unknown.sum(), "missing label cell")
        notify(f"{table.path}: read {cells} as unknown")
    return y


def _label_values(column: Column) -> np.ndarray:
    return column.words.map(np.array(list(map(_label_value, column.words.distinct)), np.float32))


def _label_value(word: str) -> float:
    if (word := fold(word)) in MISSING:
        return np.nan
    value = TRUTH_VALUES.get(word, as_number(word))
    return value if value is not None and value in (-1, 0, 1) else _NOT_A_LABEL


def _by_count(table: Table, candidates: list[Column], count: int) -> list[Column]:
    if not 0 < abs(count) < len(candidates):
        raise table.error(
            f"labels= (--labels) is {count}, but its {counted(len(candidates), 'column')} must "
            "give at least one label and one feature"
        )
    return candidates[:count] if count > 0 else candidates[count:]


def _by_pattern(table: Table, candidates: list[Column], pattern: str) -> list[Column]:
    if column := table.find(pattern):
        return [column]
    return (
        [c for c in candidates if fnmatch.fnmatchcase(c.name, pattern)]
        or [c for c in candidates if fnmatch.fnmatchcase(fold(c.name), fold(pattern))]
        or [table.require(pattern, "labels")]
    )


def _ask_for_labels(table: Table, candidates: list[Column]) -> InputError:
    """Returns the request to say which columns are labels, with what the file suggests."""
    hints = [
        f"tags={quote(c.name)}" for c in candidates if fold(c.name) in ("tags", "labels", "tag")
    ]
    for sign, columns in ((1, candidates), (-1, candidates[::-1])):
        binary = list(itertools.takewhile(_is_binary, columns))
        if 0 < len(binary) < len(candidates):
            hints.append(f"labels={sign * len(binary)}")
    return table.error(
        "nothing marks the labels; give labels= (--labels) as column names, a glob or a count "
        "(6: the first six columns, -6: the last six), or tags= (--tags) for one column of tags"
        + (f"; perhaps {' or '.join(hints)}" if hints else "")
    )


def _is_binary(column: Column) -> bool:
    return all(_label_value(word) != _NOT_A_LABEL for word in column.words.distinct)
