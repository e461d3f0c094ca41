"""The preprocessing of rows with text: [other features | embeddings | n-grams], all sparse."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from mlgcn.text.ngrams import Vocabulary
from mlgcn.text.rows import TextRows, Views
from mlgcn.validation import Features

# A character starts at most four n-grams, and a long text repeats most of them.
_VALUES_PER_CHARACTER, _MOST_VALUES_PER_TEXT = 3, 30_000


class TextFeatures(NamedTuple):
    """The `vocabularies` that the training rows gave each column of text, and the `views`.

    After them come `spare` columns of zeros, so that part of the rows shares a program with all.
    """

    vocabularies: tuple[Vocabulary, ...]
    views: Views
    spare: int = 0

    @classmethod
    def fit(cls, x: TextRows) -> Self:
        """Learns from the training rows."""
        embedded = 0 if x.embeddings is None else x.embeddings[0].size
        return cls(tuple(map(Vocabulary.fit, x.texts.T)), Views(x.numbers.shape[1], embedded))

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Returns the step that gave `to_arrays`."""
        columns = (arrays[str(number)] for number in range(len(arrays) - 1))
        *views, spare = arrays["widths"].tolist()
        return cls(tuple(map(Vocabulary.from_arrays, columns)), Views(*views), spare)

    def to_arrays(self) -> dict[str, Any]:
        """Returns what a model saves."""
        columns = {str(number): each.to_arrays() for number, each in enumerate(self.vocabularies)}
        return columns | {"widths": np.array([*self.views, self.spare])}

    @property
    def width(self) -> int:
        """The columns that `beside` gives."""
        return sum(self.views) + sum(each.width for each in self.vocabularies) + self.spare

    def widened(self, width: int) -> Self:
        """Returns the step with at least this width."""
        return self._replace(spare=self.spare + max(width - self.width, 0))

    def beside(self, scaled: Features, x: TextRows) -> csr_array:
        """Returns the `scaled` numbers of m rows, and then their text's features."""
        blocks = [scaled] if x.embeddings is None else [scaled, x.embeddings.reshape(len(x), -1)]
        for vocabulary, texts in zip(self.vocabularies, x.texts.T, strict=True):
            blocks += vocabulary.blocks(texts)
        blocks.append(csr_array((len(x), self.spare)))
        joined = hstack(list(map(csr_array, blocks)), format="csr", dtype=np.float32)
        if joined.shape[1] != self.width:
            raise ValueError(f"the rows give {joined.shape[1]} features for {self.width}")
        joined.sort_indices()
        return joined


def estimate_values(x: TextRows) -> int:
    """Estimates the cells other than 0 that these rows will have."""
    lengths = np.array(list(map(len, x.texts.flat)))
    ngrams = np.minimum(_VALUES_PER_CHARACTER * lengths, _MOST_VALUES_PER_TEXT).sum()
    return int(ngrams) + x.numbers.size + (0 if x.embeddings is None else x.embeddings.size)
