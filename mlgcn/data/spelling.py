"""The words that people put in cells."""

import unicodedata

# What a spreadsheet shows, and saves, for a formula that failed.
ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
# What stands for a cell that a merge hides, or a formula that was never calculated.
NO_VALUE = "(no value)"
_DATABASE_NULL = r"\N"
# Among categories and tags only these mean "missing": "NA" may be a region, "none" a choice.
BLANKS = ("", "?", _DATABASE_NULL, NO_VALUE, *ERRORS)
MISSING = (*map(str.lower, BLANKS), "na", "n/a", "<na>", "nan", "null", "none")
DASHES = ("-", "\N{EN DASH}", "\N{EM DASH}")
# Among words a dash may be a category, as in "+" and "-".
NO_NUMBER = (*MISSING, *DASHES)

NO_YES_PAIRS = (("no", "yes"), ("false", "true"), ("n", "y"), ("f", "t"))
TRUTH_VALUES = {word: float(value) for pair in NO_YES_PAIRS for value, word in enumerate(pair)}


def tidy(text: str) -> str:
    """Returns the text with single spaces between its words and one spelling of each accent."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def fold(text: str) -> str:
    """Returns a key that is equal for texts that differ only in case, spacing or letter width."""
    if text.isascii() and text.isalnum():  # As nearly all of a wide file's many names are.
        return text.lower()
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def as_number(text: str) -> float | None:
    """Returns the value of one cell with a decimal point or comma, or None if it has none."""
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("_", "?"))
    except ValueError:
        return None
