"""Splits cells that hold several items, and decides whether a column holds lists at all."""

import ast
import collections
import contextlib
import json
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence

from mlgcn.data.spelling import BLANKS, fold, normalise
from mlgcn.data.table import Column, StringColumn

_DELIMITERS = r"[,;|\t\r\n]"
# A list, tuple or set, as Python, NumPy, R, JSON or PostgreSQL writes it.
_COLLECTION = re.compile(r"\[([^\[\]]*)\]|c?\(([^()]*)\)|\{([^{}]*)\}|set\(\)|character\(0\)")
_QUOTED = r"""'([^']*)'|"([^"]*)\""""
_QUOTED_LIST = re.compile(rf"[\[({{](\s*({_QUOTED}),?)*\s*[\])}}]")
# Each item in brackets of its own, as in <oak><pine>.
_BRACKETED_ITEMS = re.compile(r"(<[^<>]+>\s*)+|(\[[^\[\]]+\]\s*){2,}|(\([^()]+\)\s*){2,}")
_BRACKETED_ITEM = re.compile(r"<([^<>]+)>|\[([^\[\]]+)\]|\(([^()]+)\)")
_RECORDS = re.compile(r"""\[?\s*\{\s*['"]""")
_NAME_KEYS = ("name", "label", "tag", "title", "display_name", "term")
# Label Studio keeps a row's tags under these keys, one inside the other.
_WRAPPER_KEYS = ("result", "value", "choices")
# A key such as "/m/07" or "18", whose value is the name.
_CODE = re.compile(r"/.*|.*\d.*")
_MOST_MARKS_TRIED = 10
_MANY_JOINS = 3


def split_cells(column: Column, delimiter: str | None) -> Iterator[list[str]]:
    """Yields the items in each of the column's distinct cells. A missing cell has none."""
    stored = column.delimiter if isinstance(column, StringColumn) else None
    for cell in column.words.distinct:
        if cell in BLANKS:
            yield []
        else:
            # Where the file stored lists, any brackets and commas belong to the items.
            parts = cell.split(stored) if stored else _split(cell, delimiter)
            yield [item for part in parts if (item := normalise(part))]


def parse_literal(cell: str) -> object:
    """Returns the list or dictionary that a cell spells in JSON or Python, or else None."""
    # Only records reach Python's parser, which would read ['cat' 'dog'] as one word.
    for parse in [json.loads, ast.literal_eval] if _RECORDS.match(cell) else [json.loads]:
        with (
            contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return parse(cell)  # type: ignore[operator]
    return None


def is_written_as_list(cell: str) -> bool:
    """Returns whether brackets and quotes, as in ['a', 'b'], leave no doubt of a list."""
    return bool(_QUOTED_LIST.fullmatch(cell) or _parsed_items(cell))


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


def _split(cell: str, delimiter: str | None) -> list[str]:
    if (parsed := _parsed_items(cell)) is not None:
        return parsed
    # pandas writes a column of lists as ['cat', 'dog'], and a column of arrays as ['cat' 'dog'].
    if _QUOTED_LIST.fullmatch(cell):
        return list(map("".join, re.findall(_QUOTED, cell)))
    if re.fullmatch(r"\[[\d,\s]+\]", cell):
        return re.findall(r"\d+", cell)
    if _BRACKETED_ITEMS.fullmatch(cell):
        return list(map("".join, _BRACKETED_ITEM.findall(cell)))
    separator = _DELIMITERS
    if delimiter and len(set(delimiter)) > 1 and set(delimiter) <= set(",;|"):
        separator = f"[{delimiter}]"
    elif delimiter:
        separator = r"\s" if delimiter == " " else re.escape(delimiter)
    if collection := _COLLECTION.fullmatch(cell):
        item = rf"\s*+(?:(?:{_QUOTED})\s*?|(.*?))(?:{separator}|$)"
        return list(map("".join, re.findall(item, "".join(collection.groups("")), re.DOTALL)))
    return re.split(separator, cell)


def _parsed_items(cell: str) -> list[str] | None:
    """Returns the texts in a JSON list, or the names of records such as [{"name": "oak"}]."""
    if not (cell.startswith('["') or _RECORDS.match(cell)):
        return None
    if (parsed := parse_literal(cell)) is None:
        return None
    names = _names(parsed)
    texts = [str(name) for name in names if type(name) in (str, int) and _is_encodable(str(name))]
    return texts if len(texts) == len(names) else None


def _names(value: object) -> list[object]:
    """Returns the name of each item in a list or a record. What has none gives itself."""
    if isinstance(value, list):
        return [name for v in value for name in (_names(v) if isinstance(v, dict) else [v])]
    if not isinstance(value, dict):
        return [value]
    fields = {str(key).lower(): field for key, field in value.items() if field is not None}
    if inner := [fields[k] for k in _WRAPPER_KEYS if isinstance(fields.get(k), list | dict)]:
        return _names(inner[0])
    # A record with a false field may mean that the tag does not apply.
    if any(field is False for field in fields.values()):
        return [value]
    if named := [fields[key] for key in _NAME_KEYS if key in fields]:
        return named[:1]
    is_plain = len(fields) == 1 or all(map(_CODE.fullmatch, fields))
    return _names(list(fields.values())) if is_plain else [value]


def _is_encodable(text: str) -> bool:
    """Rejects a lone surrogate, which an escape can produce but UTF-8 cannot encode."""
    return not re.search("[\ud800-\udfff]", text)
