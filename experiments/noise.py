"""The kinds of noise: what each does to the features or labels, and how it is described.

A repeat uses the same random numbers at every level, so the labels that a higher level corrupts
include those that a lower level does.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState

from mlgcn.settings import Rule
from mlgcn.validation import labelled_rows

# Returns a corrupted copy of some rows' features or labels, for a level above 0.
Corruption = Callable[[RandomState, np.ndarray, float], np.ndarray]


def add_noise(rng: RandomState, x: np.ndarray, level: float) -> np.ndarray:
    """Returns x + level * N(0, 1) for scaled rows [m, d]. It does not clip them."""
    return (x + level * rng.standard_normal(x.shape)).astype(np.float32)


def add_noise_by_range(rng: RandomState, x: np.ndarray, level: float) -> np.ndarray:
    """Returns x + level * (max - min) * N(0, 1) for raw rows [n, d], column by column.

    A constant column stays constant, and a missing value stays missing.
    """
    spread = np.fmax.reduce(x, axis=0) - np.fmin.reduce(x, axis=0)
    return x + level * spread * rng.standard_normal(x.shape)


def flip_labels(rng: RandomState, y: np.ndarray, share: float) -> np.ndarray:
    """Turns this share of the known labels [n, c] from 0 to 1, or from 1 to 0."""
    return np.where(_pick(rng, ~np.isnan(y), share), 1 - y, y)


def hide_labels(rng: RandomState, y: np.ndarray, share: float) -> np.ndarray:
    """Makes this share of the known labels [n, c] unknown."""
    return np.where(_pick(rng, ~np.isnan(y), share), np.nan, y)


def hide_rows(rng: RandomState, y: np.ndarray, share: float) -> np.ndarray:
    """Makes every label [n, c] of this share of the labelled rows unknown."""
    return np.where(_pick(rng, labelled_rows(y), share)[:, None], np.nan, y)


def unknown_as_absent(y: np.ndarray) -> np.ndarray:
    """Sets the unknown labels [n, c] to 0, except in the rows that have no known label."""
    return np.where(labelled_rows(y)[:, None], np.nan_to_num(y), y)


def _pick(rng: RandomState, eligible: np.ndarray, share: float) -> np.ndarray:
    """Returns a mask of a random `share` of the `eligible` items, rounded to a whole number."""
    draws = np.where(eligible, rng.random_sample(eligible.shape), np.inf)
    count = round(share * int(eligible.sum()))
    if not count:
        return np.zeros_like(eligible)
    return draws <= np.partition(draws, count - 1, axis=None)[count - 1]


class NoiseKind(NamedTuple):
    """One value of `--noise_kind`. Test labels are never corrupted.

    Attributes:
        meaning: What a level is, for `--help` and the printed table.
        quantity: The same in fewer words, for the report's titles and axes.
        at_zero: How a caption says that the level is zero.
        at_level: How it gives another level: a format string with `level` or `percent`.
        levels: The default levels.
        test_features: The corruption of the scaled test rows.
        train_features: The corruption of the unscaled training rows.
        train_labels: The corruption of the training labels.
        is_share: Whether a level of noise on the labels is a share of them, and so below 1.
    """

    meaning: str
    quantity: str
    at_zero: str
    at_level: str
    levels: tuple[float, ...]
    test_features: Corruption | None = None
    train_features: Corruption | None = None
    train_labels: Corruption | None = None
    is_share: bool = True

    @property
    def in_training(self) -> bool:
        """Whether the noise changes the training rows, so that each level needs its own fit."""
        return bool(self.train_features or self.train_labels)

    def at(self, level: float) -> str:
        """Returns a phrase such as "with 5% of training labels flipped"."""
        return self.at_level.format(level=level, percent=100 * level) if level else self.at_zero

    def read_level(self, text: str) -> float:
        """Reads one item of `--noise`."""
        is_share = self.train_labels and self.is_share
        name, limit = (f"noise, {self.meaning},", 1) if is_share else ("noise", 1000)
        return abs(Rule(float, at_least=0, below=limit).parse(name, text))  # -0 is 0.


NOISE_KINDS = {
    "test_features": NoiseKind(
        "the standard deviation of Gaussian noise on the scaled test rows",
        "noise on test features",
        "without noise",
        "with noise {level:.12g} on test features",
        (0.0, 0.06, 0.12),
        test_features=add_noise,
    ),
    "train_features": NoiseKind(
        "the standard deviation of Gaussian noise on the training rows, in columns' ranges",
        "noise on training features",
        "without noise",
        "with noise {level:.12g} on training features",
        (0.0, 0.06, 0.12),
        train_features=add_noise_by_range,
    ),
    "label_flips": NoiseKind(
        "the share of training labels that are flipped",
        "share of training labels flipped",
        "with no training label flipped",
        "with {percent:.12g}% of training labels flipped",
        (0.0, 0.05, 0.1),
        train_labels=flip_labels,
    ),
    "missing_labels": NoiseKind(
        "the share of training labels that are unknown",
        "share of training labels missing",
        "with no training label missing",
        "with {percent:.12g}% of training labels missing",
        (0.0, 0.3, 0.6),
        train_labels=hide_labels,
    ),
    "unlabelled": NoiseKind(
        "the share of training rows that have no labels",
        "share of training rows unlabelled",
        "with no training row unlabelled",
        "with {percent:.12g}% of training rows unlabelled",
        (0.0, 0.8, 0.9),
        train_labels=hide_rows,
    ),
}
