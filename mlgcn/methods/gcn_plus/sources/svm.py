"""For text: a linear model for each label, which needs no training row once it is fitted.

It is a blend of two support vector machines, which scikit-learn's liblinear fits on the host:

    min over w, b of  C sum_i max(0, 1 - s_i (w . x_i + b))^2  +  sum_j w_j^2 / (2 v_j)

s is +1 or -1, and v_j says how far column j may count. For the first machine it is the column's
relevance to that label, so the label relies on its own few words. For the second it is the
relevance to all labels, which helps where the labels are rare or noisy. The rows' out-of-fold
margins decide the blend, and how a margin becomes log odds.
"""

from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse import csr_array

from mlgcn.methods.gcn_plus.folds import FOLDS, Folds
from mlgcn.methods.gcn_plus.relevance import relevance, z_scores
from mlgcn.methods.gcn_plus.rows import Queries, TrainingRows
from mlgcn.methods.gcn_plus.sources.source import FitSize, GateRows, Source
from mlgcn.methods.state import PerRow
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.runtime.progress import reporting
from mlgcn.validation import labelled_rows

_OWN_C, _SHARED_C = 0.5, 0.25
_LEAST_Z, _OWN_POWER = 0.1, 0.75
_TOLERANCE = 1.0
# A Gaussian prior on each machine's slope, from a margin to log odds.
_USUAL_SLOPE, _SLOPE_SPREAD = 2.0, 2.0
# A machine with less of the blend than this is left out.
_LEAST_SHARE = 0.1
_MOST_BLENDED_CELLS = 2**19


class Machines(NamedTuple):
    """The blended machines. A row's margins are x w + b, and its log odds slope x margin + offset.

    Attributes:
        weights: w [d, c], in half precision.
        biases: b [c].
        slope: One number.
        offsets: One for each label [c].
        out_of_fold: Each training row's margins [n, c] from the machines that never saw its fold.
        in_sample: Its margins from these machines [n, c]. Neither of the two is saved.
    """

    weights: Array
    biases: Array
    slope: Array
    offsets: Array
    out_of_fold: PerRow | None = None
    in_sample: PerRow | None = None

    def margins(self, queries: Queries) -> Array:
        """Returns the margins [m, c] of new rows, or the out-of-fold ones of training rows."""
        if queries.origins is None:
            return queries.sphere @ self.weights + self.biases
        assert self.out_of_fold is not None
        return self.out_of_fold[queries.origins]


class LinearSVM(Source, frozen=True):
    """Its log odds also enter the gate as a probability, with this starting `weight`, if not 0."""

    weight: float = 0.0

    name: ClassVar[str] = "svm"
    gives_log_odds: ClassVar[bool] = True

    @property
    def starting_weights(self) -> tuple[tuple[str, float], ...]:
        return (("linear SVMs", self.weight),) if self.weight else ()

    def fit(
        self, key: Array, rows: TrainingRows, folds: Folds, gate_rows: GateRows
    ) -> tuple[Machines, Array]:
        state = gate_rows.fitted_on_host
        return state, self.estimate(state, rows, gate_rows.queries)[gate_rows.positions.ravel()]

    def estimate(self, state: Machines, rows: TrainingRows, queries: Queries) -> Array:
        return (state.slope * state.margins(queries) + state.offsets)[:, None]

    def working_floats(self, size: FitSize) -> int:
        return 8 * (size.n + size.d) * size.c  # The margins, the z-scores and the weights.

    def to_save(self, state: Machines) -> Machines:
        return state._replace(out_of_fold=None, in_sample=None)


def fit_machines(sphere: SideBySide, y: Array, folds: Array) -> Machines:
    """Fits the SVMs on the host to rows [n, d], given their labels [n, c] and folds [n]."""
    x, labels, fold_of = sphere.to_scipy(), np.asarray(y, float), np.asarray(folds)
    padding = x.shape[1] - 1 - x.indices.max(initial=0)
    x.resize(x.shape[0], x.shape[1] - padding)  # Empty columns would lower the mean relevance.
    is_labelled = labelled_rows(labels)
    out_of_fold = np.zeros((len(_RELEVANCES), *labels.shape), np.float32)
    for fold in reporting("fitting the linear SVMs", range(FOLDS), FOLDS):
        held, seen = fold_of == fold, is_labelled & (fold_of != fold)
        for kind, (weights, biases) in enumerate(_machines(x[seen], labels[seen], _RELEVANCES)):
            out_of_fold[kind, held] = x[held] @ weights + biases
    shares, slope, offsets = _blend(out_of_fold[:, is_labelled], labels[is_labelled])

    kinds = [kind for kind, share in zip(_RELEVANCES, shares, strict=True) if share]
    fitted = _machines(x[is_labelled], labels[is_labelled], kinds)
    weights, biases = (
        np.tensordot(shares[shares > 0], part, axes=1) for part in zip(*fitted, strict=True)
    )
    margins = np.tensordot(shares, out_of_fold, axes=1), x @ weights + biases
    arrays = (jnp.asarray(part, y.dtype) for part in (biases, slope, offsets, *margins))
    return Machines(
        jnp.asarray(np.pad(weights, ((0, padding), (0, 0))).astype(np.float16)), *arrays
    )


# From the z-scores [d, c] to v [d, c] and C.
_Relevance = Callable[[np.ndarray], tuple[np.ndarray, float]]
_RELEVANCES: list[_Relevance] = [
    lambda z: ((abs(z) + _LEAST_Z) ** _OWN_POWER, _OWN_C),
    lambda z: (np.broadcast_to(relevance(z)[:, None], z.shape), _SHARED_C),
]


def _machines(
    x: csr_array, y: np.ndarray, kinds: list[_Relevance]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields w [d, c] and b [c] of each kind of machine, for rows [n, d] with labels [n, c]."""
    (n, d), is_known = x.shape, ~np.isnan(y)
    frequencies = np.sum(y == 1, axis=0) / np.maximum(is_known.sum(axis=0), 1)
    residuals = np.where(is_known, y - frequencies, 0).astype(np.float32)
    squares = np.bincount(x.indices, x.data**2, d) / max(n, 1)
    variances = squares - (x.sum(axis=0) / max(n, 1)) ** 2
    z = z_scores(x.T @ residuals, n * variances, np.sum(residuals**2, axis=0) / max(n, 1))
    for kind in kinds:
        v, c = kind(z)
        weights, biases = np.zeros(z.shape, np.float32), np.where(frequencies == 1, 1.0, -1.0)
        for label in np.flatnonzero((frequencies > 0) & (frequencies < 1)):
            # Scaled so, the rows keep a mean squared length of 1.
            scales = np.sqrt(v[:, label] / (squares @ v[:, label] + 1e-20))
            known = is_known[:, label]
            rows = x if known.all() else x[known]
            weights[:, label], biases[label] = _liblinear(rows, y[known, label], scales, c)
        yield weights, biases


def _liblinear(
    x: csr_array, target: np.ndarray, scales: np.ndarray, c: float
) -> tuple[np.ndarray, float]:
    """Fits one machine to the rows with their columns times `scales` [d]. Returns w and b for x."""
    import sklearn
    from sklearn.svm import LinearSVC

    columns, starts = x.indices.astype(np.int32, copy=False), x.indptr.astype(np.int32)
    values = scales.take(columns)
    values *= x.data
    solver = LinearSVC(C=c, tol=_TOLERANCE, dual=True, random_state=0)
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        solver.fit(csr_array((values, columns, starts), x.shape), target)
    return solver.coef_[0] * scales, solver.intercept_[0]


def _blend(margins: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
    """Returns the machines' shares [k], the slope and the offsets [c], from `margins` [k, n, c].

    They come from one logistic regression for all labels. Its inputs are the margins and, for the
    offsets, each label's mean margin and the log odds of its frequency.
    """
    from scipy.optimize import minimize
    from scipy.special import expit, logit

    kinds, is_known = len(margins), ~np.isnan(y)
    frequencies = (np.sum(y == 1, axis=0) + 0.5) / (is_known.sum(axis=0) + 1)
    by_label = np.stack([margins.mean(axis=(0, 1)), logit(frequencies), np.ones(y.shape[1])])
    is_known[np.arange(len(y)) % (y.size // _MOST_BLENDED_CELLS + 1) > 0] = False
    inputs = np.vstack([margins[:, is_known], by_label[:, np.nonzero(is_known)[1]]])
    targets, usual = y[is_known], np.r_[[_USUAL_SLOPE] * kinds, np.zeros(len(by_label))]

    def loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        odds, gaps = parameters @ inputs, (parameters - usual) / _SLOPE_SPREAD
        loss = np.sum(np.logaddexp(0, odds) - targets * odds) + gaps @ gaps / 2
        return loss, inputs @ (expit(odds) - targets) + gaps / _SLOPE_SPREAD

    bounds = [(0, None)] * kinds + [(None, None)] * len(by_label)
    found = minimize(loss_and_gradient, usual, jac=True, method="L-BFGS-B", bounds=bounds).x
    slopes = found[:kinds] + 1e-6
    shares = np.where(slopes < _LEAST_SHARE * slopes.sum(), 0, slopes)
    return shares / shares.sum(), slopes.sum(), found[kinds:] @ by_label
