"""Patterns tried on a whole column of text at once."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data.spelling import NO_NUMBER

MISSING = f"(?i:{'|'.join(map(re.escape, NO_NUMBER))})"
EXPONENT = r"(?:[eE][+-]?\d+)?"
NUMBER = rf"[+-]?(?:(?:\d+\.?\d*|\.\d+){EXPONENT}|(?i:inf|infinity))"
SPACES = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"


def matches(cells: pa.Array, pattern: str) -> np.ndarray:
    """Returns the mask [n] of the cells that match from start to end."""
    matched = pc.match_substring_regex(cells, f"^(?:{pattern})$")
    return np.from_dlpack(matched.cast(pa.uint8())).astype(bool)
