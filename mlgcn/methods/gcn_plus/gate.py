"""The only trained network: it weighs the evidence by how noisy and how isolated a row looks.

It never sees the features, so it is small and needs little data however many of those there are.
"""

import functools
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.nn.losses import cross_entropy
from mlgcn.nn.training import Params, descend
from mlgcn.numerics.diagnostics import FitInfo, all_finite

_HIDDEN = 16
_LEARNING_RATE = 0.02
_BATCH_ROWS, _LEAST_BATCH_ROWS, _BATCH_CELLS = 512, 16, 8192
# A Gaussian prior on the weights, so that more training labels mean weaker regularisation.
_PRIOR_PRECISION = 5.0
_WEIGHT_GAIN = 0.3
_BORROWING_GAIN = 2.0
_SHARPNESS = 30
# A row's total score, as a multiple of the usual one, is cut off here.
_MOST_TOTAL = 9


class GateInputs(NamedTuple):
    """What the gate reads for m rows.

    Attributes:
        evidence: What each of e sources says about each label [m, e, c].
        context: How noisy and how isolated each row looks [m, u].
    """

    evidence: Array
    context: Array


class Gate(nn.Module):
    """Turns the evidence into logits in three steps, each of which starts as doing nothing.

    1. shift_j = sum_e w_e(context, rarity_j) evidence_ej, starting from `shares` for w.
    2. p = frequencies + shift (I + M), so that labels borrow from each other.
    3. A small network corrects the logit of p, which calibrates it.
    """

    shares: tuple[float, ...]

    @nn.compact
    def __call__(self, inputs: GateInputs, frequencies: Array) -> Array:
        """Maps the inputs of m rows and the labels' `frequencies` [c] to logits [m, c]."""
        evidence, context = inputs
        _, e, c = evidence.shape
        from_zero = functools.partial(nn.Dense, kernel_init=nn.initializers.zeros)
        rarity = _soft_logit(frequencies) / 2
        rarity -= rarity.mean()

        by_row = from_zero(e, name="by_row")(context)[:, :, None]
        by_label = from_zero(e, use_bias=False, name="by_label")(rarity[:, None]).T
        weights = jnp.array(self.shares)[:, None] + _WEIGHT_GAIN * (by_row + by_label)
        shift = jnp.sum(weights * evidence, axis=1)
        shift += _BORROWING_GAIN / c * from_zero(c, use_bias=False, name="borrowing")(shift)
        blend = frequencies + shift
        logits = _soft_logit(blend)

        # The row's best and total scores let labels compete, as when only one can be true.
        # Not `max`, whose gradient is 0 / 0 where XLA computes `blend` twice and rounds it apart.
        best = jnp.take_along_axis(blend, blend.argmax(axis=1, keepdims=True), axis=1)
        total = jnp.minimum(blend.sum(axis=1, keepdims=True) / frequencies.sum(), _MOST_TOTAL)
        per_label = jnp.stack(
            jnp.broadcast_arrays(logits / 2, rarity, 2 * best - 1, total - 1), axis=-1
        )
        features = jnp.concatenate([per_label, jnp.repeat(context[:, None], c, axis=1)], axis=-1)
        hidden = nn.silu(nn.Dense(_HIDDEN, name="hidden")(features))
        return logits + from_zero(1, name="output")(hidden)[..., 0]


def train_gate(
    key: Array,
    gate: Gate,
    inputs: GateInputs,
    frequencies: Array,
    y: Array,
    count: Array,
    known_cells: Array,
    steps: int,
) -> tuple[Params, FitInfo]:
    """Minimises the cross-entropy with `y` [m, c], in batches from its first `count` rows.

    Those rows repeat `known_cells` distinct labels, which sets the strength of the prior.
    """
    initial_key, training_key = jax.random.split(key)
    batch_size = min(_BATCH_ROWS, max(_BATCH_CELLS // y.shape[1], _LEAST_BATCH_ROWS))

    def rows(numbers: Array | slice) -> GateInputs:
        return GateInputs(inputs.evidence[numbers], inputs.context[numbers])

    def loss(params: Params, key: Array) -> Array:
        batch = jax.random.randint(key, (batch_size,), 0, count)
        logits = jnp.asarray(gate.apply({"params": params}, rows(batch), frequencies))
        penalised = [layer["kernel"] for layer in params.values()] + [params["by_row"]["bias"]]
        penalty = _PRIOR_PRECISION / 2 * sum(jnp.sum(weights**2) for weights in penalised)
        return cross_entropy(logits, y[batch]) + penalty / known_cells

    params = gate.init(initial_key, rows(slice(1)), frequencies)["params"]
    optimiser = optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, steps))
    params, losses = descend(training_key, loss, params, optimiser, steps)
    return params, FitInfo(losses, steps=steps, diverged=~all_finite(params))


def _soft_logit(p: Array) -> Array:
    """log(p / (1 - p)), bent so that it stays finite and increasing where p leaves (0, 1)."""
    on, off = (nn.softplus(_SHARPNESS * share) / _SHARPNESS + 1e-3 for share in (p, 1 - p))
    return jnp.log(on / off)
