"""Splits cells that hold several items, and decides whether a column holds lists at all."""

import collections
import re
from collections.abc import Iterator, Mapping, Sequence

from mlgcn.data.table import Column, StringColumn
from mlgcn.portable.list_cells import split_cell
from mlgcn.portable.spelling import BLANKS, fold, normalise

_MOST_MARKS_TRIED = 10
_MANY_JOINS = 3


def split_cells(column: Column, delimiter: str | None) -> Iterator[list[str]]:
    """Yields the items in each of the column's distinct cells. A missing cell has none."""
    stored = column.delimiter if isinstance(column, StringColumn) else None
    for cell in column.words.distinct:
        yield split_cell(cell, delimiter, stored)


def are_lists(pieces: Sequence[Sequence[str]], rows: Sequence[int]) -> bool:
    """Tells whether values are lists, like "oak pine", rather than names, like "red oak".

    List items recur in different combinations, and appear alone or in different positions. The
    words of a name keep their positions, and the name recurs as a whole.

    Args:
        pieces: The pieces of each distinct value.
        rows: How many rows hold each value.
    """
    values = [list(map(fold, value)) for value in pieces if value]
    uses = collections.Counter(piece for value in values for piece in set(value))
    alone = {value[0] for value in values if len(value) == 1}
    first, last = ({value[end] for value in values} for end in (0, -1))
    may_lead = alone | {piece for value in values for piece in value[1:] if piece in first}
    may_end = alone | {piece for value in values for piece in value[:-1] if piece in last}

    def is_join(value: list[str]) -> bool:
        shared = [piece for piece in value if uses[piece] > 1]
        return (
            len(shared) > 1 and not may_lead.isdisjoint(shared) and not may_end.isdisjoint(shared)
        )

    long = [value for value in values if len(value) > 1]
    joins = sum(map(is_join, long))
    are_many = joins > 0 and 3 * joins >= len(long) and joins >= min(_MANY_JOINS, len(values) / 4)
    seen_once = sum(count == 1 for value, count in zip(pieces, rows, strict=True) if value)
    return are_many and (len(uses) < len(values) or 2 * seen_once > len(values))


def guess_delimiter(rows: Mapping[str, int]) -> str | None:
    """Returns the delimiter within these values, if any, given how many rows hold each value."""
    marks = collections.Counter(
        mark.strip() or " " for value in rows for mark in re.findall(r"[\W_]+", value)
    )
    inner_words = collections.Counter(f" {w} " for value in rows for w in value.split()[1:-1])
    flaws = {}
    for mark, _ in marks.most_common(_MOST_MARKS_TRIED) + inner_words.most_common(1):
        pieces = [list(filter(None, map(str.strip, value.split(mark)))) for value in rows]
        if are_lists(pieces, list(rows.values())):
            # Prefer a mark that is never doubled, as + is in "c++", then the one that gives the
            # fewest distinct items, and then the longest.
            is_doubled = any(mark * 2 in value for value in rows)
            flaws[mark] = is_doubled, len({p for value in pieces for p in value}), -len(mark)
    return min(flaws, key=flaws.__getitem__, default=None)


def unusual_delimiter(column: Column) -> str | None:
    """Returns the delimiter of a column of lists, if it is not one of the usual ones."""
    if any(len(items) > 1 for items in split_cells(column, None)):
        return None
    return guess_delimiter({normalise(c): 1 for c in column.words.distinct if c not in BLANKS})
