"""Tables as LaTeX: pure ASCII that needs only `booktabs` and `graphicx`, in any font encoding."""

import unicodedata
from collections.abc import Iterable, Sequence

from .elements import Entry, Table
from .names import code_point, name_lines

_SYMBOLS = {
    **{character: f"\\{character}" for character in "#%&_{}"},
    # Braces stop ligatures, and stop the `\\` of the row above from reading an argument.
    **{character: f"{{{character}}}" for character in "[]*-'`"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "$": r"{\char36}",  # `\$` needs a font that small installations have only as a bitmap.
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "●": r"$\bullet$",
    "○": r"$\circ$",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
    "—": "---",
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"},
    **{"ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}"},
}
_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": "`",
    "\N{COMBINING ACUTE ACCENT}": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "^",
    "\N{COMBINING TILDE}": "~",
    "\N{COMBINING MACRON}": "=",
    "\N{COMBINING BREVE}": "u",
    "\N{COMBINING DOT ABOVE}": ".",
    "\N{COMBINING DIAERESIS}": '"',
    "\N{COMBINING RING ABOVE}": "r",
    "\N{COMBINING DOUBLE ACUTE ACCENT}": "H",
    "\N{COMBINING CARON}": "v",
    "\N{COMBINING CEDILLA}": "c",
}
# Wide enough for any score; longer names take several lines, or the table would shrink.
_CELL_WIDTH = 28
# LaTeX stops with an error when too many floats wait for a page.
_TABLES_PER_FLUSH = 12


def escape(text: str) -> str:
    """Returns LaTeX that shows `text`, with code points for what the standard fonts lack."""
    return "".join(map(_character, _printable(text)))


def table_source(table: Table) -> str:
    """Returns a `table` float for `\\input`, which shrinks if it is wider than the line."""
    columns = "l" + ("r" if table.align_right else "l") * (len(table.header) - 1)
    lines = [
        r"\begin{table}[!htbp]",
        r"\centering\small",
        rf"\caption{{{escape(f'{table.caption} {table.key}')}}}",
        rf"\label{{tab:{table.stem}}}",
        r"\smallskip",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        _row(map(Entry, table.header)),
        r"\midrule",
        *map(_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def document(tables: Sequence[Table]) -> str:
    """Returns a document that includes every table from the folder `tables` beside it."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[a4paper,margin=20mm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
    ]
    for count, table in enumerate(tables, start=1):
        lines.append(rf"\input{{tables/{table.stem}}}")
        if count % _TABLES_PER_FLUSH == 0:
            lines.append(r"\clearpage")
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def _row(cells: Iterable[Entry]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(cell: Entry) -> str:
    lines = list(map(escape, name_lines(_printable(cell.text), _CELL_WIDTH)))
    text = r"\\".join(lines)
    if len(lines) > 1:
        text = rf"\begin{{tabular}}[t]{{@{{}}l@{{}}}}{text}\end{{tabular}}"
    # Series b is as wide as the regular one, unlike \textbf, so the digits stay aligned.
    return rf"{{\fontseries{{b}}\selectfont {text}}}" if cell.is_best else text


def _printable(text: str) -> str:
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(
        character if _character(character) else code_point(character) for character in line
    )


def _character(character: str) -> str:
    """Returns the LaTeX for a character, which is empty if the standard fonts lack it."""
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii() and character.isprintable():
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{letter}}}"
    return ""
