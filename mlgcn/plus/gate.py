"""The only trained network: it weighs the evidence by how noisy and how isolated a row looks.

All labels share its few hundred weights, so it needs little data whatever the number of features.
"""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.losses import cross_entropy
from mlgcn.training import Params, descend

_HIDDEN = 16
_STEPS = 300
_LEARNING_RATE = 0.02
_BATCH_ROWS, _BATCH_CELLS = 512, 8192
# Gaussian priors on the weights, so that more training labels mean weaker regularisation.
_PRECISIONS = {"mixture": 5.0, "hidden": 5.0, "output": 5.0}
_MIXTURE_GAIN = 0.3
_SHARPNESS = 30


class Gate(nn.Module):
    """p = frequency + sum_e w_e(cues) evidence_e, then a learned correction to the logit of p."""

    @nn.compact
    def __call__(self, evidence: Array, cues: Array, frequencies: Array) -> Array:
        """Maps `evidence` [m, e, c], `cues` [m, u] and `frequencies` [c] to logits [m, c]."""
        zeros, count = nn.initializers.zeros, evidence.shape[1]
        weights = 1 / count + _MIXTURE_GAIN * nn.Dense(count, kernel_init=zeros, name="mixture")(
            cues
        )
        blend = frequencies + jnp.sum(weights[:, :, None] * evidence, axis=1)
        logits = _soft_log(blend) - _soft_log(1 - blend)

        # The row's best and total scores let labels compete, as when only one can be true.
        rarity = _soft_log(frequencies) - _soft_log(1 - frequencies)
        best, total = blend.max(axis=1, keepdims=True), blend.sum(axis=1, keepdims=True)
        own = jnp.broadcast_arrays(
            logits / 2,
            (rarity - rarity.mean()) / 2,
            2 * best - 1,
            jnp.minimum(total / frequencies.sum(), 9) - 1,
        )
        inputs = jnp.concatenate(
            [jnp.stack(own, axis=-1), jnp.repeat(cues[:, None], len(frequencies), axis=1)], axis=-1
        )
        hidden = nn.silu(nn.Dense(_HIDDEN, name="hidden")(inputs))
        return logits + nn.Dense(1, kernel_init=zeros, name="output")(hidden)[..., 0]


def train_gate(
    key: Array, evidence: Array, cues: Array, frequencies: Array, y: Array, known_cells: Array
) -> Params:
    """Minimises the cross-entropy with `y` [m, c], which repeats `known_cells` distinct labels."""
    initial_key, training_key = jax.random.split(key)
    batch_size = min(_BATCH_ROWS, max(_BATCH_CELLS // y.shape[1], 16))

    def loss(params: Params, key: Array) -> Array:
        batch = jax.random.randint(key, (batch_size,), 0, len(y))
        logits = gate_logits(params, evidence[batch], cues[batch], frequencies)
        penalty = sum(
            precision * jnp.sum(params[name]["kernel"] ** 2)
            for name, precision in _PRECISIONS.items()
        )
        penalty += _PRECISIONS["mixture"] * jnp.sum(params["mixture"]["bias"] ** 2)
        return cross_entropy(logits, y[batch]) + penalty / (2 * known_cells)

    params = Gate().init(initial_key, evidence[:1], cues[:1], frequencies)["params"]
    optimiser = optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, _STEPS))
    return descend(training_key, loss, params, optimiser, _STEPS)[0]


def gate_logits(params: Params, evidence: Array, cues: Array, frequencies: Array) -> Array:
    """Runs a trained gate."""
    return jnp.asarray(Gate().apply({"params": params}, evidence, cues, frequencies))


def _soft_log(p: Array) -> Array:
    """log p, bent so that it stays finite and increasing where a blend falls below zero."""
    return jnp.log(nn.softplus(_SHARPNESS * p) / _SHARPNESS + 1e-3)
