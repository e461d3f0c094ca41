"""Finds the columns that are identifiers rather than features."""

import re

import numpy as np

from mlgcn.data.table import (
    Column,
    NumberColumn,
    StringColumn,
    Table,
    abridged,
    expanded,
    holds_numbers,
    sample,
)
from mlgcn.portable.spelling import BLANKS, ID_NAMES, ID_SUFFIX, fold, is_id_name

_INDEX_NAME = re.compile(r"index|idx|#|row|no\.?|nr\.?|unnamed: \d+(\.\d+)?")
# A serial number has leading zeros, or more digits than a float64 holds.
_SERIAL = re.compile(r"0\d{2,}|\d{16,}")
# In fewer rows than this, a real feature may count 1, 2, 3 by chance.
_SHORTEST_COUNTER = 20
_LONG_SERIAL = re.compile(r"0\d{4,}|\d{16,}")
# Shorter numbers are amounts, even under a name such as `minutes_phone`.
_LONG_NUMBER = re.compile(r"-?\d{6,}")
# With this few values, a column such as `shop_id` may well be a category.
_FEW_VALUES = 20
# A cell with more words or characters than this is prose, even if it holds an address.
_MOST_WORDS, _LONGEST_ADDRESS = 8, 300
_PERSON = "(patient|subject|participant|user|customer)"
_GROUP_NAME = re.compile(rf"^{_PERSON}|{_PERSON}$|^id[ _.-]")
_PLAIN_NUMBER = re.compile(r"-?\d*\.?\d*")
# Cells that point at one person or thing, whatever their column is called.
_ADDRESS = re.compile(
    r"(.{0,60}[ <'\"])?[\w.+'-]+@[\w-]+\.[a-z].{0,200}"  # E-mail addresses.
    r"|(https?://|www\.)\S+|@\w+"  # Web addresses and handles.
    r"|(?=(\D{0,2}\d){9})(\+\d+|\(\d+\)|0\d+)[\d ()/-]+|\d{3}([.-])\d{2,3}[.-]\d{4}"  # Phones.
    r"|[a-z]{2}\d{2}( \w{4}){3,}.*"  # Bank accounts.
    r"|(?=.*[a-f])(?=.*\d)[\da-f:-]{16,}"  # Hashes, UUIDs and devices.
)
# These are identifiers only if there are many: account codes such as AC-10293, a numbered series,
# and the names of people.
_ACCOUNT = re.compile(r"#?[a-z]+[_/-]?\d{5,}[\w-]*")
_SERIES = re.compile(r"#?[a-z][a-z_/-]*[\d-]*\d{3}|\d{1,3}(\.\d{1,3}){3}")
_PERSON_NAME = re.compile(
    r"(author|client|contact|customer|employee|first|full|last|member|patient|screen|sender|user)"
    r"[ _.-]?(name)?|surname"
)
_CODE_NAME = re.compile(
    r"(.*[ _.-])?(hash|checksum|phone|mobile|ssn|iban|pmid|account.?(no|number))"
)


def find_identifiers(table: Table) -> list[Column]:
    """Returns the columns that identify single rows, the most likely first."""
    labels = set(table.declared_labels)
    columns = [column for column in table.columns if column.name not in labels]
    found = [c for c in columns if fold(c.name) in ID_NAMES and not _is_measurement(c)]
    found += [c for c in columns if ID_SUFFIX.search(c.name) and is_unique(c)]
    found += [c for c in columns if c.name in table.declared_ids]
    found += [c for c in columns if _INDEX_NAME.fullmatch(fold(c.name)) and is_unique(c)]
    found += [c for c in columns if table.named and _has_serials(c) and is_unique(c)]
    found += [c for c in columns[:1] if table.named and _is_counter(expanded(c))]
    found += [c for c in columns if table.named and is_personal(c) and is_unique(c)]
    return list(dict.fromkeys(found))


def find_codes(table: Table) -> list[Column]:
    """Returns the columns of identifiers that rows may share, such as a patient's number."""
    labels = set(table.declared_labels)
    columns = [column for column in table.columns if column.name not in labels]
    return [c for c in columns if (table.named and _is_code(c)) or is_personal(c)]


def is_personal(column: Column) -> bool:
    """Returns whether the cells are addresses, accounts or the like, which no model may keep."""
    name = fold(column.name)
    if holds_numbers(column) and not _CODE_NAME.fullmatch(name):
        return False
    values = [value for value in abridged(column).words.distinct if value not in BLANKS]
    cells = list(map(fold, values[:: len(values) // _FEW_VALUES + 1]))
    if all(map(_PLAIN_NUMBER.fullmatch, cells)):
        is_code = bool(_CODE_NAME.fullmatch(name)) and any(map(_LONG_NUMBER.match, cells))
    else:
        short = [c for c in cells if len(c) <= _LONGEST_ADDRESS and c.count(" ") < _MOST_WORDS]
        if 4 * sum(bool(_ADDRESS.fullmatch(cell)) for cell in short) > len(cells):
            return True
        forms = {_SERIES.fullmatch(cell) and re.sub(r"\d", "", cell) for cell in cells}
        is_code = (
            4 * sum(bool(_ACCOUNT.fullmatch(cell)) for cell in short) > len(cells)
            or (len(forms) == 1 and all(forms))
            or bool(_PERSON_NAME.fullmatch(name) or _CODE_NAME.fullmatch(name))
        )
    return is_code and has_many_values(column) and not _is_measurement(column)


def has_many_values(column: Column) -> bool:
    """Returns whether the column has more values than a category such as `shop_id` would."""
    return count_values(column) > _FEW_VALUES


def may_be_code(column: Column) -> bool:
    """Returns whether its name or leading zeros suggest that a numeric column holds codes."""
    return (is_id_name(column.name) or _has_serials(column)) and not _is_measurement(column)


def may_be_group(column: Column) -> bool:
    """Returns whether the name suggests a group of rows, as `patient` and `shop_id` do."""
    is_named_so = is_id_name(column.name) or _GROUP_NAME.search(fold(column.name))
    return bool(is_named_so) and not _is_measurement(column)


def count_values(column: Column) -> int:
    """Returns how many different values the column has, not counting blanks."""
    return len(set(abridged(column).words.distinct) - set(BLANKS))


def is_unique(column: Column) -> bool:
    """Returns whether all the values differ, and none is a fraction."""
    codes = abridged(column).words.codes
    return len(np.unique(codes)) == len(codes) and not _is_measurement(column)


def _is_measurement(column: Column) -> bool:
    """Returns whether it holds fractions, or only 0 and 1, and so cannot be an identifier."""
    distinct, codes = abridged(column).words
    words = set(distinct) - {""}
    is_indicator = words <= {"0", "1"} and len(codes) > 2
    return is_indicator or any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", word) for word in words)


def _is_code(column: Column) -> bool:
    if not is_id_name(column.name):
        cells = sample(column)
        return any(map(_LONG_SERIAL.fullmatch, cells)) and all(map(str.isdigit, cells))
    return (has_many_values(column) or _has_serials(column)) and not _is_measurement(column)


def _has_serials(column: Column) -> bool:
    cells = sample(column)
    is_prose = 2 * sum(" " in cell for cell in cells) > len(cells)
    return any(map(_SERIAL.fullmatch, cells)) and not is_prose


def _is_counter(column: Column) -> bool:
    # Converting a long column to strings is slow, so the cheap tests come first.
    if isinstance(column, NumberColumn):
        values = column.values
        may_count = len(values) >= _SHORTEST_COUNTER and values[0] in (0, 1)
        return may_count and np.array_equal(values, values[0] + np.arange(len(values)))
    if isinstance(column, StringColumn) and column.sample[:2] not in (["0", "1"], ["1", "2"]):
        return False
    rows = len(column.words.codes)
    if rows < _SHORTEST_COUNTER or (first := column.words.at(0)) not in ("0", "1"):
        return False
    return all(column.words.at(row) == str(int(first) + row) for row in range(rows))
