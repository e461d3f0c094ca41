"""Which rows train, which rows test, and the noise on the test rows.

All of it is drawn on the host from NumPy's frozen `RandomState`, so it is the same for every
method, device and library version.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mlgcn.errors import InputError
from mlgcn.pipeline.splits import stratified_parts
from mlgcn.settings import Settings, setting


class Split(NamedTuple):
    """One repeat's row numbers, and the state of the generator from which its noise is drawn."""

    train: np.ndarray
    test: np.ndarray
    noise_state: dict

    def noise(self, level: float) -> Callable[[np.ndarray], np.ndarray]:
        """Returns what adds noise of this level to the scaled test rows. It does not clip them."""

        def corrupt(x_test: np.ndarray) -> np.ndarray:
            rng = np.random.RandomState(0)
            rng.set_state(self.noise_state)
            return (x_test + level * rng.standard_normal(x_test.shape)).astype(np.float32)

        return corrupt if level else np.asarray


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protocol(Settings):
    """The chapter's random 80/20 splits, or k-fold cross-validation, stratified or not."""

    seed: int = setting(0, "Round r is drawn from seed + r.", at_least=0, below=2**31)
    folds: int | None = setting(
        None, "Cross-validate with this many folds, instead of 80/20 splits.", int, at_least=2
    )
    stratified: bool = setting(False, "Stratify the splits, so that rare labels are spread evenly.")

    def splits(self, y: np.ndarray, rounds: int, groups: np.ndarray | None = None) -> list[Split]:
        """Returns a split for each repeat: one per round, or one per fold of each round.

        The rows of each of the `groups` [n] stay on one side.
        """
        n = len(y)
        count, units = (n, "rows") if groups is None else (len(np.unique(groups)), "groups")
        if count < (self.folds or 2):
            raise InputError(f"{count} {units} are too few for {self.folds or 2} parts")
        if self.folds:
            sizes = [len(part) for part in np.array_split(range(n), self.folds)]
        else:
            sizes = [4 * n // 5, n - 4 * n // 5]

        splits = []
        for number in range(rounds):
            rng = np.random.RandomState(self.seed + number)
            order = rng.permutation(n)
            # With no label to balance, the rows fill the parts in their order.
            balanced = y[order] if self.stratified else np.zeros((n, 0))
            parts = stratified_parts(balanced, sizes, None if groups is None else groups[order])
            tested_parts = range(self.folds) if self.folds else [1]
            for part in tested_parts:
                noise = np.random.RandomState([self.seed + number, part]) if self.folds else rng
                train, test = order[parts != part], order[parts == part]
                splits.append(Split(train, test, noise.get_state(legacy=False)))
        return splits

    def describe(self, rounds: int, grouped: bool = False) -> str:
        """Says in one phrase how the rows are split."""
        kind = "stratified" if self.stratified else "random"
        plural = "s" if rounds > 1 else ""
        scheme = f"{kind} 80/20 split{plural}"
        if self.folds:
            scheme = f"round{plural} of {kind} {self.folds}-fold cross-validation"
        if grouped:
            scheme += " with groups kept together"
        return f"{rounds} {scheme}, seed {self.seed}"
