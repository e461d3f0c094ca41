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
    text: str
    is_best: bool = False


@dataclass(frozen=True)
class Table:
    """A table whose first column names the rows.

    Attributes:
        stem: Its file's name, without the extension.
        caption: What it shows.
        header: The columns' titles.
        rows: Its cells.
        key: What its marks mean, for formats in which the table stands alone.
        align_right: Whether the columns after the first are aligned on the right.
    """

    stem: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Entry]]
    key: str = ""
    align_right: bool = False


@dataclass(frozen=True)
class Picture:
    """A figure, drawn on demand so that only one is in memory at a time."""

    stem: str
    caption: str
    draw: Callable[[], Figure]


Block = Heading | Paragraph | Caution | Bullets | Table | Picture
