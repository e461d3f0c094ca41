"""A graph convolutional network. The folds' networks train side by side, on the same batches.

    H = relu(((1 - s) X + s S X) W_1 + b_1)        P = sigmoid(H W_2 + b_2)

X holds the rows on the sphere, S is Eq. 1's graph, and s is the neighbours' share. The columns of
sparse rows are first hashed into fewer.
"""

from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from mlgcn.methods.gcn_plus.folds import FOLDS, Folds
from mlgcn.methods.gcn_plus.rows import Queries, TrainingRows, graph_of
from mlgcn.methods.gcn_plus.sources.source import FitSize, GateRows, Source
from mlgcn.nn.training import descent, run_epochs
from mlgcn.numerics.matrices import AnyMatrix
from mlgcn.numerics.products import tall_product, transposed_copy
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.portable import scorers
from mlgcn.runtime.progress import report_traced

_STARTING_WEIGHT = 2.0
_HIDDEN = 128
_INPUT_LENGTH = 2.0
_LEARNING_RATE, _WEIGHT_DECAY = 0.02, 1.0
_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.2, 0.5
_BATCH_ROWS, _EPOCHS, _LEAST_STEPS = 128, 10, 100
# With more rows than this, decay and dropout fade, or the network would underfit them.
_MANY_ROWS = 6144
# Many rows get fewer epochs, once the steps times the inputs and outputs would exceed this.
_MOST_WORK = 2**20
_STEPS_PER_REPORT = 50


class Layers(NamedTuple):
    """All folds' W_1 [d, FOLDS h], b_1 [FOLDS h], W_2 [FOLDS, h, c] and b_2 [FOLDS, 1, c]."""

    hidden_weights: Array
    hidden_bias: Array
    output_weights: Array
    output_bias: Array


class Networks(NamedTuple):
    """The fitted networks. The last two fields are for sparse rows, and are not saved.

    Attributes:
        layers: Their weights, in half precision.
        column_ranks: Each sparse column's rank, from the commonest [d], by which it is hashed.
        hashed_rows: The training rows as X [n, w].
    """

    layers: Layers
    column_ranks: Array | None = None
    hashed_rows: Array | None = None


class Network(Source, frozen=True):
    """The network's inputs.

    Attributes:
        k: The neighbours in its graph, or None for a network without the graph.
        neighbours_share: s.
        hashed_columns: How many inputs the sparse columns are added up into, or 0 to use none.
    """

    k: int | None
    neighbours_share: float
    hashed_columns: int

    name: ClassVar[str] = "network"

    @property
    def starting_weights(self) -> tuple[tuple[str, float], ...]:
        return (("network", _STARTING_WEIGHT),)

    def fit(
        self, key: Array, rows: TrainingRows, folds: Folds, gate_rows: GateRows
    ) -> tuple[Networks, Array]:
        state = self.restore(Networks(None), rows)  # type: ignore[arg-type]
        inputs = self._inputs(state, rows, gate_rows.queries)
        stage = rows.stage("training the network")
        layers = train(key, inputs, rows.y[folds.sample], folds, rows.frequencies, stage)

        def predict_fold(fold: Array) -> Array:
            return jax.nn.sigmoid(logits(layers, inputs[gate_rows.positions[fold]]))[fold]

        residuals = jax.lax.map(predict_fold, jnp.arange(FOLDS)) - rows.frequencies[:, None]
        # They are much of a saved model. Rounded here, they predict the same once it is loaded.
        rounded = jax.tree.map(lambda part: part.astype(jnp.float16), layers)
        return state._replace(layers=rounded), residuals.reshape(-1, 1, residuals.shape[-1])

    def estimate(self, state: Networks, rows: TrainingRows, queries: Queries) -> Array:
        probabilities = jax.nn.sigmoid(logits(state.layers, self._inputs(state, rows, queries)))
        return queries.average(probabilities - rows.frequencies[:, None])[:, None]

    def working_floats(self, size: FitSize) -> int:
        hashed = size.n * size.width if self.hashed_columns else 0
        # The inputs before and after the convolution; the weights, their gradient and two moments.
        return hashed + 3 * size.sample * size.width + 4 * FOLDS * _HIDDEN * (size.width + size.c)

    def to_save(self, state: Networks) -> Networks:
        return Networks(state.layers)

    def restore(self, state: Networks, rows: TrainingRows) -> Networks:
        if not self.hashed_columns:
            return state
        order = jnp.argsort(rows.placed.coder.statistics.rarity)
        ranks = jnp.zeros(len(order), jnp.int32).at[order].set(jnp.arange(len(order)))
        # The barrier makes a fit and a loaded model compile this alike, and so round it alike.
        hashed = jax.lax.optimization_barrier(self._hashed(rows.placed.sphere, ranks))
        return Networks(state.layers, ranks, hashed)

    def _inputs(self, state: Networks, rows: TrainingRows, queries: Queries) -> Array:
        """Returns (1 - s) X + s S X for the queries [m, w]."""
        own = self._hashed(queries.sphere, state.column_ranks)
        if self.k is None:
            return own
        x = jnp.asarray(rows.placed.sphere if state.hashed_rows is None else state.hashed_rows)
        graph = graph_of(queries.neighbours, self.k)
        around = SparseRows.of_equal_rows(graph.weights, graph.indices, len(x)) @ x
        return (1 - self.neighbours_share) * own + self.neighbours_share * around

    def _hashed(self, x: AnyMatrix, ranks: Array | None) -> Array:
        """Adds sparse columns up, with alternating signs. The commonest ones share no input."""
        if isinstance(x, SideBySide):
            return (
                jnp.hstack([x.dense, self._hashed(x.sparse, ranks)])
                if self.hashed_columns
                else x.dense
            )
        if not isinstance(x, SparseRows):
            return x
        assert ranks is not None
        lap, column = jnp.divmod(ranks[x.columns], self.hashed_columns)
        values = jnp.where(lap % 2, -x.values, x.values)
        return jnp.zeros((len(x), self.hashed_columns), x.dtype).at[x.owners(), column].add(values)


def train(
    key: Array, inputs: Array, y: Array, folds: Folds, frequencies: Array, stage: str | None = None
) -> Layers:
    """Minimises each network's cross-entropy by AdamW, starting from the label frequencies.

    Args:
        key: For the first weights and for dropout.
        inputs: The convolved rows [q, w], which start with the folds' sample.
        y: The sample's labels [s, c].
        folds: They say which rows each network learns from.
        frequencies: The label frequencies outside each fold [FOLDS, c].
        stage: The name under which to report progress, if at all.
    """
    d, c, count, allowed = inputs.shape[1], y.shape[1], folds.sample_size, folds.outside()
    most_steps = max(_EPOCHS * _MANY_ROWS // _BATCH_ROWS, _MOST_WORK // (d + c))
    steps = jnp.clip(_EPOCHS * count // _BATCH_ROWS, _LEAST_STEPS, most_steps)
    scarcity = jnp.minimum(_MANY_ROWS / count, 1)
    input_dropout, hidden_dropout = _INPUT_DROPOUT * scarcity**2, _HIDDEN_DROPOUT * scarcity**2
    optimiser = optax.adamw(
        lambda step: _LEARNING_RATE * (1 + jnp.cos(jnp.pi * step / steps)) / 2,
        weight_decay=_WEIGHT_DECAY * scarcity,
        # Decay would pull the biases away from the label frequencies.
        mask=Layers(True, False, True, False),  # type: ignore[arg-type]
    )
    start_key, dropout_key = jax.random.split(key)

    def loss(layers: Layers, step: Array) -> Array:
        batch = (step * _BATCH_ROWS + jnp.arange(_BATCH_ROWS)) % count
        # Bytes take a quarter of the time of floats to draw.
        step_key = jax.random.fold_in(dropout_key, step)
        draws = jax.random.bits(step_key, (len(batch), d + _HIDDEN), jnp.uint8)
        kept = jnp.tile(_dropout_mask(draws[:, d:], hidden_dropout), FOLDS)
        found = logits(layers, inputs[batch] * _dropout_mask(draws[:, :d], input_dropout), kept)
        counted = allowed[:, batch, None] & ~jnp.isnan(y[batch])
        losses = optax.sigmoid_binary_cross_entropy(found, jnp.nan_to_num(y[batch]))
        return jnp.sum(losses, where=counted) / len(batch)

    def advance(layers: Layers, moments: optax.OptState, step: Array) -> tuple:
        if stage:
            report_traced(stage, step + 1, steps, every=_STEPS_PER_REPORT)
        return descent(loss, optimiser)(layers, moments, step)

    start = Layers(
        jax.random.uniform(start_key, (d, FOLDS * _HIDDEN), minval=-1) / d**0.5,
        jnp.zeros(FOLDS * _HIDDEN),
        jnp.zeros((FOLDS, _HIDDEN, c)),
        jax.scipy.special.logit(frequencies)[:, None],
    )
    return run_epochs(advance, start, optimiser.init(start), steps).best


def logits(layers: Layers, inputs: Array, kept: Array | float = 1) -> Array:
    """Returns every network's logits [FOLDS, m, c] for convolved rows [m, w]."""
    inputs = _INPUT_LENGTH * inputs
    before = tall_product(inputs, layers.hidden_weights, transposed_copy(inputs))
    hidden = (jax.nn.relu(before + layers.hidden_bias) * kept).reshape(len(inputs), FOLDS, -1)
    return hidden.swapaxes(0, 1) @ layers.output_weights + layers.output_bias


def to_numpy(layers: Layers) -> list[scorers.Network]:
    """Returns each fold's network, for layers that are on the host."""
    hidden_weights = np.split(_INPUT_LENGTH * layers.hidden_weights, FOLDS, axis=1)
    hidden = map(scorers.Layer, hidden_weights, np.split(layers.hidden_bias, FOLDS))
    output = map(scorers.Layer, layers.output_weights, layers.output_bias[:, 0])
    return [scorers.Network.of(list(pair)) for pair in zip(hidden, output, strict=True)]


def _dropout_mask(draws: Array, rate: Array) -> Array:
    return (draws >= jnp.round(256 * rate)) / (1 - rate)
