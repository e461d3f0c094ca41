"""Times one estimator on generated documents, which are sparse, very wide and learnable.

    python -m experiments.benchmarks.timing.sparse gcn_plus|br|deep_mlp

The times include compiling.
"""

import sys
import time

import numpy as np
import scipy.sparse

import mlgcn

from .measure import peak_gigabytes

METHODS = ("gcn_plus", "br", "deep_mlp")
TRAINING_ROWS, TEST_ROWS = 20_000, 2_000

_TOPIC_WORDS = 200
_TOPIC_SHARE = 0.1
_MOST_LABELS = 4
# Common words repeat, so more are drawn than a document keeps.
_DRAWS_PER_WORD = 5


def documents(
    rows: int, columns: int = 200_000, words: int = 100, labels: int = 100
) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Returns unit-length IDF rows [rows, columns] with this many `words` each, and their labels.

    Words follow Zipf's law. Each label has a topic, which is a short list of words, and a document
    draws a small share of its words from its labels' topics.
    """
    rng = np.random.RandomState(0)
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


def main(method: str) -> None:
    """Prints the method's line of the table."""
    x, y = documents(TRAINING_ROWS + TEST_ROWS)
    model, start = mlgcn.make_classifier(method), time.perf_counter()
    model.fit(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
    fitted = time.perf_counter()
    scores = model.decision_function(x[TRAINING_ROWS:])
    print(f"Fit: {fitted - start:.0f} s. Predicting: {time.perf_counter() - fitted:.2f} s")
    precision = mlgcn.evaluate(y[TRAINING_ROWS:], scores, scores > 0.5)["average_precision"]
    print(f"Peak memory: {peak_gigabytes():.1f} GB. Average precision: {precision:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
