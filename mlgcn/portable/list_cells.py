"""Splits a cell that holds several items, however its list is written."""

import ast
import contextlib
import json
import re

from .spelling import BLANKS, normalise

_DELIMITERS = r"[,;|\t\r\n]"
# A list, tuple or set, as Python, NumPy, R, JSON or PostgreSQL writes it.
_COLLECTION = re.compile(r"\[([^\[\]]*)\]|c?\(([^()]*)\)|\{([^{}]*)\}|set\(\)|character\(0\)")
_QUOTED = r"""'([^']*)'|"([^"]*)\""""
_QUOTED_LIST = re.compile(rf"[\[({{](\s*({_QUOTED}),?)*\s*[\])}}]")
# Each item in brackets of its own, as in <oak><pine>.
_BRACKETED_ITEMS = re.compile(r"(<[^<>]+>\s*)+|(\[[^\[\]]+\]\s*){2,}|(\([^()]+\)\s*){2,}")
_BRACKETED_ITEM = re.compile(r"<([^<>]+)>|\[([^\[\]]+)\]|\(([^()]+)\)")
_RECORDS = re.compile(r"""\[?\s*\{\s*['"]""")
_ESCAPE = re.compile(r"""(\\[\\'"abfnrtvxuUN0-7\n])|\\""")
_NAME_KEYS = ("name", "label", "tag", "title", "display_name", "term")
# Label Studio keeps a row's tags under these keys, one inside the other.
_WRAPPER_KEYS = ("result", "value", "choices")
# A key such as "/m/07" or "18", whose value is the name.
_CODE = re.compile(r"/.*|.*\d.*")


def split_cell(cell: str, delimiter: str | None, stored: str | None = None) -> list[str]:
    """Returns the items in a cell. A missing cell has none.

    Args:
        cell: Its text.
        delimiter: What separates the items, if it is none of the usual marks.
        stored: What a reader joined them with, if the file stored lists. Any brackets and commas
            then belong to the items.
    """
    if cell in BLANKS:
        return []
    parts = cell.split(stored) if stored else _split(cell, delimiter)
    return [item for part in parts if (item := normalise(part))]


def parse_literal(cell: str) -> object:
    """Returns the list or dictionary that a cell spells in JSON or Python, or else None."""
    # Only records reach Python's parser, which would read ['cat' 'dog'] as one word.
    for parse in [json.loads, _from_python] if _RECORDS.match(cell) else [json.loads]:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell)  # type: ignore[operator]
    return None


def _from_python(cell: str) -> object:
    """Python would warn of a backslash that escapes nothing, so each of those is doubled."""
    return ast.literal_eval(_ESCAPE.sub(lambda found: found[1] or r"\\", cell))


def is_written_as_list(cell: str) -> bool:
    """Returns whether brackets and quotes, as in ['a', 'b'], leave no doubt of a list."""
    return bool(_QUOTED_LIST.fullmatch(cell) or _parsed_items(cell))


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
