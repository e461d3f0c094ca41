"""Raw rows as named blocks of columns, such as numbers and text."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclasses.dataclass(frozen=True, eq=False)
class Blocks:
    """The features of n rows, not all of which are numbers. Index it by rows, like an array.

    The cells stay raw, so that each split can fit its own transformers, such as a vocabulary.

    Attributes:
        by_name: The blocks, each of which is also an attribute. `numbers` [n, d] is always there,
            as an array or a `csr_array`, even if d is 0. `texts` holds the strings [n, t] of t
            columns, and `embeddings` [n, t, e] what an encoder made of those. `pictures` [n, t]
            holds records with a `path`, and `picture_embeddings` an image encoder's.
        schema: The `Schema` by which the rows were read.
    """

    by_name: Mapping[str, Any]
    schema: Any = dataclasses.field(default=None, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and the columns. Embeddings are made from other columns, and do not count."""
        return len(self), sum(block.shape[1] for block in self.by_name.values() if block.ndim == 2)

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("by_name", ()):
            raise AttributeError(f"these rows have no block called {name!r}")
        return self.by_name[name]

    def __len__(self) -> int:
        return self.by_name["numbers"].shape[0]

    def __getitem__(self, rows: Any) -> Self:
        # scikit-learn indexes the columns too, with x[rows, ...] or x[rows, :].
        if isinstance(rows, tuple) and rows[1:] in ((...,), (slice(None),)):
            rows = rows[0]
        chosen = np.atleast_1d(np.arange(len(self))[rows])
        blocks = {name: block[chosen] for name, block in self.by_name.items()}
        return type(self)(blocks, self.schema)


# Features as they were read. Rows that hold only numbers are a plain matrix.
RawRows: TypeAlias = "np.ndarray | csr_array | Blocks"


def blocks_of(x: RawRows) -> Mapping[str, Any]:
    """Returns the blocks of any raw rows, by name."""
    return x.by_name if isinstance(x, Blocks) else {"numbers": x}
