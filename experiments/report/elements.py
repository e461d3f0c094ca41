"""The pieces of a report. All their text is plain: each output format does its own escaping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.figure import Figure


@dataclass(frozen=True)
class Heading:
    level: int
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Caution:
    """A paragraph that the reader must not miss."""

    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Entry:
    """One cell of a table. The best ones are shown in bold."""

    text: str
    is_best: bool = False


@dataclass(frozen=True)
class Table:
    """A table whose first column names the rows. `pages` splits one that is too large for a page.

    Attributes:
        stem: The name of its file, without the extension.
        caption: What it shows.
        header: The columns' titles.
        rows: The entries, row by row.
        key: Sentences that explain its marks. Only LaTeX captions repeat them.
        align_right: Whether the columns after the first are right-aligned.
        has_footer: Whether the last row summarises the others.
        cell_width: The number of characters at which LaTeX entries are wrapped.
    """

    stem: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    key: Sequence[str] = ()
    align_right: bool = False
    has_footer: bool = False
    cell_width: int = 28


@dataclass(frozen=True)
class Picture:
    """A figure, drawn on demand so that only one is in memory at a time."""

    stem: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class Link:
    """A paragraph that points to a `file` in the report's folder."""

    text: str
    file: str


Block = Heading | Paragraph | Caution | Bullets | Link | Table | Picture
