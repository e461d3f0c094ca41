"""Free text: TF-IDF of each column's words and of its characters, by scikit-learn."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from mlgcn.features.transformer import Pieces, Preprocessing, Transformer

# How a text is cut into terms. Changing any of these needs a new version of the model format.
_MOST_CHARACTERS = 100_000
_WORDS, _CHARACTERS = (1, 2), (2, 5)
# Each of these characters is a word by itself: Chinese and Japanese have no spaces, nor do emoji.
_LONE = "\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f000-\U0001faff\U00020000-\U0003ffff"
_PUNCTUATION = (
    r"!-/:-@\[-`{-~" + "\xa1\xab\xbb\xbf\u060c\u061b\u061f\u0964\u2010-\u205e\u3001-\u303f"
)
# Unlike \w, this keeps the vowel signs of scripts such as Devanagari and Thai in their words.
_TOKEN = rf"[{_LONE}!?]|[^\s{_LONE}{_PUNCTUATION}]+"
# Phones and word processors turn straight quotes into curly ones.
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")

_LEAST_TEXTS, _MOST_TERMS = 2, 2**17
# scikit-learn raises an error if it finds no term at all, so this text is always counted too.
_FILLER = "a"
# For estimates of memory. A character starts up to four n-grams, and long texts repeat most.
_VALUES_PER_CHARACTER, _MOST_VALUES_PER_TEXT = 3, 30_000
_EXCERPT_LENGTH = 300
_HASHES = 2**30
# Such a number may be that of a card, an account or a phone, which no model should keep.
_LONG_NUMBER = re.compile(r"\d{7}")
# Texts that differ only in these, such as a date or a ticket number, are duplicates.
_NUMBER_OR_CODE = re.compile(r"\b(\d+|\w*\d{4}\w*)\b")
# Space, and the control characters that a spreadsheet cannot hold.
_BREAKS = re.compile(r"[\s\x00-\x1f]+")


class Terms(NamedTuple):
    """The v n-grams of one kind.

    Attributes:
        utf8: The n-grams in UTF-8, one on each line.
        idf: Their inverse document frequencies [v], 1 + log((1 + n) / (1 + texts with it)).
    """

    utf8: np.ndarray
    idf: np.ndarray

    @classmethod
    def fit(cls, names: np.ndarray, counts: csr_array) -> tuple[Self, csr_array]:
        """Keeps the commonest terms that two or more texts have. Also returns the texts' TF-IDF."""
        texts = np.bincount(counts.indices, minlength=len(names))
        shared = np.flatnonzero(texts >= _LEAST_TEXTS)
        texts[[place for place in shared if _LONG_NUMBER.search(names[place])]] = 0
        size = np.clip(np.sum(texts >= _LEAST_TEXTS), 1, _MOST_TERMS)
        kept = np.sort(np.argsort(-texts, kind="stable")[:size])
        idf = _weighting().fit(counts := counts[:, kept]).idf_.astype(np.float32)
        terms = cls(np.frombuffer("\n".join(names[kept]).encode(), np.uint8), idf)
        return terms, terms.tf_idf(counts)

    def names(self) -> list[str]:
        """Returns the n-grams."""
        return self.utf8.tobytes().decode().split("\n")

    def tf_idf(self, counts: csr_array) -> csr_array:
        """Returns (1 + log count) x idf for `counts` [m, v], with each row scaled to length 1."""
        weighting = _weighting()
        weighting.idf_ = self.idf
        # Sorted, so that a row's length is summed in one order however it was counted.
        return csr_array(weighting.transform(counts.astype(np.float32).sorted_indices()))


@dataclasses.dataclass(frozen=True, eq=False)
class Vocabulary:
    """A column's `words`, alone and in pairs, and its runs of 2 to 5 `characters` within words."""

    words: Terms
    characters: Terms

    @classmethod
    def fit(cls, texts: Sequence[str]) -> tuple[Self, csr_array]:
        """Learns the terms of the training texts. Also returns their TF-IDF."""
        counters = _word_counter(), _character_counter()
        (words, of_words), (characters, of_characters) = (
            Terms.fit(counter.get_feature_names_out(), counts)
            for counter, counts in zip(counters, tokenise(texts, *counters), strict=True)
        )
        return cls(words, characters), hstack([of_words, of_characters], format="csr")

    def apply(self, texts: Sequence[str]) -> csr_array:
        """Returns the TF-IDF of the words of m texts, and beside it that of their characters."""
        words, characters = tokenise(texts, *self._counters)
        return hstack([self.words.tf_idf(words), self.characters.tf_idf(characters)], format="csr")

    @functools.cached_property
    def _counters(self) -> tuple[Any, Any]:
        words, characters = self.words.names(), self.characters.names()
        return _word_counter(words), _character_counter(characters)


@dataclasses.dataclass(frozen=True, eq=False)
class Text(Transformer):
    """The `vocabularies` that the training rows gave, one for each column of text."""

    vocabularies: tuple[Vocabulary, ...]

    option, block, view = "text", "texts", "terms"
    description = "n-grams of text"

    @classmethod
    def fit(cls, cells: np.ndarray, settings: Preprocessing) -> tuple[Self, csr_array]:
        vocabularies, parts = zip(*map(Vocabulary.fit, cells.T), strict=True)
        return cls(vocabularies), hstack(parts, format="csr")

    def apply(self, cells: np.ndarray) -> csr_array:
        columns = zip(self.vocabularies, cells.T, strict=True)
        return hstack([vocabulary.apply(texts) for vocabulary, texts in columns], format="csr")

    @property
    def width(self) -> int:
        return sum(len(each.words.idf) + len(each.characters.idf) for each in self.vocabularies)

    def blank_row(self) -> np.ndarray:
        return np.full((1, len(self.vocabularies)), "", object)

    def to_arrays(self) -> dict[str, Any]:
        return {
            str(column): {"words": each.words._asdict(), "characters": each.characters._asdict()}
            for column, each in enumerate(self.vocabularies)
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        columns = (arrays[str(column)] for column in range(len(arrays)))
        return cls(
            tuple(Vocabulary(Terms(**c["words"]), Terms(**c["characters"])) for c in columns)
        )

    @classmethod
    def estimate_values(cls, cells: np.ndarray) -> int:
        lengths = np.array(list(map(len, cells.flat)))
        return int(np.minimum(_VALUES_PER_CHARACTER * lengths, _MOST_VALUES_PER_TEXT).sum())

    @classmethod
    def excerpts(cls, cells: np.ndarray) -> list[str]:
        return [_excerpt(texts) for texts in cells]

    @classmethod
    def pieces(cls, cells: np.ndarray) -> Pieces:
        from sklearn.feature_extraction.text import HashingVectorizer

        words = HashingVectorizer(
            lowercase=False, token_pattern=_TOKEN, ngram_range=_WORDS, n_features=_HASHES
        )
        texts = (_NUMBER_OR_CODE.sub("0", " ".join(map(_folded, row))) for row in cells)
        return Pieces(csr_array(words.transform(texts)), can_grow=True)


def tokenise(texts: Sequence[str], words: Any, characters: Any) -> tuple[csr_array, csr_array]:
    """Counts the terms of m texts, [m, v] for each counter. One with no vocabulary learns it."""

    def count(counter: Any, strings: Sequence[str]) -> csr_array:
        learns = counter.vocabulary is None
        return csr_array(counter.fit_transform(strings) if learns else counter.transform(strings))

    texts = [*map(_folded, texts), _FILLER]
    # Counting the strings between spaces first means that each is cut into n-grams only once.
    chunks = _counter(analyzer=str.split)
    character_counts = count(chunks, texts) @ count(characters, chunks.get_feature_names_out())
    return count(words, texts)[:-1], character_counts[:-1]


def _folded(text: str) -> str:
    normal = unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS])
    return normal.casefold().translate(_STRAIGHT_QUOTES)


def _excerpt(texts: Sequence[str]) -> str:
    start = " | ".join(text[: 2 * _EXCERPT_LENGTH] for text in texts if text)
    line = _BREAKS.sub(" ", start).strip()
    return f"{line[: _EXCERPT_LENGTH - 3]}..." if len(line) > _EXCERPT_LENGTH else line


def _word_counter(terms: Sequence[str] | None = None) -> Any:
    return _counter(token_pattern=_TOKEN, ngram_range=_WORDS, vocabulary=terms)


def _character_counter(terms: Sequence[str] | None = None) -> Any:
    return _counter(analyzer="char_wb", ngram_range=_CHARACTERS, vocabulary=terms)


def _counter(**settings: Any) -> Any:
    from sklearn.feature_extraction.text import CountVectorizer  # Slow to import.

    return CountVectorizer(lowercase=False, dtype=np.int32, **settings)


def _weighting() -> Any:
    from sklearn.feature_extraction.text import TfidfTransformer

    return TfidfTransformer(sublinear_tf=True)
