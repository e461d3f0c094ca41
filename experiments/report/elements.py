"""The pieces of a report. All their text is plain: each output format does its own escaping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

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
    text: str
    is_best: bool = False


@dataclass(frozen=True)
class Table:
    """A table whose first column names the rows. It may be of any size: see `pages`.

    Attributes:
        stem: Its file's name, without the extension.
        caption: What it shows.
        header: The columns' titles.
        rows: Its cells.
        key: What its marks mean, for formats in which the table stands alone.
        align_right: Whether the columns after the first are aligned on the right.
        has_footer: Whether the last row sums up the others.
        cell_width: The characters after which a cell's text takes another line on paper.
    """

    stem: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    key: str = ""
    align_right: bool = False
    has_footer: bool = False
    cell_width: int = 28

    def transposed(self, corner: str) -> Self:
        """Returns it with rows for columns, and `corner` as the first column's title."""
        names, *columns = zip(*self.rows, strict=True)
        return replace(
            self,
            header=[corner, *(name.text for name in names)],
            rows=[
                [Entry(title), *cells]
                for title, cells in zip(self.header[1:], columns, strict=True)
            ],
        )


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
