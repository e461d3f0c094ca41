"""How people spell missing values, yes and no, and names, and how to compare spellings."""

import fnmatch
import re
import unicodedata
from collections.abc import Sequence

# What a spreadsheet shows, and saves, for a formula that failed.
ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
# The placeholder for a cell that a merge hides, or a formula that was never calculated.
NO_VALUE = "(no value)"
_DATABASE_NULL = r"\N"
# Only these mean missing among categories and tags, where "NA" or "none" may be a real value.
BLANKS = ("", "?", _DATABASE_NULL, NO_VALUE, *ERRORS)
MISSING = (*map(str.lower, BLANKS), "na", "n/a", "<na>", "nan", "null", "none")
DASHES = ("-", "\N{EN DASH}", "\N{EM DASH}")
# A dash means missing only among numbers. Elsewhere it may be a category, as in "+" and "-".
NO_NUMBER = (*MISSING, *DASHES)

NO_YES_PAIRS = (("no", "yes"), ("false", "true"), ("n", "y"), ("f", "t"))
TRUTH_VALUES = {word: float(value) for pair in NO_YES_PAIRS for value, word in enumerate(pair)}

ID_NAMES = ("id", "identifier", "uuid", "guid")
ID_SUFFIX = re.compile(r"(?i:[ _.-]id)$|[a-z]I[dD]$")


def normalise(text: str) -> str:
    """Returns the text with single spaces between its words, in Unicode's composed form."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def fold(text: str) -> str:
    """Returns a key that is equal for texts that differ only in case, spacing or letter width."""
    if text.isascii() and text.isalnum():  # A fast path for the many names of a wide file.
        return text.lower()
    return unicodedata.normalize("NFKC", normalise(text)).casefold()


def as_number(text: str) -> float | None:
    """Returns the value of one cell with a decimal point or comma, or None if it has none."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", "?"))
    except ValueError:
        return None


def category_key(word: str) -> str:
    """Returns a key that is equal for "Red" and "red.", and for 2 and 2.0."""
    return re.sub(r"(?<=\w)\.$|(?<=\d)\.0+$", "", fold(word))


def is_id_name(name: str) -> bool:
    """Tells whether a column's name suggests an identifier, as `id` and `user_id` do."""
    return fold(name) in ID_NAMES or bool(ID_SUFFIX.search(name))


def matching(names: Sequence[str], pattern: str) -> list[str]:
    """Returns the names that equal a pattern or match it as a glob, in its own case if any do."""
    folded = fold(pattern)
    return (
        [name for name in names if fold(name) == folded]
        or [name for name in names if fnmatch.fnmatchcase(name, pattern)]
        or [name for name in names if fnmatch.fnmatchcase(fold(name), folded)]
    )
