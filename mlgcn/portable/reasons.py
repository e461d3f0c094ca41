"""The words and columns that count most for a label.

A part's weight is how far the label's logit falls when the row is scored again without it. A word
is deleted wherever it stands in its text, which also removes its pairs and its runs of characters.
A column is made missing, so it takes the training rows' mean. Embeddings stay as they are.
"""

import collections
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .columns import Feature
from .sparse import Csr, Matrix, dense
from .text import WORD, Vocabulary, folded

DEFAULT_TOP = 5
# Of a long text, only this many words are tried. With more columns than this, zeros are not tried.
_MOST_PARTS = 200
_ROWS_AT_ONCE = 256

# For each predicted label, its terms and their weights, the heaviest first.
Reasons = dict[str, list[tuple[str, float]]]


class _Variant(NamedTuple):
    """A `row` without one `term`: with these `texts`, and with the numbers in a `span` missing."""

    row: int
    term: str
    texts: Sequence[str]
    span: tuple[int, int] = (0, 0)


class Explainer:
    """Finds the reasons for one model's labels."""

    def __init__(
        self,
        features: Sequence[Feature],
        vocabularies: Sequence[Vocabulary],
        label_names: Sequence[str],
        logits: Callable[[dict[str, Any]], np.ndarray],
    ) -> None:
        """Takes the model's columns, and what maps blocks of raw rows to their `logits` [m, c]."""
        self._encoded = [feature for feature in features if not feature.is_raw]
        self._starts = np.cumsum([0, *(feature.width for feature in self._encoded)])
        names = [feature.name for feature in features if feature.kind == "text"]
        self._prefixes = [f"{name}: " if len(names) > 1 else "" for name in names]
        self._vocabularies, self._label_names, self._logits = vocabularies, label_names, logits

    def explain(
        self, blocks: Mapping[str, Any], labels: np.ndarray, constants: np.ndarray, top: int
    ) -> list[Reasons]:
        """Returns up to `top` reasons for each of the `labels` [m, c] of raw rows.

        Only a term whose removal lowers the logit is a reason. A label whose entry in `constants`
        [c] is not NaN had only one value in training, and has none.
        """
        is_wide = len(self._encoded) > _MOST_PARTS
        numbers = Csr.of(blocks["numbers"])
        blocks = {**blocks, "numbers": numbers if is_wide else dense(numbers)}
        reasons: list[Reasons] = [{} for _ in labels]
        rows = np.flatnonzero(labels.any(axis=1)).tolist()
        for group in _groups(self._variants(blocks, row) for row in rows):
            logits = self._logits_of(blocks, [*itertools.chain(*group)])
            for whole, *others in group:
                with_all, *without = itertools.islice(logits, 1 + len(others))
                falls = with_all - np.reshape(without, (len(others), len(with_all)))
                falls *= np.isnan(constants)
                for label in np.flatnonzero(labels[whole.row]).tolist():
                    heaviest = np.argsort(-falls[:, label], kind="stable")[:top]
                    reasons[whole.row][self._label_names[label]] = [
                        (others[i].term, float(falls[i, label]))
                        for i in heaviest
                        if falls[i, label] > 0
                    ]
        return reasons

    def _logits_of(
        self, blocks: Mapping[str, Any], variants: Sequence[_Variant]
    ) -> Iterator[np.ndarray]:
        """Yields each variant's logits [c]. A row of many columns has too many to score at once."""
        for start in range(0, len(variants), _ROWS_AT_ONCE):
            yield from self._logits(_varied(blocks, variants[start : start + _ROWS_AT_ONCE]))

    def _variants(self, blocks: Mapping[str, Any], row: int) -> list[_Variant]:
        """Returns the whole row, and then the row without each of its parts."""
        texts = [folded(text) for text in blocks["texts"][row]] if self._vocabularies else []
        variants = [_Variant(row, "", texts)]
        for column, vocabulary in enumerate(self._vocabularies):
            for word, rest in _without_each_word(texts[column], vocabulary):
                changed = [*texts[:column], rest, *texts[column + 1 :]]
                variants.append(_Variant(row, self._prefixes[column] + word, changed))
        columns = self._columns(blocks["numbers"], row)
        return variants + [_Variant(row, term, texts, span) for term, span in columns]

    def _columns(self, numbers: Matrix, row: int) -> Iterator[tuple[str, tuple[int, int]]]:
        """Yields the row's cells, as in "age=31", with the span of each one's encoded columns."""
        places = np.arange(len(self._encoded))
        if isinstance(numbers, Csr):
            stored = numbers.take(np.array([row]))
            places = np.unique(self._starts.searchsorted(stored.indices, side="right") - 1)
            [values] = dense(stored)
        else:
            values = numbers[row]
        for place in places.tolist():
            feature, (start, end) = self._encoded[place], self._starts[place : place + 2]
            if not np.isnan(cells := values[start:end]).any():
                yield f"{feature.name}={feature.spelled(cells)}", (start, end)


def _without_each_word(text: str, vocabulary: Vocabulary) -> Iterator[tuple[str, str]]:
    pieces = WORD.split(text)  # The words are at the odd places.
    places = collections.defaultdict(list)
    for place in range(1, len(pieces), 2):
        places[pieces[place]].append(place)
    by_tf_idf = sorted(places, key=lambda word: -len(places[word]) * vocabulary.rarity(word))
    for word in by_tf_idf[:_MOST_PARTS]:
        rest = pieces.copy()
        for place in places[word]:
            rest[place] = ""
        yield word, "".join(rest)


def _groups(by_row: Iterator[list[_Variant]]) -> Iterator[list[list[_Variant]]]:
    """Yields the variants of as many rows as are scored together."""
    group: list[list[_Variant]] = []
    for variants in by_row:
        if group and sum(map(len, group)) + len(variants) > _ROWS_AT_ONCE:
            yield group
            group = []
        group.append(variants)
    if group:
        yield group


def _varied(blocks: Mapping[str, Any], variants: Sequence[_Variant]) -> dict[str, Any]:
    """Returns the blocks that have a row for each variant."""
    rows = np.array([variant.row for variant in variants])
    starts, ends = np.transpose([variant.span for variant in variants])
    varied = {name: block[rows] for name, block in blocks.items() if name != "numbers"}
    if "texts" in varied:
        varied["texts"] = np.array([variant.texts for variant in variants], object)
    if isinstance(blocks["numbers"], Csr):
        numbers = blocks["numbers"].take(rows)
        values, owners, columns = numbers.data, numbers.owners(), numbers.indices
    else:
        numbers = values = blocks["numbers"][rows]
        owners, columns = np.indices(values.shape, sparse=True)
    values[(starts[owners] <= columns) & (columns < ends[owners])] = np.nan
    return varied | {"numbers": numbers}
