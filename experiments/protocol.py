"""Which rows train, which rows test, and the noise on the test rows.

All of it is drawn on the host from NumPy's frozen `RandomState`, so it is the same for every
method, device and library version.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from mlgcn.errors import InputError
from mlgcn.pipeline.preprocessing import Scaling
from mlgcn.pipeline.splits import stratified_parts
from mlgcn.settings import Settings, setting


class Split(NamedTuple):
    """One repeat's row numbers, and the state of the generator from which its noise is drawn."""

    train: np.ndarray
    test: np.ndarray
    noise_state: dict


class Trial(NamedTuple):
    """One repeat's scaled rows, with standard normal noise `draw` for the test rows."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    draw: np.ndarray

    def noisy_test(self, level: float) -> np.ndarray:
        """Returns the test rows at one noise level. They are not clipped."""
        return (self.x_test + level * self.draw).astype(np.float32)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protocol(Settings):
    """The chapter's random 80/20 splits, or k-fold cross-validation, stratified or not."""

    seed: int = setting(0, "Round r is drawn from seed + r.", at_least=0, below=2**31)
    folds: int | None = setting(
        None, "Cross-validate with this many folds, instead of 80/20 splits.", int, at_least=2
    )
    stratified: bool = setting(False, "Stratify the splits, so that rare labels are spread evenly.")

    def splits(self, y: np.ndarray, rounds: int) -> list[Split]:
        """Returns a split for each repeat: one per round, or one per fold of each round."""
        n = len(y)
        if n < (self.folds or 2):
            raise InputError(f"{n} rows are too few for {self.folds or 2} parts")
        if self.folds:
            sizes = [len(part) for part in np.array_split(range(n), self.folds)]
        else:
            sizes = [4 * n // 5, n - 4 * n // 5]

        splits = []
        for number in range(rounds):
            rng = np.random.RandomState(self.seed + number)
            order = rng.permutation(n)
            if self.stratified:
                parts = stratified_parts(y[order], sizes)
            else:
                parts = np.repeat(range(len(sizes)), sizes)
            for fold in range(self.folds) if self.folds else [1]:
                noise = np.random.RandomState([self.seed + number, fold]) if self.folds else rng
                splits.append(
                    Split(order[parts != fold], order[parts == fold], noise.get_state(legacy=False))
                )
        return splits

    def describe(self, rounds: int) -> str:
        """Says in one phrase how the rows are split."""
        kind = "stratified" if self.stratified else "random"
        plural = "s" * (rounds > 1)
        scheme = f"{kind} 80/20 split{plural}"
        if self.folds:
            scheme = f"round{plural} of {kind} {self.folds}-fold cross-validation"
        return f"{rounds} {scheme}, seed {self.seed}"


def make_trial(x: np.ndarray, y: np.ndarray, split: Split) -> Trial:
    """Scales one split's rows by its training rows, and draws its noise."""
    training_rows = x[split.train]
    scaling = Scaling.fit(training_rows)
    rng = np.random.RandomState()
    rng.set_state(split.noise_state)
    draw = rng.standard_normal((len(split.test), x.shape[1]))
    return Trial(
        scaling.apply(training_rows),
        y[split.train],
        scaling.apply(x[split.test]),
        y[split.test],
        draw,
    )
