"""Tables as LaTeX that needs only `booktabs` and `graphicx`."""

from collections.abc import Sequence

from .elements import Entry, Table
from .latex_text import escape, printed_lines
from .pages import HEADER_WIDTH, TablePage

# LaTeX stops with an error when too many floats wait for a page.
_TABLES_PER_FLUSH = 12


def table_source(page: TablePage) -> str:
    """Returns a `table` float for `\\input`, which shrinks if it is wider than the line."""
    table, count = page.bands[0], max(len(band.header) for band in page.bands)
    columns = "l" + ("r" if table.align_right else "l") * (count - 1)
    caption = " ".join([page.caption, *table.key])
    lines = [
        r"\begin{table}[!htbp]",
        r"\centering",
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{tab:{page.stem}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        "\n\\midrule[\\heavyrulewidth]\n".join(map(_band, page.bands)),
        r"\bottomrule",
        r"\end{tabular}}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def document(pages: Sequence[TablePage]) -> str:
    """Returns a document that includes every table from the folder `tables` beside it."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[a4paper,margin=20mm]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\begin{document}",
    ]
    for count, page in enumerate(pages, start=1):
        lines.append(rf"\input{{tables/{page.stem}}}")
        if count % _TABLES_PER_FLUSH == 0:
            lines.append(r"\clearpage")
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def _band(band: Table) -> str:
    titles = [_title(title, "r" if band.align_right else "l") for title in band.header]
    rows = [[_cell(cell, band.cell_width) for cell in row] for row in band.rows]
    lines = [" & ".join(row) + r" \\" for row in (titles, *rows)]
    if band.has_footer:
        lines.insert(-1, r"\midrule")
    lines.insert(1, r"\midrule")
    return "\n".join(lines)


def _title(title: str, side: str) -> str:
    return _stacked(list(map(escape, printed_lines(title, HEADER_WIDTH))), "b", side)


def _stacked(lines: Sequence[str], anchor: str, side: str) -> str:
    text = r"\\".join(lines)
    if len(lines) == 1:
        return text
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"


def _cell(cell: Entry, width: int) -> str:
    first, *rest = map(escape, printed_lines(cell.text, width))
    # Continuation lines are indented, so that they do not look like the next row.
    text = _stacked([first, *(rf"\enspace {line}" for line in rest)], "t", "l")
    # Unlike \textbf, font series b is as wide as regular type, so the digits stay aligned.
    return rf"{{\fontseries{{b}}\selectfont {text}}}" if cell.is_best else text
