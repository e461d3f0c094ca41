"""Helpers for baselines that run outside JAX and fit one model for each label."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from mlgcn.methods.contract import Traits
from mlgcn.model.constants import constant_labels

on_host = functools.partial(Traits, traced_fit=False, traced_predict=False, saveable=False)


def varying_labels(y: np.ndarray) -> np.ndarray:
    """Returns the indices of the labels that take both values. The engine predicts the others."""
    return np.flatnonzero(np.isnan(constant_labels(y)))


def fit_each_label(
    fit: Callable[[np.ndarray, np.ndarray], Any], y: np.ndarray, max_threads: int | None = None
) -> dict[int, Any]:
    """Returns `fit(known, target)` for each label that varies, by label index.

    The labels are fitted independently in threads, so the number of cores changes no result.

    Args:
        fit: Takes a mask [n] of the rows in which the label is known, and its 0 or 1 in those.
        y: Labels [n, c] of 0, 1 or NaN.
        max_threads: A limit on the threads. By default there is one per core.
    """
    import joblib

    def fit_label(label: np.ndarray) -> Any:
        known = ~np.isnan(label)
        return fit(known, label[known].astype(int))

    labels, cores = varying_labels(y).tolist(), joblib.cpu_count()
    run = joblib.Parallel(min(cores, max_threads or cores), backend="threading")
    return dict(zip(labels, run(joblib.delayed(fit_label)(y[:, j]) for j in labels), strict=True))
