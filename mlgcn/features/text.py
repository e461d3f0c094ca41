"""Free text: learning the terms whose TF-IDF `portable.text` computes."""

import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, hstack

from mlgcn.features.transformer import Pieces, Preprocessing, Transformer, to_scipy
from mlgcn.portable.sparse import Csr
from mlgcn.portable.text import (
    Terms,
    Vocabularies,
    Vocabulary,
    character_terms,
    folded,
    word_terms,
)

_LEAST_TEXTS, _MOST_TERMS = 2, 2**17
# scikit-learn raises an error if it finds no term at all, so this text is always counted too.
_FILLER = "a"
# For estimates of memory. A character starts up to four n-grams, and long texts repeat most.
_VALUES_PER_CHARACTER, _MOST_VALUES_PER_TEXT = 3, 30_000
_EXCERPT_LENGTH = 300
_HASHES = 2**30
# Such a number may be that of a card, an account or a phone, which no model should keep. A pair
# of words may be two of its groups.
_LONG_NUMBER = re.compile(r"\d{7}|\d{3} \d{3}")
# Texts that differ only in these, such as a date or a ticket number, are duplicates.
_NUMBER_OR_CODE = re.compile(r"\b(\d+|\w*\d{4}\w*)\b")
# Space, and the control characters that a spreadsheet cannot hold.
_BREAKS = re.compile(r"[\s\x00-\x1f]+")


class Text(Vocabularies, Transformer):
    """Fits a `Vocabulary` to each column of text."""

    option, block, view = "text", "texts", "terms"
    description = "n-grams of text"

    @classmethod
    def fit(cls, cells: np.ndarray, settings: Preprocessing) -> tuple[Self, csr_array]:
        vocabularies, parts = zip(*map(fit_vocabulary, cells.T), strict=True)
        return cls(vocabularies), hstack(parts, format="csr")

    def apply(self, cells: np.ndarray) -> csr_array:
        return to_scipy(self.transform(cells))

    @property
    def width(self) -> int:
        return sum(len(each.words.idf) + len(each.characters.idf) for each in self.vocabularies)

    def blank_row(self) -> np.ndarray:
        return np.full((1, len(self.vocabularies)), "", object)

    def to_arrays(self) -> dict[str, Any]:
        return {
            str(column): {"words": each.words, "characters": each.characters}
            for column, each in enumerate(self.vocabularies)
        }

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

        words = HashingVectorizer(analyzer=word_terms, n_features=_HASHES)
        texts = (_NUMBER_OR_CODE.sub("0", " ".join(map(folded, row))) for row in cells)
        return Pieces(csr_array(words.transform(texts)), can_grow=True)


def fit_vocabulary(texts: Sequence[str]) -> tuple[Vocabulary, csr_array]:
    """Learns the terms of the training texts. Also returns their TF-IDF."""
    texts = [*map(folded, texts), _FILLER]
    # Counting the strings between spaces first means that each is cut into n-grams only once.
    chunks, of_chunks = _count(str.split, texts)
    runs, in_chunks = _count(character_terms, chunks)
    characters, of_characters = _fit_terms(runs, (of_chunks @ in_chunks)[:-1])
    names, counts = _count(word_terms, texts)
    words, of_words = _fit_terms(names, counts[:-1], _revealing_pairs(names, counts, texts))
    return Vocabulary(words, characters), hstack([of_words, of_characters], format="csr")


def _count(terms_of: Any, strings: Any) -> tuple[np.ndarray, csr_array]:
    """Returns the v terms that the n strings have, and their counts [n, v]."""
    from sklearn.feature_extraction.text import CountVectorizer  # Slow to import.

    counter = CountVectorizer(analyzer=terms_of, dtype=np.int32)
    counts = csr_array(counter.fit_transform(strings))
    return counter.get_feature_names_out(), counts


def _revealing_pairs(names: np.ndarray, counts: csr_array, texts: Sequence[str]) -> list[int]:
    """Returns the places of the pairs of words that only copies of one text have.

    Those would chain into that text.
    """
    one_of_each = list({" ".join(text.split()): row for row, text in enumerate(texts)}.values())
    rows, distinct = (
        np.bincount(part.indices, minlength=len(names)) for part in (counts, counts[one_of_each])
    )
    of_one_text = np.flatnonzero((rows >= _LEAST_TEXTS) & (distinct < _LEAST_TEXTS))
    return [place for place in of_one_text.tolist() if " " in names[place]]


def _fit_terms(
    names: np.ndarray, counts: csr_array, left_out: Sequence[int] = ()
) -> tuple[Terms, csr_array]:
    """Keeps the commonest terms that two or more texts have. Also returns the texts' TF-IDF."""
    texts = np.bincount(counts.indices, minlength=len(names))
    idf = (1 + np.log((1 + counts.shape[0]) / (1 + texts))).astype(np.float32)
    shared = np.flatnonzero(texts >= _LEAST_TEXTS)
    numbers = [place for place in shared.tolist() if _LONG_NUMBER.search(names[place])]
    texts[[*left_out, *numbers]] = 0
    size = np.clip(np.sum(texts >= _LEAST_TEXTS), 1, _MOST_TERMS)
    kept = np.sort(np.argsort(-texts, kind="stable")[:size])
    terms = Terms(np.frombuffer("\n".join(names[kept]).encode(), np.uint8), idf[kept])
    # Sorted, so that a row's length is summed in the order in which a new row's will be.
    return terms, to_scipy(terms.tf_idf(Csr.of(counts[:, kept].sorted_indices())))


def _excerpt(texts: Sequence[str]) -> str:
    start = " | ".join(text[: 2 * _EXCERPT_LENGTH] for text in texts if text)
    line = _BREAKS.sub(" ", start).strip()
    return f"{line[: _EXCERPT_LENGTH - 3]}..." if len(line) > _EXCERPT_LENGTH else line
