"""Rows whose text is still text, so that each split can learn its own vocabulary."""

import dataclasses
import re
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_EXCERPT_LENGTH = 300
# Space, and the control characters that a spreadsheet cannot hold.
_BREAKS = re.compile(r"[\s\x00-\x1f]+")


@dataclasses.dataclass(frozen=True, eq=False)
class TextRows:
    """The features of n rows, some of which are text. Index it by rows, as you would an array.

    Attributes:
        numbers: The other features [n, d], in an array or a `csr_array`. There may be none.
        texts: Strings [n, t], one column for each column of text.
        schema: The `Schema` by which they were read.
        embeddings: Those of the texts [n, t, e], if the schema names an encoder.
    """

    numbers: "np.ndarray | csr_array"
    texts: np.ndarray
    schema: Any = dataclasses.field(repr=False)
    embeddings: np.ndarray | None = dataclasses.field(default=None, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """(n, d + t)."""
        return len(self), self.numbers.shape[1] + self.texts.shape[1]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Any) -> Self:
        # scikit-learn also names the columns.
        if isinstance(rows, tuple) and rows[1:] in ((...,), (slice(None),)):
            rows = rows[0]
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        embeddings = None if self.embeddings is None else self.embeddings[chosen]
        return type(self)(self.numbers[chosen], self.texts[chosen], self.schema, embeddings)

    def excerpts(self) -> list[str]:
        """Returns the start of each row's text, on one line."""
        starts = (
            " | ".join(text[: 2 * _EXCERPT_LENGTH] for text in row if text) for row in self.texts
        )
        lines = (_BREAKS.sub(" ", start).strip() for start in starts)
        return [f"{s[: _EXCERPT_LENGTH - 3]}..." if len(s) > _EXCERPT_LENGTH else s for s in lines]


class Views(NamedTuple):
    """How vectorised rows with text are laid out. Each text's blocks have length 1, or are empty.

    Attributes:
        numbers: So many columns come first, and hold the features that are not text.
        embeddings: Then so many hold the embeddings. The rest hold n-grams.
    """

    numbers: int
    embeddings: int


# Features as they were read, before any preprocessing.
RawRows: TypeAlias = "np.ndarray | csr_array | TextRows"


def numbers_of(x: RawRows) -> "np.ndarray | csr_array":
    """Returns the features that are not text."""
    return x.numbers if isinstance(x, TextRows) else x
