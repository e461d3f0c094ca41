"""Labels kept as one column of delimited names."""

import collections
import re

import numpy as np

from mlgcn.data import limits
from mlgcn.data.spelling import counted, fold, listing, quote, tidy
from mlgcn.data.table import Column, Table, TextColumn
from mlgcn.errors import notify

_UNLABELLED = "?"
_INDICATORS = {"0", "1", "0.0", "1.0", "false", "true"}
# A list, tuple or set, as Python, NumPy, JSON or PostgreSQL writes it.
_COLLECTION = re.compile(r"\[([^\[\]]*)\]|\(([^()]*)\)|\{([^{}]*)\}|set\(\)")
_QUOTED = r"""'([^']*)'|"([^"]*)\""""
_QUOTED_LIST = re.compile(rf"[\[({{](\s*({_QUOTED}),?)*\s*[\])}}]")
# What is left of a list that is cut short or nested, or of a dictionary.
_FRAGMENT = re.compile(r"""^(\[[^\]]*|\([^)]*|\{[^}]*)$|^['"].*['"]:""")


def read_tags(table: Table, column: Column, delimiter: str | None) -> tuple[np.ndarray, list[str]]:
    """Returns the labels [n, c] and their names, in alphabetical order.

    A blank cell has no tags, and a cell of "?" is an unlabelled row.

    Args:
        table: The file.
        column: Its column of tags.
        delimiter: What separates tags. By default a comma, a semicolon or a bar does.
    """
    cells = column.words
    tag_lists = _tag_lists(column, delimiter)
    _check_tags(table, column, tag_lists)
    names = _commonest_spellings(table, tag_lists, cells.map(np.arange(len(tag_lists))))
    if not 0 < len(names) <= limits.MAX_TAGS:
        raise table.error(
            f"column {quote(column.name)} holds {len(names):,} different tags, where 1 to "
            f"{limits.MAX_TAGS:,} are needed; check tags= (--tags)"
        )
    limits.check_shape(table.path, len(table.row_numbers), len(names))

    position = {fold(name): j for j, name in enumerate(names)}
    y_of_cell = np.zeros((len(tag_lists), len(names)), np.float32)
    for row, cell, tags in zip(y_of_cell, cells.distinct, tag_lists, strict=True):
        row[[position[fold(tag)] for tag in tags]] = 1
        if cell == _UNLABELLED:
            row[:] = np.nan
    y = cells.map(y_of_cell)
    if untagged := int((y.sum(axis=1) == 0).sum()):
        notify(
            f"{table.path}: read {counted(untagged, 'row')} with a blank {quote(column.name)} as "
            f"having no tags; write {_UNLABELLED} for a row that is not labelled yet"
        )
    return y, names


def _tag_lists(column: Column, delimiter: str | None) -> list[list[str]]:
    """Returns the tags in each of the column's distinct cells."""
    cells = ["" if cell == _UNLABELLED else cell for cell in column.words.distinct]
    if isinstance(column, TextColumn) and column.delimiter:
        # The file stored lists, so any brackets belong to the tags.
        return [list(filter(None, map(tidy, cell.split(column.delimiter)))) for cell in cells]
    tag_lists = [_split(cell, delimiter) for cell in cells]
    # "[draft]" is a list of one, unless a cell such as "[draft];news" shows that it is a tag.
    seen = {tag for tags in tag_lists for tag in tags}
    return [[cell] if cell in seen else tags for cell, tags in zip(cells, tag_lists, strict=True)]


def _split(cell: str, delimiter: str | None) -> list[str]:
    # pandas writes a column of lists as ['cat', 'dog'], and a column of arrays as ['cat' 'dog'].
    if _QUOTED_LIST.fullmatch(cell):
        parts = [single or double for single, double in re.findall(_QUOTED, cell)]
    elif re.fullmatch(r"\[[\d,\s]+\]", cell):
        parts = re.findall(r"\d+", cell)
    elif collection := _COLLECTION.fullmatch(cell):
        separator = re.escape(delimiter) if delimiter else r"[,;|\n]"
        item = rf"\s*(?:{_QUOTED}|(.*?))\s*(?:{separator}|$)"
        parts = list(map("".join, re.findall(item, "".join(collection.groups("")), re.DOTALL)))
    else:
        parts = cell.split(delimiter) if delimiter else re.split(r"[,;|\n]", cell)
    return [tag for part in parts if (tag := tidy(part))]


def _check_tags(table: Table, column: Column, tag_lists: list[list[str]]) -> None:
    only_indicators = all(fold(tag) in _INDICATORS for tags in tag_lists for tag in tags)
    problems = {
        "marks each label with 0 or 1 instead of naming tags; give each label a column, or in "
        f"Parquet use labels={quote(f'{column.name}_*')} (--labels)": [
            only_indicators and len(set(tags)) < len(tags) for tags in tag_lists
        ],
        f"has {_UNLABELLED} as a tag; it marks a row that is not labelled, so it must stand "
        "alone": [_UNLABELLED in tags for tags in tag_lists],
        "is not a plain list of tags; write it as a;b (a tag that holds commas needs "
        "tag_delimiter=, --tag_delimiter)": [
            any(map(_FRAGMENT.search, tags)) for tags in tag_lists
        ],
    }
    for problem, cells in problems.items():
        if (wrong := column.words.map(cells)).any():
            raise table.cell_error(column, wrong, problem)


def _commonest_spellings(table: Table, tag_lists: list[list[str]], codes: np.ndarray) -> list[str]:
    """Returns one name for all the tags that differ only in case, given each row's list."""
    spellings: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for tags, rows in zip(tag_lists, np.bincount(codes, minlength=len(tag_lists)), strict=True):
        for tag in tags:
            spellings[fold(tag)][tag] += rows
    if merged := ["/".join(group) for group in spellings.values() if len(group) > 1]:
        notify(f"{table.path}: merged tags that differ only in case: {listing(merged)}")
    # Sorting first settles ties in a way that the order of the rows cannot change.
    groups = (spellings[key] for key in sorted(spellings))
    return [max(sorted(group, reverse=True), key=group.__getitem__) for group in groups]
