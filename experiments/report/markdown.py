"""The report as GitHub-flavoured Markdown."""

import html
import re
from collections.abc import Iterable
from typing import assert_never

from .elements import Block, Bullets, Caution, Entry, Heading, Link, Paragraph, Picture, Table
from .names import visible_line
from .pages import TablePage, table_pages

_MARKUP = re.compile(
    r"""
    [\\`*\[\]|~$#]
    | (?<![^\W_])_ | _(?![^\W_])  # An underscore inside a word is no emphasis.
    | :(?=//) | (?<=www)\.        # Bare addresses would become links.
    """,
    re.VERBOSE,
)


def escape(text: str) -> str:
    """Returns one line of Markdown that shows `text` as it is."""
    return _MARKUP.sub(r"\\\g<0>", html.escape(visible_line(text), quote=False))


def document(blocks: Iterable[Block]) -> str:
    """Returns the page, which expects its figures and LaTeX tables in folders beside it."""
    return "\n\n".join(map(_block, blocks)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {escape(text)}"
        case Paragraph(text):
            return escape(text)
        case Caution(text):
            return f"> **Warning.** {escape(text)}"
        case Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case Link(text, file):
            return f"{escape(text)} ([{file}]({file}))"
        case Picture(stem, caption):
            image = f"![{escape(caption)}](figures/{stem}.png)"
            return f"{image}\n\n{escape(caption)} ([PDF](figures/{stem}.pdf))"
        case Table():
            return "\n\n".join(map(_page, table_pages(block)))
        case _:
            assert_never(block)


def _page(page: TablePage) -> str:
    caption = f"{escape(page.caption)} ([LaTeX](tables/{page.stem}.tex))"
    return "\n\n".join([caption, *map(_band, page.bands)])


def _band(table: Table) -> str:
    rule = ["---", *["--:" if table.align_right else "---"] * (len(table.header) - 1)]
    rows = [map(escape, table.header), rule, *(map(_cell, row) for row in table.rows)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: Entry) -> str:
    return f"**{escape(cell.text)}**" if cell.is_best else escape(cell.text)
