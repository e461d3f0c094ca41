"""From a method's scores to labels."""

import numpy as np


def apply_constants(
    constants: np.ndarray, score_range: tuple[float, float], scores: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Writes into scores and decisions [m, c] the labels whose `constants` [c] are not NaN."""
    varies, (lowest, highest) = np.isnan(constants), score_range
    certain = np.where(constants == 1, highest, lowest).astype(scores.dtype)
    return np.where(varies, scores, certain), np.where(varies, labels, constants == 1)


def choose_labels(
    scores: np.ndarray,
    labels: np.ndarray,
    thresholds: np.ndarray,
    top_k: int | None,
    at_least_one: bool,
) -> np.ndarray:
    """Decides on `scores` [m, c]. Among tied scores, the earlier label wins.

    Args:
        scores: The method's scores.
        labels: Its own decisions, which stand where a label's threshold is NaN.
        thresholds: One per label [c].
        top_k: If it is given, each row gets this many labels instead.
        at_least_one: Whether a row that would have no label gets its best one.
    """
    if top_k is not None:
        return np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1) < top_k
    labels = np.where(np.isnan(thresholds), labels, scores > thresholds)
    if at_least_one:
        empty = np.flatnonzero(~labels.any(axis=1))
        labels[empty, scores[empty].argmax(axis=1)] = True
    return labels
