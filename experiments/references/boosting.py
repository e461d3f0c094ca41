"""LightGBM's gradient-boosted trees for each label."""

import dataclasses
import importlib
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from mlgcn.errors import InputError, describe_error
from mlgcn.methods.contract import FitInfo, Grid, Method, TrainingSet
from mlgcn.methods.seeds import seed_from
from mlgcn.settings import setting

from .host import fit_each_label, on_host

_HELD_OUT = 0.2
# With fewer positives or negatives than this, a held-out fifth says too little to stop by.
_LEAST_TO_VALIDATE = 25
_PATIENCE = 20


class Boosters(NamedTuple):
    """LightGBM's `models`, by the number of their label among c."""

    models: dict[int, Any]
    c: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Boosting(Method):
    """Boosts each label's log loss, from its frequency.

    The number of rounds is that with the least loss on a stratified fifth of the training rows. The
    label is then fitted again, on all of them.
    """

    learning_rate: float = setting(0.1, "Shrinks each tree.", above=0)
    leaves: int = setting(15, "The most leaves in a tree.", at_least=2, below=2**17)
    min_leaf: int = setting(5, "The fewest rows in a leaf.", at_least=1, below=2**31)
    feature_share: float = setting(0.3, "Share of the features that a tree sees.", above=0)
    l2: float = setting(
        1.0, "Penalty on the leaves' values, which bounds a rare label's steps.", at_least=0
    )
    rounds: int = setting(1000, "The most trees for a label.", at_least=1)
    rare_rounds: int = setting(50, "Trees for a label that is too rare to validate.", at_least=1)

    traits = on_host(partial_labels=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.feature_share > 1:
            raise InputError(f"feature_share must be at most 1, not {self.feature_share}")

    def tuning_grid(self) -> Grid:
        return {"leaves": (15, 4), "min_leaf": (5, 20)}

    def check(self, n: int, d: int, c: int) -> None:
        try:
            importlib.import_module("lightgbm")
        except (ImportError, OSError) as error:
            raise InputError(
                "it needs the package lightgbm and OpenMP (libgomp1 on Debian, libomp on macOS): "
                f"{describe_error(error)}"
            ) from error

    def fit(self, key: Array, data: TrainingSet) -> tuple[Boosters, FitInfo]:
        import lightgbm
        from scipy.sparse import csr_matrix

        x, y, seed = csr_matrix(data.x), np.asarray(data.y), seed_from(key)
        parameters = self._parameters(seed)

        def fit_label(known: np.ndarray, target: np.ndarray) -> Any:
            rows = lightgbm.Dataset(x[known], target, params=parameters)
            return lightgbm.train(parameters, rows, self._best_rounds(rows, target, seed))

        return Boosters(fit_each_label(fit_label, y), y.shape[1]), FitInfo()

    def predict(self, state: Boosters, x: Any) -> tuple[Any, Any]:
        scores = np.zeros((len(x), state.c))
        for label, model in state.models.items():
            scores[:, label] = model.predict(x)
        return scores, scores > 0.5

    def _best_rounds(self, rows: Any, target: np.ndarray, seed: int) -> int:
        import lightgbm
        from sklearn.model_selection import train_test_split

        if np.bincount(target).min() < _LEAST_TO_VALIDATE:
            return min(self.rare_rounds, self.rounds)
        kept, held = train_test_split(
            np.arange(len(target)), test_size=_HELD_OUT, stratify=target, random_state=seed
        )
        return lightgbm.train(
            self._parameters(seed),
            rows.subset(kept),
            self.rounds,
            valid_sets=[rows.subset(held)],
            callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
        ).best_iteration

    def _parameters(self, seed: int) -> dict[str, Any]:
        return {
            "objective": "binary",
            "learning_rate": self.learning_rate,
            "num_leaves": self.leaves,
            "min_data_in_leaf": self.min_leaf,
            "feature_fraction": self.feature_share,
            "lambda_l2": self.l2,
            "max_bin": 63,
            "seed": seed,
            # Labels take a core each. Unless it is forced, LightGBM picks a layout by timing both.
            "num_threads": 1,
            "force_row_wise": True,
            "deterministic": True,
            "verbosity": -1,
        }
