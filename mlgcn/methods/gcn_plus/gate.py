"""Training the gate, whose formula is in `portable.gate`.

It weighs the sources by how noisy and isolated a row looks, and how rare a label is. It never sees
the features, so it is small and needs little data however many of those there are. Like the
sources, it is also fitted without each fold, for the training rows' out-of-fold scores.
"""

import math

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from mlgcn.methods.gcn_plus.folds import FOLDS
from mlgcn.methods.gcn_plus.rows import Queries
from mlgcn.nn.losses import cross_entropy
from mlgcn.nn.training import run_epochs
from mlgcn.numerics.diagnostics import FitInfo
from mlgcn.portable import gate as portable_gate
from mlgcn.portable.gate import MIXTURE_GAIN, Evidence, Gate, Weights
from mlgcn.portable.operations import Operations

JAX = Operations(jnp, jax.nn.sigmoid, jax.nn.softplus, jax.lax.stop_gradient)

# A row's noise gives two features: noise / 0.05, and 2 exp(-noise / 0.02).
_NOISE_UNIT, _CLEAN_SCALE = 0.05, 0.02
# These keep the logarithms of lengths and of distances finite.
_SHORTEST, _NEAREST, _FARTHEST = 0.1, 0.01, 4

_ROW_FEATURES, _HIDDEN = 5, 8
# The calibration also reads a label's logit and rarity, and the row's best and total score.
_CALIBRATION_INPUTS = 4
_USUAL_SILU_SLOPE, _LEAST_SLOPE = 0.5, 0.5

_LEARNING_RATE = 0.04
_MOST_PARTS, _MOST_PART_ROWS, _LEAST_PART_ROWS, _BATCH_CELLS = 4, 64, 32, 8192
# A Gaussian prior around the start, so that few training labels leave a plain average.
_PRIOR_PRECISION = 3.0


class GatePlan(msgspec.Struct, frozen=True):
    """The part of the plan that says what the gate reads and learns.

    Attributes:
        reads_rows: Whether its weights depend on the row at all.
        isolation_rank: It reads the distances of the nearest neighbour and of the one at this
            rank; or, with None, no distances.
        mixes_labels: Whether labels borrow from each other. If not, each is rescaled instead.
    """

    reads_rows: bool
    isolation_rank: int | None
    mixes_labels: bool

    def row_features(self, queries: Queries) -> Array:
        """Returns how noisy, how long and how isolated each row is [m, 5]; 0 for what is unread."""
        if not self.reads_rows:
            return jnp.zeros((len(queries.frequencies), _ROW_FEATURES))
        distances = queries.labelled_neighbours.distances
        ranks = jnp.array([0, min(self.isolation_rank or 0, distances.shape[1] - 1)])
        isolation = jnp.log(jnp.minimum(distances[:, ranks], _FARTHEST) + _NEAREST)
        features = [
            queries.noise / _NOISE_UNIT,
            2 * jnp.exp(-queries.noise / _CLEAN_SCALE),
            jnp.log(queries.squared_lengths + _SHORTEST),
            isolation * (self.isolation_rank is not None),
        ]
        return jnp.column_stack(features)


def logits(gate: Gate, evidence: Evidence) -> Array:
    """Turns the evidence into logits [m, c]."""
    return portable_gate.logits(JAX, gate, evidence)


def out_of_fold_logits(gate: Gate, evidence: Evidence, folds: Array) -> Array:
    """Returns the logits [m, c] of training rows, from the gates that never saw their `folds`."""
    by_fold = jax.vmap(lambda weights: logits(gate._replace(weights=weights), evidence))
    return by_fold(gate.weights_by_fold)[folds, jnp.arange(len(folds))]


def logits_by_fold(gate: Gate, evidence: Evidence) -> Array:
    """Like `out_of_fold_logits` [FOLDS, p, c], for evidence with a first axis of FOLDS."""
    return jax.vmap(lambda weights, of_fold: logits(gate._replace(weights=weights), of_fold))(
        gate.weights_by_fold, evidence
    )


def usual_weights(gate: Gate) -> np.ndarray:
    """Returns the estimates' weights [e] for a usual row and label."""
    start, learned = np.asarray(gate.starting_weights), np.asarray(gate.weights.by_row)[-1]
    return np.maximum(start + MIXTURE_GAIN * learned, 0)


def batch_shape(c: int) -> tuple[int, int]:
    """Returns how many parts a training batch has for c labels, and the rows of each."""
    rows = min(max(_BATCH_CELLS // c, _LEAST_PART_ROWS), _MOST_PART_ROWS)
    return min(math.ceil(_BATCH_CELLS / c / rows), _MOST_PARTS), rows


def train_gate(
    plan: GatePlan,
    starting_weights: Array,
    evidence: Evidence,
    y: Array,
    batches: Array,
    known_cells: Array,
) -> tuple[Gate, FitInfo]:
    """Minimises the cross-entropy with the labels `y` [m, c] by Adam, for five gates at once.

    Args:
        plan: What the gate learns.
        starting_weights: The estimates' weights before any learning [e].
        evidence: Out of fold, for the m rows. The folds have equal parts of them, in order.
        y: Their labels.
        batches: The rows of each step [steps, parts, b]. To save time, the four gates that leave
            out a fold get only the first part.
        known_cells: How many independent labels the training rows have. The prior fades with it.
    """
    (_, e, c), u = evidence.residuals.shape, evidence.row_features.shape[1]
    steps, parts, _ = batches.shape
    inputs, has_log_odds = _CALIBRATION_INPUTS + u + 1, evidence.log_odds is not None
    start = Weights(
        jnp.zeros((u + 1, e)),
        jnp.zeros(e),
        jnp.zeros((inputs, _HIDDEN)),
        jnp.zeros(_HIDDEN),
        label_mixing=jnp.zeros((c, c)) if plan.mixes_labels else None,
        label_scaling=None if plan.mixes_labels else jnp.zeros((2, c)),
        log_odds_share=jnp.zeros(()) if has_log_odds else None,
        platt=jnp.zeros((2, c)) if has_log_odds else None,
    )
    # As one vector, the weights take a fraction of the time to compile.
    zeros, unravel = ravel_pytree(start)
    gate = Gate(
        start,
        start,
        starting_weights,
        jnp.array(np.random.RandomState(0).standard_normal((inputs, _HIDDEN)) / inputs**0.5),
        evidence.row_features[batches[0].ravel()].mean(axis=0),
    )
    optimiser = optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, steps))

    def loss(vector: Array, held_fold: Array, rows: Array) -> Array:
        batch = jax.tree.map(lambda part: part[rows], evidence)
        learned = gate._replace(weights=unravel(vector))
        is_held = rows // (len(y) // FOLDS) == held_fold
        labels = jnp.where(is_held[:, None], jnp.nan, y[rows])
        prior = _PRIOR_PRECISION / 2 * vector @ vector / known_cells
        return cross_entropy(logits(learned, batch), labels) + prior + _inversion(learned)

    # Gates 0 to 3 each leave out their fold. Gate 4 leaves out none, and runs once for each part.
    gates, part_of = np.r_[:FOLDS, [FOLDS] * parts], np.r_[[0] * FOLDS, :parts]

    def step(vectors: Array, moments: optax.OptState, number: Array) -> tuple:
        rows = batches[number][part_of]
        values, gradients = jax.vmap(jax.value_and_grad(loss))(vectors[gates], gates, rows)
        of_whole = gradients[FOLDS:].mean(axis=0)
        updates, moments = optimiser.update(jnp.vstack([gradients[:FOLDS], of_whole]), moments)
        return vectors + updates, moments, values[FOLDS:].mean()

    first = jnp.tile(zeros, (FOLDS + 1, 1))
    vectors, _, info = run_epochs(step, first, optimiser.init(first), steps)
    weights, weights_by_fold = unravel(vectors[FOLDS]), jax.vmap(unravel)(vectors[:FOLDS])
    return gate._replace(weights=weights, weights_by_fold=weights_by_fold), info


def _inversion(gate: Gate) -> Array:
    """Penalises a calibration whose slope would turn the scores upside down.

    A fold's labels are rarer where the other folds' are commoner, so useless sources invite that.
    """
    from_logit = (gate.hidden_start + gate.weights.hidden)[0] / 2
    slope = 1 + _USUAL_SILU_SLOPE * gate.weights.output @ from_logit
    return jax.nn.relu(_LEAST_SLOPE - slope) ** 2
