"""Keeping users' text as text in the tables that we write."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def spreadsheet_text(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula.

    A signed number such as -12 is no formula, and stays as it is.
    """
    start = text.lstrip()
    is_number = start[:1] in ("+", "-") and start[1:].replace(".", "", 1).isdigit()
    return f"'{text}" if start.startswith(_FORMULA_STARTS) and not is_number else text
