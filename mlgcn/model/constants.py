"""Labels with only one value in training, which are predicted as that whatever a method says."""

import numpy as np


def constant_labels(y: np.ndarray) -> np.ndarray:
    """Returns, per label [c], the one value that it takes in training, or NaN if it takes both."""
    ever_on, ever_off = (y == 1).any(axis=0), (y == 0).any(axis=0)
    return np.where(ever_on & ever_off, np.nan, ever_on).astype(np.float32)
