"""Ensembles of classifier chains (Read, Pfahringer, Holmes and Frank 2009)."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.cc import ChainState, fit_chain, predict_greedily
from mlgcn.methods.contract import FitInfo, Prediction, TrainingSet, Traits
from mlgcn.methods.linear import SOLVER_ADVICE, LinearMethod
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class ChainEnsemble(LinearMethod):
    """The mean probability of chains in random orders, each fitted on a random part of the rows."""

    chains: int = setting(10, "Chains in the ensemble.", at_least=1, below=2**16)
    leave_out: float = setting(
        0.33, "Share of the rows that each chain does not see.", at_least=0, below=1
    )

    state_type = ChainState  # With a leading axis of chains.
    traits = Traits(padding=True, solver_advice=SOLVER_ADVICE)

    def fit(self, key: Array, data: TrainingSet) -> tuple[ChainState, FitInfo]:
        def fit_one_chain(key: Array) -> tuple[ChainState, FitInfo]:
            order, seen = self.draw(key, data.mask, data.y.shape[1])
            part = data.replace(y=jnp.where(seen[:, None], data.y, jnp.nan))  # type: ignore[attr-defined]
            return fit_chain(part, order, self.c_for(data))

        # One chain at a time, so that the solver's memory is that of a single chain.
        return jax.lax.map(fit_one_chain, jax.random.split(key, self.chains))

    def draw(self, key: Array, mask: Array, c: int) -> tuple[Array, Array]:
        """Returns one chain's order [c], and a mask [n] of the rows that it is fitted on."""
        order_key, rows_key = jax.random.split(key)
        draws = jnp.where(mask, jax.random.uniform(rows_key, mask.shape), 2)
        count = jnp.maximum(jnp.round((1 - self.leave_out) * mask.sum()), 1)
        return jax.random.permutation(order_key, c), jnp.argsort(jnp.argsort(draws)) < count

    def predict(self, state: ChainState, x: Array) -> Prediction:
        scores = jax.vmap(predict_greedily, (0, None))(state, x)[0].mean(axis=0)
        return scores, scores > 0.5

    def working_bytes(self, n: int, d: int, c: int, sizes: Any) -> int:
        # In float32: the earlier labels as features, and their squares; and every chain's weights.
        return super().working_bytes(n, d, c, sizes) + 4 * c * (2 * n + self.chains * (d + c))
