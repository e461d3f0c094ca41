"""Keeping users' text as text in the tables that mlgcn writes."""

import re

# Control characters other than tabs and line breaks, and the rest of what XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
# What a spreadsheet may take for a cell, whichever separator it is set to.
_CELL = re.compile(r"[^;,\t\r\n]+")
_FORMULA = re.compile(r"""[\s"]*[-+=@]""")
_SIGNED_NUMBER = re.compile(r"\s*[-+](\d+\.?\d*|\.\d+)")


def printable(text: str) -> str:
    r"""Spells out the characters that would steer a terminal or break a workbook, as in `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def spreadsheet_text(text: str) -> str:
    """Returns `printable` text, with an apostrophe before whatever a spreadsheet would run.

    A signed number such as -12 is not a formula.

    Example:
        >>> print(spreadsheet_text("a;=1+1;-12"))
        a;'=1+1;-12
    """

    def guarded(cell: re.Match) -> str:
        is_formula = _FORMULA.match(cell[0]) and not _SIGNED_NUMBER.fullmatch(cell[0])
        return f"'{cell[0]}" if is_formula else cell[0]

    return _CELL.sub(guarded, printable(text))
