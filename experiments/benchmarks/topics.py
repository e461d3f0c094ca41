"""Generated documents: sparse, very wide, and learnable.

Words follow Zipf's law. Each label has a topic, a short list of words with Zipf's law of its own,
and a document draws a small share of its words from its labels' topics.
"""

import numpy as np
import scipy.sparse

_TOPIC_WORDS = 200
_TOPIC_SHARE = 0.1
_MOST_LABELS = 4
# Common words repeat, so more are drawn than a document keeps.
_DRAWS_PER_WORD = 5


def documents(
    rows: int, columns: int, words: int, labels: int, seed: int = 0
) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Returns unit-length IDF rows [rows, columns] of so many `words`, and their labels."""
    rng = np.random.RandomState(seed)
    topics = rng.randint(columns, size=(labels, _TOPIC_WORDS))
    drawn = _zipf(rng, columns, (rows, _DRAWS_PER_WORD * words))
    indices, y = np.empty((rows, words), np.int32), np.zeros((rows, labels), np.float32)
    for row, text in enumerate(drawn):
        own = _zipf(rng, labels, rng.randint(1, _MOST_LABELS + 1))
        on_topic = np.flatnonzero(rng.uniform(size=len(text)) < _TOPIC_SHARE)
        count = len(on_topic)
        text[on_topic] = topics[rng.choice(own, count), _zipf(rng, _TOPIC_WORDS, count)]
        _, first_uses = np.unique(text, return_index=True)
        indices[row], y[row, own] = np.sort(text[np.sort(first_uses)[:words]]), 1

    values = 1 + np.log(rows / np.bincount(indices.ravel())[indices])
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    starts = words * np.arange(rows + 1, dtype=np.int32)
    return scipy.sparse.csr_array((values.ravel(), indices.ravel(), starts), (rows, columns)), y


def _zipf(rng: np.random.RandomState, count: int, size: int | tuple[int, ...]) -> np.ndarray:
    """Draws ranks below `count`, each with a chance in proportion to 1 / (rank + 1)."""
    weights = 1 / np.arange(1, count + 1)
    return rng.choice(count, size, p=weights / weights.sum())
