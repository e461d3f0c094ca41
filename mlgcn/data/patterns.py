"""Regular expressions for numbers, matched against a whole column of strings at once."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.portable.spelling import NO_NUMBER

MISSING = f"(?i:{'|'.join(map(re.escape, NO_NUMBER))})"
EXPONENT = r"(?:[eE][+-]?\d+)?"
NUMBER = rf"[+-]?(?:(?:\d+\.?\d*|\.\d+){EXPONENT}|(?i:inf|infinity))"
SPACES = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
LEADING_GROUP = r"[+-]?[1-9]\d{0,2}"
_GROUPED_BY_SPACES = rf"{LEADING_GROUP}(?:{SPACES}\d{{3}})+(?:[.,]\d+)?"
GROUPED_BY_COMMAS = rf"{LEADING_GROUP}(?:,\d{{3}})+(?:\.\d+)?"
GROUPED_BY_POINTS = rf"{LEADING_GROUP}(?:\.\d{{3}})+(?:,\d+)?"


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Returns the mask [n] of the cells that match from start to end."""
    matched = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return matched.to_numpy(zero_copy_only=False)


def without_thousands_separators(cells: pa.Array, mark: str | None) -> pa.Array:
    """Returns the cells without the spaces, or the `mark`, that group their digits."""
    styles = {_GROUPED_BY_SPACES: SPACES}
    if mark:
        styles[GROUPED_BY_COMMAS if mark == "," else GROUPED_BY_POINTS] = f"[{mark}]"
    for pattern, separator in styles.items():
        if (grouped := matches(cells, pattern)).any():
            cells = pc.if_else(grouped, pc.replace_substring_regex(cells, separator, ""), cells)
    return cells
