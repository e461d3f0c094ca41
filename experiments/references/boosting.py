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

_VALIDATION_SHARE = 0.2
# A label with fewer positives or negatives than this is too rare for early stopping.
_MIN_CLASS_COUNT = 25
_PATIENCE = 20


class Boosters(NamedTuple):
    """The LightGBM `models` by label index, and the number of labels `c`."""

    models: dict[int, Any]
    c: int


@dataclasses.dataclass(frozen=True, kw_only=True)
class Boosting(Method):
    """One gradient-boosted classifier for each label, trained on the log loss.

    Early stopping on a stratified fifth of the training rows chooses the number of trees. The
    classifier is then refitted on all the rows.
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

        if np.bincount(target).min() < _MIN_CLASS_COUNT:
            return min(self.rare_rounds, self.rounds)
        train, validation = train_test_split(
            np.arange(len(target)), test_size=_VALIDATION_SHARE, stratify=target, random_state=seed
        )
        return lightgbm.train(
            self._parameters(seed),
            rows.subset(train),
            self.rounds,
            valid_sets=[rows.subset(validation)],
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
            # Labels are fitted in parallel. A forced layout keeps LightGBM from choosing by timing.
            "num_threads": 1,
            "force_row_wise": True,
            "deterministic": True,
            "verbosity": -1,
        }
