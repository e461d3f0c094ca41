"""Training a network that gives a teacher's scores, and needs no training row.

A graph model nearly repeats the labels of its own rows, so its scores on those, or close to those,
say little about new ones. The student therefore learns from *blended rows*, each of which takes
every column from another of a training row's nearest neighbours.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from scipy.sparse import csr_array, vstack
from sklearn.neighbors import NearestNeighbors

from mlgcn.methods.gcn_plus import codes
from mlgcn.methods.gcn_plus.pilot import MOST_PILOT_ROWS, Pilot
from mlgcn.nn import sparse_layer
from mlgcn.numerics.matrices import Matrix, map_values, take_rows
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.portable.number_code import ColumnStatistics
from mlgcn.portable.scorers import Layer, Network
from mlgcn.runtime.compilation import Effort, call
from mlgcn.runtime.progress import report_traced
from mlgcn.validation import Features, labelled_rows

# A blended row is made of this many neighbours: the first number and the second in turn.
_DONORS = (4, 16)
_BLENDS_PER_ROW, _LEAST_BLENDS, _MOST_BLENDS, _MOST_BLENDED_VALUES = 4, 20_000, 60_000, 2**25
_MOST_SOURCE_ROWS = 20_000

_HIDDEN, _HIDDEN_IF_SPARSE, _INPUT_LENGTH = 512, 256, 4.0
_BATCH_ROWS, _EPOCHS = 256, 15
_LEARNING_RATE, _WEIGHT_DECAY, _WARM_UP = 0.01, 0.1, 0.05
_STEPS_PER_REPORT = 100


def train_student(
    teach: Callable[[Features], np.ndarray], x: Features, y: np.ndarray, seed: int
) -> Network:
    """Returns a network whose probabilities are near those that `teach` gives.

    Args:
        teach: Maps prepared rows [m, d] to the teacher's probabilities [m, c].
        x: The teacher's prepared training rows [n, d].
        y: Their labels [n, c], which only decide how the numbers are coded.
        seed: For the blended rows and the network.
    """
    rng = np.random.RandomState(seed)
    sample = rng.permutation(len(y))[:_MOST_SOURCE_ROWS]
    x, y = x[sample], y[sample]
    blends = blended_rows(rng, x)
    tried = np.flatnonzero(labelled_rows(y))[:MOST_PILOT_ROWS]
    pilot = Pilot(*jax.device_put((tried, np.ones(len(tried), bool), y[tried])))
    harmonics = codes.affordable_harmonics(*blends.shape)
    code = call(_measure, _for_jax(x), pilot, effort=Effort.QUICK, harmonics=harmonics)
    trained = call(_train, jax.random.key(seed), code, _for_jax(blends), teach(blends))
    code, (weights, others) = jax.device_get((code, trained))
    # The first layer of sparse rows is large, and only a few of its rows are read at a time.
    weights = (_INPUT_LENGTH * weights).astype(
        np.float32 if isinstance(x, np.ndarray) else np.float16
    )
    layers = [Layer(weights, others.hidden_bias), Layer(others.weights, others.bias)]
    return Network.of(layers, code)


def blended_rows(rng: np.random.RandomState, x: Features) -> Features:
    """Returns new rows, each of which takes every column from one of a row's nearest neighbours."""
    (n, d), stored = x.shape, csr_array(x)
    wanted = np.clip(_BLENDS_PER_ROW * n, _LEAST_BLENDS, _MOST_BLENDS)
    row_values = d if isinstance(x, np.ndarray) else stored.nnz // n + 1
    blocks = min(wanted, _MOST_BLENDED_VALUES // row_values) // _BATCH_ROWS + 1
    centred = x - x.mean(axis=0) if isinstance(x, np.ndarray) else x
    search = NearestNeighbors(n_neighbors=min(max(_DONORS), n), metric="cosine").fit(centred)
    neighbours = search.kneighbors(centred, return_distance=False)
    # Each new row reads its columns' donors from another stretch of this table.
    draws = rng.randint(2**15, size=2 * max(d, 2**16), dtype=np.int16)

    def block(number: int) -> csr_array:
        donors = neighbours[rng.randint(n, size=_BATCH_ROWS), : _DONORS[number % len(_DONORS)]]
        cells, k = stored[donors.ravel()].tocoo(), donors.shape[1]
        rows, donor = np.divmod(cells.row, k)
        shifts = rng.randint(len(draws) - d, size=_BATCH_ROWS)
        is_taken = draws[shifts[rows] + cells.col] % k == donor
        values, rows, columns = (part[is_taken] for part in (cells.data, rows, cells.col))
        return csr_array((values, (rows, columns)), (_BATCH_ROWS, d))

    blends = vstack(list(map(block, range(blocks))), format="csr")
    return blends.toarray() if isinstance(x, np.ndarray) else blends


def _for_jax(x: Features) -> Any:
    return x if isinstance(x, np.ndarray) else SparseRows.from_scipy(x)


def _measure(x: Matrix, pilot: Pilot, harmonics: int) -> ColumnStatistics:
    return codes.measure(x, jnp.ones(len(x), bool), harmonics, False, pilot)


class _Others(NamedTuple):
    """All but the first layer's weights: its bias, and the last layer's `weights` and `bias`."""

    hidden_bias: Array
    weights: Array
    bias: Array


class _Training(NamedTuple):
    """The `first` layer's weights, the `others`, and the optimiser's moments of each."""

    first: sparse_layer.Weights
    first_moments: Any
    others: _Others
    other_moments: Any


def _train(key: Array, code: ColumnStatistics, x: Matrix, targets: Array) -> tuple[Array, _Others]:
    """Minimises the cross-entropy with the `targets` [m, c] by AdamW, and returns the weights."""
    inputs = map_values(lambda v: _INPUT_LENGTH * v, codes.unit_rows(codes.encode(code, x)))
    start_key, order_key = jax.random.split(key)
    epochs = jnp.tile(jnp.arange(len(inputs)), (_EPOCHS, 1))
    batches = jax.random.permutation(order_key, epochs, 1, independent=True).reshape(
        -1, _BATCH_ROWS
    )
    steps = len(batches)
    rate = optax.warmup_cosine_decay_schedule(0, _LEARNING_RATE, int(_WARM_UP * steps), steps)
    optimiser = optax.adamw(rate, weight_decay=_WEIGHT_DECAY)

    def loss(sums: Array, others: _Others, rows: Array) -> Array:
        logits = jax.nn.relu(sums + others.hidden_bias) @ others.weights + others.bias
        return optax.sigmoid_binary_cross_entropy(logits, targets[rows]).mean()

    def descend(weights: Any, moments: Any, gradient: Any) -> tuple[Any, Any]:
        updates, moments = optimiser.update(gradient, moments, weights)
        return optax.apply_updates(weights, updates), moments

    def step(number: Array, now: _Training) -> _Training:
        report_traced("training the student", number + 1, steps, every=_STEPS_PER_REPORT)
        x: Any = take_rows(inputs, rows := batches[number], distinct=True)
        slopes, gradient = jax.grad(loss, (0, 1))(now.first.apply(x), now.others, rows)
        if isinstance(x, SparseRows):
            first, moments = sparse_layer.descend(
                now.first, now.first_moments, x, slopes, rate(number), _WEIGHT_DECAY
            )
        else:
            weights, moments = descend(now.first.stored, now.first_moments, x.T @ slopes)
            first = now.first._replace(stored=weights)
        return _Training(first, moments, *descend(now.others, now.other_moments, gradient))

    end = jax.lax.fori_loop(0, steps, step, _start(start_key, inputs, targets, optimiser))
    return end.first.whole(), end.others


def _start(
    key: Array, inputs: Matrix, targets: Array, optimiser: optax.GradientTransformation
) -> _Training:
    """Returns random weights, with biases that give the labels' frequencies."""
    (m, d), is_sparse = inputs.shape, isinstance(inputs, SparseRows)
    hidden = _HIDDEN_IF_SPARSE if is_sparse else _HIDDEN
    first_key, last_key = jax.random.split(key)
    first = sparse_layer.start_weights(first_key, d, hidden, d)
    others = _Others(
        jnp.zeros(hidden),
        jax.random.uniform(last_key, (hidden, targets.shape[1]), minval=-1) / hidden**0.5,
        jax.scipy.special.logit((targets.sum(axis=0) + 0.5) / (m + 1)),
    )
    moments = sparse_layer.start_moments(d) if is_sparse else optimiser.init(first.stored)
    return _Training(first, moments, others, optimiser.init(others))
