"""The graph convolutional network, one for each fold. They train side by side, on the same batches.

    H = relu(((1 - s) X + s S X) W_1 + b_1)        P = sigmoid(H W_2 + b_2)

X holds the rows on the sphere, S is Eq. 1's graph, and s is the neighbours' share.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from mlgcn.graph.sparse import Graph
from mlgcn.methods.gcn_plus.folds import FOLDS
from mlgcn.numerics.matrices import AnyMatrix
from mlgcn.numerics.products import tall_product, transposed_copy
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.runtime.padding import next_power_of_two
from mlgcn.runtime.progress import report_traced

HIDDEN = 128
_NEIGHBOURS_SHARE = 0.3
_INPUT_LENGTH = 2.0
_LEARNING_RATE, _WEIGHT_DECAY = 0.02, 1.0
_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.2, 0.5
_BATCH_ROWS, _EPOCHS, _LEAST_STEPS = 128, 10, 100
# With more rows than this, decay and dropout fade, or the network would underfit them.
_MANY_ROWS = 6144
# Many rows get fewer epochs, once the steps times the inputs and outputs would exceed this.
_MOST_WORK = 2**20
_STEPS_PER_REPORT = 50
# Sparse rows are folded into at most so many columns, and all of them into so many cells.
_MOST_COLUMNS, _LEAST_COLUMNS, _MOST_CELLS = 4096, 128, 2**26


class Networks(NamedTuple):
    """All folds' W_1 [d, FOLDS h], b_1 [FOLDS h], W_2 [FOLDS, h, c] and b_2 [FOLDS, 1, c]."""

    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array


def sparse_input_width(n: int, d: int) -> int:
    """Returns the columns of X for n sparse training rows of d features."""
    affordable = next_power_of_two(_MOST_CELLS // n + 1) // 2
    return min(max(affordable, _LEAST_COLUMNS), _MOST_COLUMNS, d)


def slots_by_frequency(rarity: Array) -> Array:
    """Numbers the columns [d] from the most common, so that those share no input."""
    return jnp.zeros(len(rarity), jnp.int32).at[jnp.argsort(rarity)].set(jnp.arange(len(rarity)))


def narrowed(rows: AnyMatrix, slots: Array | None, width: int) -> Array:
    """Returns X [m, width]. Sparse columns are added up, with changing signs, by their `slots`."""
    if isinstance(rows, SideBySide):
        return jnp.hstack([rows.dense, narrowed(rows.sparse, slots, width - rows.dense.shape[1])])
    if not isinstance(rows, SparseRows):
        return rows
    assert slots is not None
    lap, column = jnp.divmod(slots[rows.columns], width)
    values = jnp.where(lap % 2, -rows.values, rows.values)
    return jnp.zeros((len(rows), width), rows.dtype).at[rows.owners(), column].add(values)


def convolve(queries: Array, graph: Graph, rows: Array) -> Array:
    """Returns (1 - s) X + s S X for queries [m, d], whose `graph` leads to the `rows` [n, d]."""
    around = SparseRows.of_equal_rows(graph.weights, graph.indices, len(rows)) @ rows
    return (1 - _NEIGHBOURS_SHARE) * queries + _NEIGHBOURS_SHARE * around


def train_networks(
    key: Array,
    inputs: Array,
    y: Array,
    allowed: Array,
    count: Array,
    frequencies: Array,
    stage: str | None = None,
) -> Networks:
    """Minimises each network's cross-entropy by AdamW, from the label frequencies.

    Args:
        key: For the first weights and for dropout.
        inputs: The convolved rows [n, d], in a random order.
        y: Their labels [n, c].
        allowed: The rows that each network learns from [FOLDS, n].
        count: How many rows are real.
        frequencies: Each network's [FOLDS, c].
        stage: Under which to report progress, if at all.
    """
    d, c, units = inputs.shape[1], y.shape[1], FOLDS * HIDDEN
    most_steps = max(_EPOCHS * _MANY_ROWS // _BATCH_ROWS, _MOST_WORK // (d + c))
    steps = jnp.clip(_EPOCHS * count // _BATCH_ROWS, _LEAST_STEPS, most_steps)
    scarcity = jnp.minimum(_MANY_ROWS / count, 1)
    input_dropout, hidden_dropout = _INPUT_DROPOUT * scarcity**2, _HIDDEN_DROPOUT * scarcity**2
    optimiser = optax.adamw(
        lambda step: _LEARNING_RATE * (1 + jnp.cos(jnp.pi * step / steps)) / 2,
        weight_decay=_WEIGHT_DECAY * scarcity,
        # Decay would pull the biases away from the label frequencies.
        mask=Networks(True, False, True, False),  # type: ignore[arg-type]
    )
    start_key, dropout_key = jax.random.split(key)

    def loss(networks: Networks, step: Array) -> Array:
        rows = (step * _BATCH_ROWS + jnp.arange(_BATCH_ROWS)) % count
        # Bytes take a quarter of the time of floats to draw.
        step_key = jax.random.fold_in(dropout_key, step)
        draws = jax.random.bits(step_key, (len(rows), d + HIDDEN), jnp.uint8)
        kept = jnp.tile(_kept(draws[:, d:], hidden_dropout), FOLDS)
        logits = _logits(networks, inputs[rows] * _kept(draws[:, :d], input_dropout), kept)
        counted = allowed[:, rows, None] & ~jnp.isnan(y[rows])
        losses = optax.sigmoid_binary_cross_entropy(logits, jnp.nan_to_num(y[rows]))
        return jnp.sum(losses, where=counted) / len(rows)

    def advance(step: Array, carry: tuple[Networks, optax.OptState]) -> tuple:
        if stage:
            report_traced(stage, step + 1, steps, every=_STEPS_PER_REPORT)
        networks, moments = carry
        updates, moments = optimiser.update(jax.grad(loss)(networks, step), moments, networks)
        return optax.apply_updates(networks, updates), moments

    start = Networks(
        jax.random.uniform(start_key, (d, units), minval=-1) / d**0.5,
        jnp.zeros(units),
        jnp.zeros((FOLDS, HIDDEN, c)),
        jax.scipy.special.logit(frequencies)[:, None],
    )
    return jax.lax.fori_loop(0, steps, advance, (start, optimiser.init(start)))[0]


def estimate(networks: Networks, inputs: Array) -> Array:
    """Returns every network's probabilities [FOLDS, m, c] for convolved rows [m, d]."""
    return jax.nn.sigmoid(_logits(networks, inputs))


def _logits(networks: Networks, inputs: Array, kept: Array | float = 1) -> Array:
    inputs = _INPUT_LENGTH * inputs
    before = tall_product(inputs, networks.hidden_weights, transposed_copy(inputs))
    hidden = (jax.nn.relu(before + networks.hidden_bias) * kept).reshape(len(inputs), FOLDS, -1)
    return hidden.swapaxes(0, 1) @ networks.output_weights + networks.output_bias


def _kept(draws: Array, rate: Array) -> Array:
    return (draws >= jnp.round(256 * rate)) / (1 - rate)
