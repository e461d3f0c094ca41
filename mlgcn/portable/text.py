"""Free text as TF-IDF of its words and of its characters, with scikit-learn's conventions."""

import array
import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from .sparse import Csr, joined, stacked

# How a text is cut into terms. Changing any of these needs a new version of the model format.
_MOST_CHARACTERS = 100_000
_RUN_LENGTHS = range(2, 6)
# Each of these characters is a word by itself: Chinese and Japanese have no spaces, nor do emoji.
_LONE = "\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f000-\U0001faff\U00020000-\U0003ffff"
_PUNCTUATION = (
    r"!-/:-@\[-`{-~" + "\xa1\xab\xbb\xbf\u060c\u061b\u061f\u0964\u2010-\u205e\u3001-\u303f"
)
# Unlike \w, this keeps the vowel signs of scripts such as Devanagari and Thai in their words.
WORD = re.compile(rf"([{_LONE}!?]|[^\s{_LONE}{_PUNCTUATION}]+)")
# Phones and word processors turn straight quotes into curly ones.
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")

# Texts are counted in blocks of about this many characters, which bounds the memory.
_BLOCK_CHARACTERS = 2**16
# A vocabulary remembers the runs of this many recent strings, if they are no longer than this.
_MOST_RECENT, _LONGEST_RECENT = 2**15, 40


def folded(text: str) -> str:
    """Returns the part of a text that is read, in lower case and with one spelling of each sign."""
    normal = unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS]).casefold()
    return normal if normal.isascii() else normal.translate(_STRAIGHT_QUOTES)


def word_terms(text: str) -> list[str]:
    """Returns the words of a folded text, and each pair of neighbouring words."""
    words = WORD.findall(text)
    return [*words, *map(" ".join, itertools.pairwise(words))]


def character_terms(chunk: str) -> list[str]:
    """Returns the runs of 2 to 5 characters in a string between spaces, with those spaces."""
    padded = f" {chunk} "
    return [padded[start : start + n] for n in _RUN_LENGTHS for start in range(len(padded) - n + 1)]


class Terms(NamedTuple):
    """The v n-grams of one kind.

    Attributes:
        utf8: The n-grams in UTF-8, one on each line.
        idf: Their inverse document frequencies [v], 1 + log((1 + n) / (1 + texts with it)).
    """

    utf8: np.ndarray
    idf: np.ndarray

    def names(self) -> list[str]:
        """Returns the n-grams."""
        return self.utf8.tobytes().decode().split("\n")

    def tf_idf(self, counts: Csr) -> Csr:
        """Returns (1 + log count) x idf for `counts` [m, v], with each row scaled to length 1."""
        values = np.log(counts.data, dtype=np.float32)
        values += 1
        values *= self.idf[counts.indices]
        values /= np.sqrt(counts.with_data(values).squared_lengths()).repeat(counts.lengths)
        return counts.with_data(values)


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """A column's `words`, alone and in pairs, and its runs of 2 to 5 `characters` within words."""

    words: Terms
    characters: Terms
    _word_numbers: dict[str, int] = dataclasses.field(init=False, repr=False)
    _character_numbers: dict[str, int] = dataclasses.field(init=False, repr=False)
    _recent: dict[str, bytes] = dataclasses.field(init=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        # Made now and never changed, so that threads and forked processes can share them.
        object.__setattr__(self, "_word_numbers", _numbered(self.words))
        object.__setattr__(self, "_character_numbers", _numbered(self.characters))

    def transform(self, texts: Iterable[str]) -> Csr:
        """Returns the TF-IDF of the words of m texts, and beside it that of their characters."""
        parts = []
        for block in _blocks(map(folded, texts)):
            words = [_known(self._word_numbers.get, word_terms(text)) for text in block]
            characters = [b"".join(map(self._of_chunk, text.split())) for text in block]
            parts.append(joined([_tf_idf(self.words, words), _tf_idf(self.characters, characters)]))
        return stacked(parts)

    def _of_chunk(self, chunk: str) -> bytes:
        """Returns the `_known` runs of a string between spaces. Most such strings recur."""
        if (numbers := self._recent.get(chunk)) is None:
            numbers = _known(self._character_numbers.get, character_terms(chunk))
            # Each of these steps is atomic, so threads need no lock.
            if len(self._recent) >= _MOST_RECENT:
                self._recent.clear()
            if len(chunk) <= _LONGEST_RECENT:
                self._recent[chunk] = numbers
        return numbers

    def rarity(self, word: str) -> float:
        """Returns a word's inverse document frequency, or 0 if it is not in the vocabulary."""
        number = self._word_numbers.get(word)
        return 0.0 if number is None else float(self.words.idf[number])


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabularies:
    """The `vocabularies` that the training rows gave, one for each column of text."""

    vocabularies: tuple[Vocabulary, ...]

    def transform(self, cells: np.ndarray) -> Csr:
        """Returns the TF-IDF of the strings [m, t], with the columns' terms side by side."""
        columns = zip(self.vocabularies, cells.T, strict=True)
        parts = [vocabulary.transform(texts) for vocabulary, texts in columns]
        return parts[0] if len(parts) == 1 else joined(parts)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Rebuilds it from the arrays of each column."""
        columns = (arrays[str(column)] for column in range(len(arrays)))
        return cls(
            tuple(Vocabulary(Terms(**c["words"]), Terms(**c["characters"])) for c in columns)
        )


def _numbered(terms: Terms) -> dict[str, int]:
    return dict(zip(terms.names(), range(len(terms.idf)), strict=True))


def _known(number_of: Callable[[str], int | None], terms: list[str]) -> bytes:
    """Returns the numbers of the known terms as C integers, which are quick to join."""
    return array.array("i", [n for n in map(number_of, terms) if n is not None]).tobytes()


def _tf_idf(terms: Terms, numbers: Sequence[bytes]) -> Csr:
    """Counts and weighs the terms of m texts, given each text's `numbers` from `_known`."""
    m, v, columns = len(numbers), len(terms.idf), np.frombuffer(b"".join(numbers), np.intc)
    rows = np.arange(m).repeat([len(each) // columns.itemsize for each in numbers])
    cells, counts = np.unique(rows * v + columns, return_counts=True)
    rows, columns = np.divmod(cells, v)
    return terms.tf_idf(Csr.of_cells(counts, rows, columns, (m, v)))


def _blocks(texts: Iterable[str]) -> Iterator[list[str]]:
    block: list[str] = []
    size = 0
    for text in texts:
        if size >= _BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
        block.append(text)
        size += len(text)
    yield block
