"""The train/test splits of each repeat, and the random state for its noise.

All of it is drawn on the host from NumPy's frozen `RandomState`, so it is the same for every
method, device and library version.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from mlgcn.errors import InputError
from mlgcn.selection.splits import stratified_parts
from mlgcn.settings import Rule, Settings, setting

from .noise import NOISE_KINDS, Corruption, NoiseKind, add_noise
from .own_noise import OwnNoise


class Split(NamedTuple):
    """One repeat's row numbers, and the state of the generator from which its noise is drawn."""

    train: np.ndarray
    test: np.ndarray
    noise_state: dict

    def noise(
        self, level: float, corruption: Corruption | None = add_noise
    ) -> Callable[[np.ndarray], np.ndarray] | None:
        """Returns a function that adds the same noise on every call, or None for no noise."""
        if not (level and corruption):
            return None

        def corrupt(rows: np.ndarray) -> np.ndarray:
            rng = np.random.RandomState(0)
            rng.set_state(self.noise_state)
            return corruption(rng, rows, level)

        return corrupt

    def with_training_noise(self, values: Any, level: float, corruption: Corruption | None) -> Any:
        """Returns the features or labels, as a dense copy if their training rows get noise."""
        if not (corrupt := self.noise(level, corruption)):
            return values
        corrupted = values.copy() if isinstance(values, np.ndarray) else values.toarray()
        corrupted[self.train] = corrupt(corrupted[self.train])
        return corrupted


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protocol(Settings):
    """Random splits, k-fold cross-validation or a data set's own split, and the kind of noise."""

    seed: int = setting(0, "Round r is drawn from seed + r.", at_least=0, below=2**31)
    folds: int | None = setting(
        None, "Cross-validate with this many folds, instead of 80/20 splits.", int, at_least=2
    )
    stratified: bool = setting(False, "Stratify the splits, so that rare labels are spread evenly.")
    split: str = setting(
        "random",
        "With standard, every repeat uses the data set's own training and test rows.",
        choices=("random", "standard"),
    )
    test_share: float = setting(0.2, "The share of the rows that are tested.", above=0, below=1)
    noise_kind: str = setting(
        "test_features",
        f"What --noise corrupts: one of {', '.join(NOISE_KINDS)}; or the import path of your own "
        "function, such as mine.single_positive.",
    )
    own_noise: OwnNoise | None = None

    def _checked(self, name: str, value: Any) -> Any:
        if name == "noise_kind" and "." not in str(value):
            return Rule(str, choices=tuple(NOISE_KINDS)).parse(name, str(value))
        return super()._checked(name, value)

    def __post_init__(self) -> None:
        super().__post_init__()
        changed = [
            name
            for name in ("folds", "stratified", "test_share")
            if getattr(self, name) != self.defaults()[name]
        ]
        if self.is_standard and changed:
            raise InputError(f"the standard split is fixed, so it does not go with --{changed[0]}")
        if self.folds and "test_share" in changed:
            raise InputError("give --folds or --test_share, not both")

    @property
    def is_standard(self) -> bool:
        """Whether each data set's standard train/test split is used."""
        return self.split == "standard"

    @property
    def noise(self) -> NoiseKind:
        """The kind of noise that `noise_kind` names."""
        return self.own_noise.kind if self.own_noise else NOISE_KINDS[self.noise_kind]

    def splits(
        self,
        y: np.ndarray,
        rounds: int,
        groups: np.ndarray | None = None,
        standard_test: np.ndarray | None = None,
        standard_validation: np.ndarray | None = None,
    ) -> list[Split]:
        """Returns a split for each repeat: one per round, or one per fold of each round.

        Args:
            y: Labels [n, c].
            rounds: How many times the rows are shuffled and split.
            groups: Each row's group [n]. A random split keeps each group on one side.
            standard_test: True for the test rows [n] of the standard split, if that is used.
            standard_validation: True for the rows [n] that it neither trains nor tests on.
        """
        n, splits = len(y), []
        for number in range(rounds):
            rng = np.random.RandomState(self.seed + number)
            order = rng.permutation(n)
            if self.is_standard:
                assert standard_test is not None
                order = (
                    np.arange(n)
                    if standard_validation is None
                    else np.flatnonzero(~standard_validation)
                )
                parts = standard_test[order].astype(int)
            else:
                parts = self._draw_parts(y[order], None if groups is None else groups[order])
            tested_parts = range(self.folds) if self.folds else [1]
            for part in tested_parts:
                noise = np.random.RandomState([self.seed + number, part]) if self.folds else rng
                train, test = order[parts != part], order[parts == part]
                splits.append(Split(train, test, noise.get_state(legacy=False)))
        return splits

    def describe(self, rounds: int, together: Sequence[str] = ()) -> str:
        """Returns a phrase such as "10 random 80/20 splits, seed 0", with what stays `together`."""
        kind = "stratified" if self.stratified else "random"
        plural = "s" if rounds > 1 else ""
        if self.is_standard:
            return f"{rounds} run{plural} on the standard split, seed {self.seed}"
        tested = 100 * self.test_share
        scheme = f"{kind} {100 - tested:g}/{tested:g} split{plural}"
        if self.folds:
            scheme = f"round{plural} of {kind} {self.folds}-fold cross-validation"
        if together:
            scheme += f" with {' and '.join(together)} kept together"
        return f"{rounds} {scheme}, seed {self.seed}"

    def _draw_parts(self, y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
        """Returns each shuffled row's fold [n]. Without folds, 0 means train and 1 means test."""
        n = len(y)
        count, units = (n, "rows") if groups is None else (len(np.unique(groups)), "groups")
        if count < (self.folds or 2):
            raise InputError(f"{count} {units} are too few for {self.folds or 2} parts")
        if self.folds:
            sizes = [len(part) for part in np.array_split(range(n), self.folds)]
        else:
            # An exact fraction, because in floating point (1 - 0.9) * 10 is below 1.
            trained = math.floor((1 - Fraction(str(self.test_share))) * n)
            if not trained:
                raise InputError(f"--test_share={self.test_share} leaves none of {n} rows to train")
            sizes = [trained, n - trained]
        # Given no labels to stratify by, it fills the parts with the rows in order.
        return stratified_parts(y if self.stratified else np.zeros((n, 0)), sizes, groups)
