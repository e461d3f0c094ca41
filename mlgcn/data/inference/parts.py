"""Reads a split column, which assigns each row to train, validation or test."""

import re
from collections.abc import Iterable

import numpy as np

from mlgcn.data.table import Column, Table
from mlgcn.errors import counted, notify, quote
from mlgcn.portable.spelling import fold

_PARTS = {
    **dict.fromkeys(("train", "training", "trn", "tr"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing", "tst", "te", "holdout", "heldout"), "test"),
}


def mark_test_rows(table: Table, column: Column) -> np.ndarray:
    """Returns the mask [n] of the test rows. Validation rows count as training rows."""
    parts = column.words.map(list(map(_part, column.words.distinct)))
    wrong = parts == ""
    table.check_cells(
        column, wrong, "is not train, val or test; give every row a part, or delete the row"
    )
    for part in ("train", "test"):
        if part not in parts:
            raise table.error(f"no row is {part} in {quote(column.name)}; a split needs both parts")
    if validating := int(np.sum(parts == "validation")):
        notify(
            f"{table.path}: read {counted(validating, 'validation row')} as training rows; tuning "
            "makes its own validation folds"
        )
    return parts == "test"


def names_a_split(words: Iterable[str]) -> bool:
    """Returns whether the words are all parts of a split, with a training and a test part."""
    return set(map(_part, words)) - {"validation"} == {"train", "test"}


def _part(word: str) -> str:
    return _PARTS.get(re.sub(r"[ _-]|(set|data)$", "", fold(word)), "")
