"""TF-IDF of the words and the characters of one column of text, by scikit-learn."""

import dataclasses
import functools
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, diags_array

# Saved vocabularies depend on all of these.
_MOST_CHARACTERS = 100_000
_WORDS, _CHARACTERS = (1, 2), (2, 5)
# Chinese and Japanese have no spaces, and an emoji needs none.
_LONE = "\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f000-\U0001faff\U00020000-\U0003ffff"
_PUNCTUATION = (
    r"!-/:-@\[-`{-~" + "\xa1\xab\xbb\xbf\u060c\u061b\u061f\u0964\u2010-\u205e\u3001-\u303f"
)
# Unlike \w, this keeps the vowel signs of scripts such as Devanagari and Thai in their words.
_TOKEN = rf"[{_LONE}!?]|[^\s{_LONE}{_PUNCTUATION}]+"
# Phones and word processors curl them.
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")

_LEAST_TEXTS, _MOST_TERMS = 2, 2**17
# scikit-learn refuses to find no term at all, so this text is always counted.
_FILLER = "a"


class Terms(NamedTuple):
    """The v n-grams of one kind.

    Attributes:
        spelled: Their UTF-8 bytes, with a line break between two.
        weights: Their inverse document frequencies [v], 1 + log((1 + n) / (1 + texts with it)).
    """

    spelled: np.ndarray
    weights: np.ndarray

    @classmethod
    def choose(cls, names: np.ndarray, counts: csr_array) -> Self:
        """Keeps the most common of the terms that two or more texts have, and at least one."""
        texts = np.bincount(counts.indices, minlength=len(names))
        room = np.clip(np.sum(texts >= _LEAST_TEXTS), 1, _MOST_TERMS)
        kept = np.sort(np.argsort(-texts, kind="stable")[:room])
        weights = 1 + np.log((1 + counts.shape[0]) / (1 + texts[kept]))
        spelled = np.frombuffer("\n".join(names[kept]).encode(), np.uint8)
        return cls(spelled, weights.astype(np.float32))

    def names(self) -> list[str]:
        """Returns the n-grams."""
        return self.spelled.tobytes().decode().split("\n")

    def weighted(self, counts: csr_array) -> csr_array:
        """Returns (1 + log count) x weight for `counts` [m, v], with each row of length 1."""
        values = counts.astype(np.float32)
        values.data = (1 + np.log(values.data)) * self.weights[values.indices]
        lengths = np.sqrt(values.power(2).sum(axis=1))
        return csr_array(diags_array(1 / np.maximum(lengths, 1)) @ values)


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """A column's `words`, alone and in pairs, and its runs of 2 to 5 `characters` within words."""

    words: Terms
    characters: Terms

    @classmethod
    def fit(cls, texts: Sequence[str]) -> Self:
        """Learns the terms of the training texts."""
        texts = [*map(_folded, texts), _FILLER]
        words, characters = _word_counter(), _character_counter()
        word_counts = csr_array(words.fit_transform(texts))
        chunk_counts, chunks = _chunks(texts)
        character_counts = chunk_counts @ csr_array(characters.fit_transform(chunks))
        return cls(
            Terms.choose(words.get_feature_names_out(), word_counts[:-1]),
            Terms.choose(characters.get_feature_names_out(), character_counts[:-1]),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Mapping[str, np.ndarray]]) -> Self:
        """Returns the vocabulary that gave `to_arrays`."""
        return cls(Terms(**arrays["words"]), Terms(**arrays["characters"]))

    def to_arrays(self) -> dict[str, dict[str, np.ndarray]]:
        """Returns what a model saves."""
        return {"words": self.words._asdict(), "characters": self.characters._asdict()}

    @property
    def width(self) -> int:
        """The columns of both blocks."""
        return len(self.words.weights) + len(self.characters.weights)

    def blocks(self, texts: Sequence[str]) -> list[csr_array]:
        """Returns the TF-IDF of the words of m texts, and that of their characters."""
        texts, (words, characters) = list(map(_folded, texts)), self._counters
        chunk_counts, chunks = _chunks([*texts, _FILLER])
        character_counts = chunk_counts[:-1] @ csr_array(characters.transform(chunks))
        word_counts = csr_array(words.transform(texts))
        return [self.words.weighted(word_counts), self.characters.weighted(character_counts)]

    @functools.cached_property
    def _counters(self) -> tuple[Any, Any]:
        return _word_counter(self.words.names()), _character_counter(self.characters.names())


def _folded(text: str) -> str:
    return (
        unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS])
        .casefold()
        .translate(_STRAIGHT_QUOTES)
    )


def _chunks(texts: Sequence[str]) -> tuple[csr_array, np.ndarray]:
    """Counts what lies between spaces, so that each word is cut into n-grams only once."""
    counter = _counter(analyzer=str.split)
    return csr_array(counter.fit_transform(texts)), counter.get_feature_names_out()


def _word_counter(terms: Sequence[str] | None = None) -> Any:
    return _counter(token_pattern=_TOKEN, ngram_range=_WORDS, vocabulary=terms)


def _character_counter(terms: Sequence[str] | None = None) -> Any:
    return _counter(analyzer="char_wb", ngram_range=_CHARACTERS, vocabulary=terms)


def _counter(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # Slow to import.

    return CountVectorizer(lowercase=False, dtype=np.int32, **settings)
