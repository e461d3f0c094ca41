"""What the references share: they run on the host, and most fit one model for each label."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mlgcn.methods.contract import Traits
from mlgcn.model.constants import constant_labels

on_host = functools.partial(Traits, traced_fit=False, traced_predict=False, saveable=False)


def varying_labels(y: np.ndarray) -> np.ndarray:
    """Returns the numbers of the labels that take both values. The engine answers for the rest."""
    return np.flatnonzero(np.isnan(constant_labels(y)))


def fit_each_label(
    fit: Callable[[np.ndarray, np.ndarray], Any], y: np.ndarray, most_threads: int | None = None
) -> dict[int, Any]:
    """Returns fit(known, target) by the number of each label that varies.

    Labels are fitted side by side, and apart, so the number of cores changes no result.

    Args:
        fit: Takes a mask [n] of the rows in which the label is known, and its 0 or 1 in those.
        y: Labels [n, c] of 0, 1 or NaN.
        most_threads: A limit, where one thread per core would be too many.
    """
    import joblib

    def fit_label(label: np.ndarray) -> Any:
        known = ~np.isnan(label)
        return fit(known, label[known].astype(int))

    labels, cores = varying_labels(y).tolist(), joblib.cpu_count()
    run = joblib.Parallel(min(cores, most_threads or cores), backend="threading")
    return dict(zip(labels, run(joblib.delayed(fit_label)(y[:, j]) for j in labels), strict=True))
