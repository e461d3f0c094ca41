"""The last steps of `gcn_plus`: the gate, which weighs its sources, and the update for repeats."""

from typing import NamedTuple

from .operations import Array, Operations

# All weights learn at one rate, so these gains set how far each kind can move the result.
MIXTURE_GAIN, _LABEL_MIXING_GAIN, _SLOPE_GAIN, _OFFSET_GAIN = 0.3, 2.0, 0.3, 0.6
_STARTING_SHARE_OF_LOG_ODDS = 0.5
# Platt scaling pivots on this typical value of the log odds.
_PIVOT = -4.0
# A row's total score, as a multiple of the usual one, is cut off here.
_MOST_TOTAL = 9
_SHARPNESS = 30
_TINY = 1e-20


class Evidence(NamedTuple):
    """What the gate reads for m rows.

    Attributes:
        frequencies: The label frequencies among the rows that the sources learned from [m, c].
        residuals: What each of e estimates adds to those [m, e, c].
        row_features: From `GatePlan.row_features` [m, u].
        log_odds: The estimate of the source that gives log odds [m, c], if there is one.
    """

    frequencies: Array
    residuals: Array
    row_features: Array
    log_odds: Array = None


class Weights(NamedTuple):
    """What the gate learns. At zero, they leave the average under the starting weights.

    Attributes:
        by_row: From the row features and a constant, to the estimates' weights [u + 1, e].
        by_label: From a label's rarity to the same [e].
        hidden: The calibration's first layer, less its random start [u + 5, h].
        output: Its second layer [h].
        label_mixing: From each label's residual to the others' [c, c], if labels are mixed.
        label_scaling: If not, a slope and an offset on each label's logit [2, c].
        log_odds_share: The share of the log odds in the result, less its start.
        platt: Each label's corrections to the slope and the offset of the log odds [2, c].
    """

    by_row: Array
    by_label: Array
    hidden: Array
    output: Array
    label_mixing: Array = None
    label_scaling: Array = None
    log_odds_share: Array = None
    platt: Array = None


class Gate(NamedTuple):
    """The fitted gate.

    Attributes:
        weights: The weights learned from all folds.
        weights_by_fold: The weights learned without each fold, with a first axis of folds. Only
            the training rows' own scores need them.
        starting_weights: The estimates' weights before any learning [e].
        hidden_start: The calibration's random first layer [u + 5, h].
        mean_row_features: The mean of the row features in training [u].
    """

    weights: Weights
    weights_by_fold: Weights | None
    starting_weights: Array
    hidden_start: Array
    mean_row_features: Array


def logits(ops: Operations, gate: Gate, evidence: Evidence) -> Array:
    """Turns the evidence into logits [m, c], in four steps.

    1. r_j = sum_e w_e residual_ej, where w >= 0 is linear in the row features and in label j's
       rarity. A negative w would invert the labels of a row that repeats a training row.
    2. p = frequencies + r (I + M), so that labels borrow from each other.
    3. The logit of p is mixed with any log odds, which are scaled for each label as by Platt.
    4. A small network corrects the result, which calibrates it.
    """
    xp, weights, c = ops.xp, gate.weights, evidence.frequencies.shape[1]
    prior_logits = soft_logit(ops, evidence.frequencies)
    rarity = (prior_logits - prior_logits.mean(axis=1, keepdims=True))[:, None] / 2
    centred = evidence.row_features - gate.mean_row_features
    features = xp.pad(centred, ((0, 0), (0, 1)), constant_values=1)
    by_row, by_label = features @ weights.by_row, weights.by_label[:, None] * rarity
    mixture = gate.starting_weights[:, None] + MIXTURE_GAIN * (by_row[:, :, None] + by_label)
    residual = xp.sum(xp.maximum(mixture, 0.0) * evidence.residuals, axis=1)

    if weights.label_mixing is not None:
        residual += _LABEL_MIXING_GAIN / c * residual @ weights.label_mixing
    p = evidence.frequencies + residual
    result = soft_logit(ops, p)
    if weights.label_scaling is not None:
        slope, offset = weights.label_scaling
        result += _SLOPE_GAIN * slope * (result - prior_logits) + _OFFSET_GAIN * offset

    if evidence.log_odds is not None:
        slope, offset = weights.platt
        odds = evidence.log_odds + slope * (evidence.log_odds - _PIVOT) + offset
        # Near 0, p is mostly noise, whereas log odds still rank the unlikely labels.
        share = _STARTING_SHARE_OF_LOG_ODDS + MIXTURE_GAIN * weights.log_odds_share
        result += share * (odds - result)

    # The row's best and total scores let labels compete, as when only one can be true.
    fixed = ops.stop_gradient(p)
    total = xp.minimum(fixed.sum(axis=1) / evidence.frequencies.sum(axis=1), _MOST_TOTAL)
    of_row = xp.column_stack([2 * fixed.max(axis=1) - 1, total - 1, features])
    layer = gate.hidden_start + weights.hidden
    hidden = (
        layer[0, :, None] * result[:, None] / 2
        + layer[1, :, None] * rarity
        + (of_row @ layer[2:])[:, :, None]
    )
    return result + xp.sum(weights.output[:, None] * (hidden * ops.sigmoid(hidden)), axis=1)


def soft_logit(ops: Operations, p: Array) -> Array:
    """log(p / (1 - p)), bent so that it stays finite and increasing where p leaves (0, 1)."""
    on, off = (ops.softplus(_SHARPNESS * share) / _SHARPNESS + 1e-3 for share in (p, 1 - p))
    return ops.xp.log(on / off)


class Repeats(NamedTuple):
    """The `radius` within which rows are copies, and the `trust` in the labels of one copy."""

    radius: Array
    trust: Array

    def closeness(self, ops: Operations, distances: Array) -> Array:
        """Returns how far rows at these squared distances count as copies, from 0 to 1."""
        return ops.xp.maximum(1 - (distances / self.radius) ** 2, 0) ** 2

    def update(self, ops: Operations, logits: Array, positives: Array, negatives: Array) -> Array:
        """Adds to the logits the summed closeness of the copies with each label, and without."""
        on = ops.sigmoid(logits) + self.trust * positives
        off = ops.sigmoid(-logits) + self.trust * negatives
        return ops.xp.log(on + _TINY) - ops.xp.log(off + _TINY)


def shortfalls(ops: Operations, margins: Array) -> Array:
    """Returns the mean squared amount [m, 1] by which `margins` [m, c] fall short of 1 or -1."""
    return (ops.xp.maximum(1 - abs(margins), 0) ** 2).mean(axis=1, keepdims=True)
