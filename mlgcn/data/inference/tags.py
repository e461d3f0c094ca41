"""Reads labels from one column of delimited tags."""

import collections
import functools
import re

import numpy as np

from mlgcn.data import limits
from mlgcn.data.inference.labels import Unknowns
from mlgcn.data.inference.lists import guess_delimiter, split_cells
from mlgcn.data.options import spelled
from mlgcn.data.table import Column, StringColumn, Table
from mlgcn.errors import counted, listing, notify, quote
from mlgcn.portable.list_cells import is_written_as_list
from mlgcn.portable.spelling import BLANKS, fold

_INDICATORS = {"0", "1", "0.0", "1.0", "false", "true"}
# What is left of a list that is cut short or nested, or of a dictionary.
_FRAGMENT = re.compile(
    r"""^(\[[^\]]*|\([^)]*|\{[^}]*)$|^[\[{\s]*(['"]).*\2\s*:|^\[[\[(].*[,'"]|^\[?\{\w+:"""
)
# What is left of "cancer (lung, breast)" when it is split at the comma.
_LEFT_OPEN = re.compile(r"""\w ?\([\w'"][^()]*$""")
# If the usual delimiters split more than this share of the rows, the file really uses them.
_STRAY_SHARE = 0.05
_QUOTES = "\"'\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}"
# A quote after a digit is a unit, as in 5".
_STRAY_MARKS = re.compile(rf"^[{_QUOTES}]+|(?<=\D)[{_QUOTES}. ]+$")


def read_tags(
    table: Table, column: Column, delimiter: str | None, unknowns: Unknowns
) -> tuple[np.ndarray, list[str]]:
    """Returns the labels [n, c] and their names, in alphabetical order.

    A blank cell has no tags, and a cell of "?" is an unlabelled row.

    Args:
        table: The file.
        column: Its column of tags.
        delimiter: What separates tags. By default a comma, a semicolon or a bar does.
        unknowns: Other cells that mark an unlabelled row.
    """
    cells = column.words
    rows = cells.counts()
    unlabelled = [_is_unlabelled(cell, unknowns) for cell in cells.distinct]
    tag_lists = _tag_lists(column, delimiter, unlabelled)
    _check_tags(table, column, tag_lists, delimiter, unknowns)
    is_stored = isinstance(column, StringColumn) and column.delimiter
    if not is_stored and not all(map(is_written_as_list, set(cells.distinct) - set(BLANKS))):
        if not delimiter:
            _check_commas(table, column, tag_lists)
        _check_not_joined(table, column, tag_lists, delimiter)
    names = _commonest_spellings(table, tag_lists, rows)
    if not 0 < len(names) <= limits.MAX_TAGS:
        raise table.error(
            f"column {quote(column.name)} holds {len(names):,} different tags, where 1 to "
            f"{limits.MAX_TAGS:,} are needed; check {spelled('tags')}, or remove the rarest"
        )
    limits.check_shape(table.path, len(table.row_numbers), len(names))

    position = {_key(name): j for j, name in enumerate(names)}
    y_of_cell = np.zeros((len(tag_lists), len(names)), np.float32)
    for row, tags in zip(y_of_cell, tag_lists, strict=True):
        row[[position[_key(tag)] for tag in tags]] = 1
    y_of_cell[unlabelled] = np.nan
    y = cells.map(y_of_cell)
    if untagged := int((y.sum(axis=1) == 0).sum()):
        notify(
            f"{table.path}: read {counted(untagged, 'row')} with a blank {quote(column.name)} as "
            "having no tags; write ? for a row that is not labelled yet"
        )
    return y, names


def _is_unlabelled(cell: str, unknowns: Unknowns) -> bool:
    return (cell != "" and cell in BLANKS) or cell in unknowns


def _tag_lists(column: Column, delimiter: str | None, unlabelled: list[bool]) -> list[list[str]]:
    """Returns the tags in each of the column's distinct cells."""
    split = zip(split_cells(column, delimiter), unlabelled, strict=True)
    tag_lists = [[] if is_unlabelled else tags for tags, is_unlabelled in split]
    # "[draft]" is a list of one, unless a cell such as "[draft];news" shows that it is a tag.
    seen = {tag for tags in tag_lists for tag in tags}
    cells = zip(column.words.distinct, tag_lists, strict=True)
    return [[cell] if tags and cell in seen else tags for cell, tags in cells]


def _check_tags(
    table: Table,
    column: Column,
    tag_lists: list[list[str]],
    delimiter: str | None,
    unknowns: Unknowns,
) -> None:
    def refuse(wrong_cells: list[bool], problem: str) -> None:
        table.check_cells(column, column.words.map(wrong_cells), problem)

    if all(fold(tag) in _INDICATORS for tags in tag_lists for tag in tags):
        refuse(
            [len(set(tags)) < len(tags) for tags in tag_lists],
            "marks each label with 0 or 1, but not every row has as many marks",
        )
    for mark in sorted({t for tags in tag_lists for t in tags if _is_unlabelled(t, unknowns)}):
        refuse(
            [mark in tags for tags in tag_lists],
            f"has {mark} as a tag; it marks a row that is not labelled, so it must stand alone",
        )
    refuse(
        [any(map(_FRAGMENT.search, tags)) for tags in tag_lists],
        "is not a plain list of tags, or of records that have a name; write it as a;b",
    )
    if not delimiter:
        refuse(
            [len(tags) > 1 and any(map(_LEFT_OPEN.search, tags[:-1])) for tags in tag_lists],
            f"would be split inside brackets; say what separates tags: {spelled('tag_delimiter')}",
        )


def _check_commas(table: Table, column: Column, tag_lists: list[list[str]]) -> None:
    """Refuses commas beside another delimiter, unless they are seen to separate tags too."""
    cells, rows = column.words.distinct, column.words.counts()
    marks = [
        re.findall("[;|]", c) * (len(tags) > 1) for c, tags in zip(cells, tag_lists, strict=True)
    ]
    with_commas = rows @ ["," in cell for cell in cells]
    if not 0 < _STRAY_SHARE * with_commas < rows @ list(map(bool, marks)):
        return
    mark = next(filter(None, marks))[0]
    pieces = [[fold(piece).strip("[]{}()'\" ") for piece in re.split("[;|]", c)] for c in cells]
    alone = {"", *(piece for cell in pieces for piece in cell if "," not in piece)}
    is_unclear = [any(not alone >= set(map(fold, p.split(","))) for p in cell) for cell in pieces]
    table.check_cells(
        column,
        column.words.map(is_unclear),
        f"has a comma, in a column that also has {mark!r}; if commas belong to the tags, give "
        f"--tag_delimiter={mark!r}, and if both separate tags, --tag_delimiter={mark + ','!r} (in "
        "Python, tag_delimiter=)",
    )


def _check_not_joined(
    table: Table, column: Column, tag_lists: list[list[str]], delimiter: str | None
) -> None:
    """Looks for tags that are really several, joined by a delimiter that was not used."""
    rows, lengths = column.words.counts(), np.array(list(map(len, tag_lists)))
    split_rows = rows[lengths > 1].sum()
    if delimiter and not split_rows:
        return  # The user keeps each cell whole.
    uses: collections.Counter[str] = collections.Counter()
    for tags, count in zip(tag_lists, rows.tolist(), strict=True):
        uses.update(dict.fromkeys(tags, count))
    if not (mark := guess_delimiter(+uses)):
        return
    joined = {tag: None for tag in uses if mark in tag.strip(mark)}
    if not delimiter and split_rows <= _STRAY_SHARE * rows[lengths > 0].sum():
        table.check_cells(
            column,
            column.words.map([any(tag in joined for tag in tags) for tags in tag_lists]),
            f"seems to be several tags; to split them give --tag_delimiter={mark!r}, or to keep "
            "each whole, --tag_delimiter=';' (in Python, tag_delimiter=)",
        )
    # The file has two marks, so no one delimiter would read it.
    notify(
        f"{table.path}: many tags look like others joined by {mark!r}: "
        f"{listing(list(joined), most=2)}; if they are, separate all tags with the same mark"
    )


@functools.lru_cache(maxsize=limits.MAX_TAGS)
def _key(tag: str) -> str:
    """Returns a key that is equal for "Oak", "oak." and '"oak"', but not for "c" and "c++"."""
    return _STRAY_MARKS.sub("", fold(tag)) or fold(tag)


def _commonest_spellings(table: Table, tag_lists: list[list[str]], rows: np.ndarray) -> list[str]:
    """Returns each tag's commonest spelling. `rows` counts the rows that hold each list."""
    spellings: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for tags, count in zip(tag_lists, rows, strict=True):
        for tag in tags:
            spellings[_key(tag)][tag] += count
    if merged := ["/".join(group) for group in spellings.values() if len(group) > 1]:
        notify(
            f"{table.path}: merged tags that differ only in case or a stray mark: {listing(merged)}"
        )
    # Sorting first makes ties independent of the order of the rows.
    names = [max(sorted(each, reverse=True), key=each.__getitem__) for each in spellings.values()]
    return sorted(names, key=fold)
