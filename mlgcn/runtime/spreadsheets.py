"""Keeping spreadsheets from running users' text as formulas, in the tables that mlgcn writes."""

_FORMULA_STARTS = ("=", "+", "-", "@")


def spreadsheet_text(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula.

    A signed number such as -12 is not a formula, and is returned unchanged.
    """
    start = text.lstrip()
    is_number = start[:1] in ("+", "-") and start[1:].replace(".", "", 1).isdigit()
    return f"'{text}" if start.startswith(_FORMULA_STARTS) and not is_number else text
