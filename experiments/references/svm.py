"""A support vector machine for each label, with the kernel exp(-gamma |x - z|^2)."""

import dataclasses
import importlib
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from mlgcn.methods.contract import FitInfo, Grid, Method, TrainingSet
from mlgcn.runtime.memory import host_bytes
from mlgcn.settings import setting

from .host import fit_each_label, on_host

# The share of the memory that the kernel matrix may take by default. The threads get as much.
_SPARE_MEMORY = 0.25
_LIBSVM_CACHE_BYTES = 200 * 2**20
_BLOCK_ROWS = 1024


class SupportVectors(NamedTuple):
    """The margins K(x, `rows`) `weights` + `bias`, with shapes [s, d], [s, c] and [c]."""

    rows: np.ndarray
    gamma: float
    weights: np.ndarray
    bias: np.ndarray


@dataclasses.dataclass(frozen=True, kw_only=True)
class RBFSupportVectors(Method):
    """scikit-learn's `SVC()` for each label. If memory allows, they share one kernel matrix."""

    C: float = setting(1.0, "Inverse strength of the penalty.", above=0)
    gamma_factor: float = setting(
        1.0, "The kernel's gamma, as a multiple of scikit-learn's scale.", above=0
    )
    shared_kernel: bool = setting(
        False, "Share the n x n kernel even where it takes over a quarter of the memory."
    )

    traits = on_host(probabilistic=False, partial_labels=True)

    def tuning_grid(self) -> Grid:
        return {"C": (1.0, 8.0), "gamma_factor": (1.0, 0.3, 3.0, 9.0)}

    def check(self, n: int, d: int, c: int) -> None:
        importlib.import_module("sklearn.svm")  # Keeps the import out of the first fit's time.

    def working_bytes(self, n: int, d: int, c: int, sizes: None) -> int:
        kernel = _kernel_bytes(n) if self._shares_kernel(n, d, c) else 0
        return super().working_bytes(n, d, c, sizes) + kernel

    def precompute(self, data: TrainingSet) -> np.ndarray | None:
        """Returns the rows' squared distances [n, n], if the kernel is shared."""
        from sklearn.metrics.pairwise import euclidean_distances

        (n, d), c = data.x.shape, data.y.shape[1]
        if not self._shares_kernel(n, d, c):
            return None
        return euclidean_distances(np.asarray(data.x, float), squared=True)

    def fit(self, key: Array, data: TrainingSet) -> tuple[SupportVectors, FitInfo]:
        from sklearn.svm import SVC

        x, y = np.asarray(data.x, float), np.asarray(data.y)
        gamma = self.gamma_factor / (x.shape[1] * x.var() or 1)
        is_shared = data.precomputed is not None
        inputs = _kernel(data.precomputed, gamma) if is_shared else x

        def fit_label(known: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, float]:
            part = np.ix_(known, known) if is_shared else known
            model = SVC(C=self.C, kernel="precomputed" if is_shared else "rbf", gamma=gamma)
            model.fit(inputs if known.all() else inputs[part], target)
            weights = np.zeros(len(x))
            weights[np.flatnonzero(known)[model.support_]] = model.dual_coef_[0]
            return weights, model.intercept_[0]

        threads = int(_SPARE_MEMORY * host_bytes()) // (inputs.nbytes + _LIBSVM_CACHE_BYTES)
        weights, bias = np.zeros(y.shape), np.zeros(y.shape[1])
        for label, fitted in fit_each_label(fit_label, y, max_threads=max(threads, 1)).items():
            weights[:, label], bias[label] = fitted
        supports = weights.any(axis=1)
        return SupportVectors(x[supports], gamma, weights[supports], bias), FitInfo()

    def predict(self, state: SupportVectors, x: Any) -> tuple[Any, Any]:
        from sklearn.metrics.pairwise import rbf_kernel

        scores = np.tile(state.bias, (len(x), 1))
        if len(state.rows):  # There are none if no label varies.
            for start in range(0, len(x), _BLOCK_ROWS):
                block = slice(start, start + _BLOCK_ROWS)
                scores[block] += rbf_kernel(x[block], state.rows, state.gamma) @ state.weights
        return scores, scores > 0

    def _shares_kernel(self, n: int, d: int, c: int) -> bool:
        needed = super().working_bytes(n, d, c, None) + _kernel_bytes(n)
        return self.shared_kernel or needed <= _SPARE_MEMORY * host_bytes()


def _kernel_bytes(n: int) -> int:
    return 16 * n * n  # The kernel and the distances, both in float64.


def _kernel(squared_distances: np.ndarray, gamma: float) -> np.ndarray:
    exponents = -gamma * squared_distances
    return np.exp(exponents, out=exponents)
