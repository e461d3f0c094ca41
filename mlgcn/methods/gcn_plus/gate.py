"""The gate: it weighs the evidence by how noisy and isolated a row looks, and how rare a label is.

It never sees the features, so it is small and needs little data however many of those there are.
Like the members, it is also fitted without each fold, for the scores of the training rows.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from mlgcn.methods.gcn_plus.folds import FOLDS
from mlgcn.nn.losses import cross_entropy
from mlgcn.numerics.diagnostics import FitInfo, all_finite

_MIXTURE_GAIN = 0.3
_MARGINS_SHARE = 0.5
# The log odds on a machine's negative margin, near which most rows lie. Its slope turns about them.
_PIVOT = -4.0
_HIDDEN = 8
_LEARNING_RATE = 0.04
_MOST_PARTS, _MOST_PART_ROWS, _LEAST_PART_ROWS, _BATCH_CELLS = 4, 64, 32, 8192
# A Gaussian prior around the start, so that few training labels leave a plain average.
_PRIOR_PRECISION = 3.0
_MOST_BORROWING_LABELS, _BORROWING_GAIN = 32, 2.0
_SLOPE_GAIN, _OFFSET_GAIN = 0.3, 0.6
_SHARPNESS = 30
# A row's total score, as a multiple of the usual one, is cut off here.
_MOST_TOTAL = 9
_CUES_PER_LABEL = 4


class Evidence(NamedTuple):
    """What the gate reads for m rows.

    Attributes:
        frequencies: Each label's, among the rows that the evidence comes from [m, c].
        shifts: What each of e sources adds to those [m, e, c].
        context: How noisy and how isolated each row looks [m, u].
        margins: The linear machines' log odds [m, c], if there are such machines.
    """

    frequencies: Array
    shifts: Array
    context: Array
    margins: Array | None = None


class Weights(NamedTuple):
    """What the gate learns. At zero they leave the average under the starting shares.

    Attributes:
        by_row: From the context and a constant, to the sources' weights [u + 1, e].
        by_label: From a label's rarity to the same [e].
        hidden: The calibration's first layer, less its random start [u + 5, h].
        output: Its second [h].
        borrowing: From each label's shift to the others' [c, c], if there are few labels.
        own: If there are many, each one's slope and offset on its logit instead [2, c].
        margins: The share of the machines' log odds in the result, less its start.
        platt: What is added to each label's slope of 1, and to its offset of 0, on those [2, c].
    """

    by_row: Array
    by_label: Array
    hidden: Array
    output: Array
    borrowing: Array | None = None
    own: Array | None = None
    margins: Array | None = None
    platt: Array | None = None


class Gate(NamedTuple):
    """The `weights`, and what they act on.

    Attributes:
        weights: Learned from all folds.
        shares: The sources' starting weights [e].
        hidden_start: The calibration's random first layer [u + 5, h].
        usual_context: The mean in training [u].
        left_out: The weights learned without each fold, with a first axis of FOLDS.
        rarity: Each label's [c], in models of revision 2, whose mixture may also be negative.
    """

    weights: Weights
    shares: Array
    hidden_start: Array
    usual_context: Array
    left_out: Weights | None = None
    rarity: Array | None = None


def logits(gate: Gate, evidence: Evidence) -> Array:
    """Turns the evidence into logits [m, c], in three steps.

    1. shift_j = sum_e w_e shift_ej, where w >= 0 is linear in the row's context and the label's
       rarity. A negative w would invert the labels of a row that repeats a training row.
    2. p = frequencies + shift (I + M), so that a few labels borrow from each other.
    3. A small network corrects the logit of p, which calibrates it. For text, that logit is first
       mixed with the machines' log odds, scaled for each label as by Platt.
    """
    weights, c = gate.weights, evidence.frequencies.shape[1]
    usual = soft_logit(evidence.frequencies)
    rarity, least = (usual - usual.mean(axis=1, keepdims=True))[:, None] / 2, 0.0
    if gate.rarity is not None:
        rarity, least = gate.rarity, -jnp.inf
    context = jnp.pad(evidence.context - gate.usual_context, ((0, 0), (0, 1)), constant_values=1)
    by_row, by_label = context @ weights.by_row, weights.by_label[:, None] * rarity
    mixture = gate.shares[:, None] + _MIXTURE_GAIN * (by_row[:, :, None] + by_label)
    shift = jnp.sum(jnp.maximum(mixture, least) * evidence.shifts, axis=1)
    if weights.borrowing is not None:
        shift += _BORROWING_GAIN / c * shift @ weights.borrowing
    blend = evidence.frequencies + shift
    plain = soft_logit(blend)
    if weights.own is not None:
        slope, offset = weights.own
        plain += _SLOPE_GAIN * slope * (plain - usual) + _OFFSET_GAIN * offset
    if evidence.margins is not None and weights.margins is not None and weights.platt is not None:
        slope, offset = weights.platt
        odds = evidence.margins + slope * (evidence.margins - _PIVOT) + offset
        # Near 0 the blend is mostly noise, where margins still tell the unlikely from the absurd.
        plain += (_MARGINS_SHARE + _MIXTURE_GAIN * weights.margins) * (odds - plain)

    # The row's best and total scores let labels compete, as when only one can be true.
    fixed = jax.lax.stop_gradient(blend)
    total = jnp.minimum(fixed.sum(axis=1) / evidence.frequencies.sum(axis=1), _MOST_TOTAL)
    of_row = jnp.column_stack([2 * fixed.max(axis=1) - 1, total - 1, context])
    layer = gate.hidden_start + weights.hidden
    hidden = (
        layer[0, :, None] * plain[:, None] / 2
        + layer[1, :, None] * rarity
        + (of_row @ layer[2:])[:, :, None]
    )
    return plain + jnp.sum(weights.output[:, None] * jax.nn.silu(hidden), axis=1)


def left_out_logits(gate: Gate, evidence: Evidence, folds: Array) -> Array:
    """Returns the logits [m, c] of training rows, from the gates that never saw their `folds`."""
    if gate.left_out is None:
        return logits(gate, evidence)
    each = jax.vmap(lambda weights: logits(gate._replace(weights=weights), evidence))(gate.left_out)
    return each[folds, jnp.arange(len(folds))]


def batch_shape(c: int) -> tuple[int, int]:
    """Returns the parts of one training step for c labels, and the rows of each."""
    rows = min(max(_BATCH_CELLS // c, _LEAST_PART_ROWS), _MOST_PART_ROWS)
    return min(math.ceil(_BATCH_CELLS / c / rows), _MOST_PARTS), rows


def train_gate(
    shares: Array, evidence: Evidence, y: Array, batches: Array, known_cells: Array
) -> tuple[Gate, FitInfo]:
    """Minimises the cross-entropy with the labels `y` [m, c] by Adam.

    Args:
        shares: The sources' starting weights [e].
        evidence: For the m rows, none of it from their own labels. Each fold has an equal part.
        y: Their labels.
        batches: The rows of each step [steps, parts, b]. To save time, a gate that leaves out a
            fold gets only the first part.
        known_cells: How many distinct labels they repeat, which sets the strength of the prior.
    """
    (_, e, c), u = evidence.shifts.shape, evidence.context.shape[1]
    steps, parts, _ = batches.shape
    cues = _CUES_PER_LABEL + u + 1
    borrows, has_margins = c <= _MOST_BORROWING_LABELS, evidence.margins is not None
    start = Weights(
        jnp.zeros((u + 1, e)),
        jnp.zeros(e),
        jnp.zeros((cues, _HIDDEN)),
        jnp.zeros(_HIDDEN),
        borrowing=jnp.zeros((c, c)) if borrows else None,
        own=None if borrows else jnp.zeros((2, c)),
        margins=jnp.zeros(()) if has_margins else None,
        platt=jnp.zeros((2, c)) if has_margins else None,
    )
    # As one vector, the weights take a fraction of the time to compile.
    zeros, unravel = ravel_pytree(start)
    gate = Gate(
        start,
        shares / shares.sum(),
        jnp.array(np.random.RandomState(0).standard_normal((cues, _HIDDEN)) / cues**0.5),
        evidence.context[batches[0].ravel()].mean(axis=0),
    )
    optimiser = optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, steps))

    def loss(vector: Array, unseen_fold: Array, rows: Array) -> Array:
        batch = jax.tree.map(lambda part: part[rows], evidence)
        found = logits(gate._replace(weights=unravel(vector)), batch)
        is_unseen = rows // (len(y) // FOLDS) == unseen_fold
        labels = jnp.where(is_unseen[:, None], jnp.nan, y[rows])
        return cross_entropy(found, labels) + _PRIOR_PRECISION / 2 * vector @ vector / known_cells

    # The gate of all folds comes last, once for each part.
    owners, taken = np.r_[:FOLDS, [FOLDS] * parts], np.r_[[0] * FOLDS, :parts]

    def step(carry: tuple[Array, optax.OptState], rows: Array) -> tuple[tuple, Array]:
        vectors, moments = carry
        values, gradients = jax.vmap(jax.value_and_grad(loss))(vectors[owners], owners, rows[taken])
        of_whole = gradients[FOLDS:].mean(axis=0)
        updates, moments = optimiser.update(jnp.vstack([gradients[:FOLDS], of_whole]), moments)
        return (vectors + updates, moments), values[FOLDS:].mean()

    first = jnp.tile(zeros, (FOLDS + 1, 1))
    (vectors, _), losses = jax.lax.scan(step, (first, optimiser.init(first)), batches)
    weights, left_out = unravel(vectors[FOLDS]), jax.vmap(unravel)(vectors[:FOLDS])
    info = FitInfo(losses, steps=steps, diverged=~all_finite(vectors))
    return gate._replace(weights=weights, left_out=left_out), info


def soft_logit(p: Array) -> Array:
    """log(p / (1 - p)), bent so that it stays finite and increasing where p leaves (0, 1)."""
    on, off = (jax.nn.softplus(_SHARPNESS * share) / _SHARPNESS + 1e-3 for share in (p, 1 - p))
    return jnp.log(on / off)
