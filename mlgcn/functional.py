"""The pure functions behind mlgcn, for building a method of your own.

Each works under `jit`, `vmap`, `grad` and `jvp`. Shapes: n rows, d features, c labels.

Example:
    Eq. 1, 5 and 6, and the gradient of the loss through the learned graph:

    >>> import jax, jax.numpy as jnp
    >>> from mlgcn import functional as F
    >>> x = jax.random.uniform(jax.random.key(0), (30, 4))
    >>> y = (x[:, :2] > 0.5).astype(float)
    >>> net = F.GCN(hidden=8, labels=2)
    >>> params = net.init(jax.random.key(1), F.affinity(x, k=5), x)
    >>> def loss(feature_weights):
    ...     graph = F.affinity(x * feature_weights, k=5)
    ...     return F.squared_error(net.apply(params, graph, x, method="logits"), y)
    >>> bool(jnp.all(jax.jit(jax.grad(loss))(jnp.ones(4)) != 0))
    True
"""

from collections.abc import Iterable
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.data.edges import Edges
from mlgcn.engine import calls
from mlgcn.errors import InputError
from mlgcn.graph.adjacency import Adjacency, propagate, propagate_to_new, renormalise
from mlgcn.graph.affinity import affinity, project_simplex
from mlgcn.graph.sparse import Graph, neighbour_mean, neighbour_sum
from mlgcn.methods.contract import Method, TrainingSet
from mlgcn.metrics import Comparison, compute, metric_names
from mlgcn.nn.gcn import GCN, GraphConvolution, precompute
from mlgcn.nn.losses import bpmll, cross_entropy, squared_error
from mlgcn.nn.minibatches import hold_out
from mlgcn.nn.training import train
from mlgcn.numerics.diagnostics import FitInfo

__all__ = [
    "GCN",
    "Adjacency",
    "Edges",
    "Graph",
    "GraphConvolution",
    "affinity",
    "bpmll",
    "cross_entropy",
    "fit",
    "hold_out",
    "metrics",
    "neighbour_mean",
    "neighbour_sum",
    "precompute",
    "project_simplex",
    "propagate",
    "propagate_to_new",
    "renormalise",
    "squared_error",
    "train",
]


def metrics(
    y: Array, scores: Array, predicted: Array, names: Iterable[str] | None = None
) -> dict[str, Array]:
    """Computes metrics as `mlgcn.evaluate` does, in the precision of `scores` and without checks.

    Args:
        y: True labels [n, c] of 0 and 1, with NaN where a label is unknown.
        scores: Graded scores [n, c]; higher means more likely relevant.
        predicted: Decisions [n, c], boolean or of 0 and 1.
        names: The metrics to compute. By default, all but "brier", which needs probabilities.

    Returns:
        A scalar for each metric. All but the Brier score are step functions, with a zero gradient.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> y, scores = jnp.eye(2), jnp.array([[0.9, 0.2], [0.6, 0.4]])
        >>> float(jax.jit(F.metrics)(y, scores, scores > 0.5)["average_precision"])
        0.75
    """
    arrays = [_as_float(array) for array in (y, scores, predicted)]
    chex.assert_rank(arrays, 2)
    chex.assert_equal_shape(arrays)
    return compute(Comparison(jnp, *arrays), names or metric_names(probabilities=False))


def fit(
    method: Method, key: Array, x: Array, y: Array, sizes: Any = None, edges: Edges | None = None
) -> tuple[Any, FitInfo]:
    """Fits a method to rows as they are: with no scaling, no padding and no checks.

    A method is a pytree of its real-valued settings, so those can be mapped over too. A neighbour
    search is exact here, whatever the method's `search`.

    Args:
        method: Its `fit` must be traceable, as that of all ours is but `mldt` and `csmlc`.
        key: The method's randomness.
        x: Features [n, d], scaled to about [0, 1].
        y: Labels [n, c] of 0, 1 or NaN (unknown).
        sizes: What `method.find_sizes` returns. `lp`, `lift`, `mlsvm` and `gcn` with `beta` read
            `x` or `y` to find it, so give it where those are traced. Static under `jit`.
        edges: A graph over the rows, for a method that uses one.

    Returns:
        The state, for `method.predict(state, x)` or `predict_nodes`, and how fitting went.

    Example:
        >>> import jax, jax.numpy as jnp
        >>> from mlgcn import functional as F
        >>> import mlgcn
        >>> x = jax.random.uniform(jax.random.key(0), (30, 4))
        >>> y = (x[:, :2] > 0.5).astype(float)
        >>> def last_loss(rate):
        ...     method = mlgcn.METHODS["gcn"](learning_rate=rate, epochs=20)
        ...     return F.fit(method, jax.random.key(0), x, y)[1].losses[-1]
        >>> slow, fast = jax.vmap(last_loss)(jnp.array([0.001, 0.03]))
        >>> bool(fast < slow)
        True
    """
    mask: Any = np.ones(len(x), bool)
    method = method if edges is None else method.with_edges()
    if method.traits.edges != (edges is not None):
        raise InputError(f"this method {'needs' if edges is None else 'cannot use'} edges")
    given = TrainingSet(x, y, mask, edges=edges)
    sizes, plan = method.find_sizes(given) if sizes is None else sizes, method.choose_plan(given)
    data = TrainingSet(_as_float(x), _as_float(y), jnp.asarray(mask), sizes=sizes, plan=plan)
    return calls.fit(method, key, data.replace(edges=jax.tree.map(jnp.asarray, edges)))  # type: ignore[attr-defined]


def _as_float(array: Array) -> Array:
    return jnp.asarray(array, jnp.result_type(array, float))
