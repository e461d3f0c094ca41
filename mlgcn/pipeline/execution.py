"""Running a method on prepared rows: compiled and batched where it can be traced."""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.errors import InputError
from mlgcn.graph.neighbours import Neighbours, nearest
from mlgcn.graph.search import Search, find_neighbours
from mlgcn.methods.contract import FitInfo, Method, Prediction, TrainingSet, with_traced_counts
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.pipeline import inputs
from mlgcn.runtime.compilation import Effort, call, timed, timed_call
from mlgcn.runtime.padding import BLOCK_ROWS, block_rows, join_blocks
from mlgcn.runtime.progress import reporting
from mlgcn.runtime.resources import Resources
from mlgcn.runtime.sharding import Layout, replicate, run_batch, shard_rows, stack, unstack
from mlgcn.validation import Features

Fitted = tuple[Any, FitInfo]
MethodState = tuple[Method, Any]
# Arrays with a row for each new row.
PerQuery = tuple[np.ndarray, ...]

# On the host no shape is compiled, so blocks only bound the memory and show progress.
_HOST_BLOCK_ROWS = 4096


class _Unreadable:
    """Stands for a real-valued setting in `precompute`, where reading one would spoil a grid."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise InputError(
            "precompute cannot read a real-valued setting, as a grid's points share its result; "
            "move that step to fit, or declare the setting with static=True"
        )

    __float__ = __int__ = __bool__ = __array__ = __jax_array__ = __neg__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _refuse
    __truediv__ = __rtruediv__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _refuse


def fit(method: Method, key: Array, data: TrainingSet) -> Fitted:
    """Runs the method's neighbour search and `precompute`, unless they are done, and its fit."""
    data = _in_working_precision(method, data)
    if data.neighbours is None and (search := method.neighbour_search(data.sizes)):
        rows = _centred(data)
        found = nearest(rows, rows, search.count, jnp.arange(len(rows)), data.mask)
        data = data.replace(neighbours=found)  # type: ignore[attr-defined]
    if data.precomputed is None:
        data = data.replace(precomputed=_precompute(method, data))  # type: ignore[attr-defined]
    match method.fit(key, data):
        case (state, FitInfo() as info):
            # Several solvers may have run side by side.
            converged, diverged = jnp.all(info.converged), jnp.any(info.diverged)
            return state, FitInfo(info.losses, converged, jnp.max(info.steps), diverged)
    raise InputError("fit must return its state and an mlgcn.FitInfo, as in: state, FitInfo()")


def predict(method: Method, state: Any, x: Any) -> Prediction:
    """Returns the method's scores and decisions for new rows."""
    x = _as_floats(x) if method.traits.traced_predict else x
    return _checked("predict", method.predict(state, x), len(x))


def predict_fitted(method: Method, state: Any) -> Prediction:
    """Returns them for the rows that it was fitted on."""
    return _checked("predict_fitted", method.predict_fitted(state), None)


def explain(method: Method, state: Any, x: Array) -> tuple[Array, Array]:
    """Returns the new rows' neighbours and their weights."""
    return method.explain(state, x)


def runs_apart(method: Method, n: int, sizes: object, resources: Resources) -> bool:
    """Tells whether the search and the fit must be separate steps, and so cannot be batched."""
    search = method.neighbour_search(sizes)
    if not method.traits.traced_fit or (search and search.kind != "exact"):
        return True
    # On a CPU such a fit keeps all cores busy, so several at once would only multiply the memory.
    is_large = n >= resources.least_rows_to_shard and (method.traits.searches or bool(search))
    return is_large and resources.fits_per_device is None and jax.default_backend() == "cpu"


def share(
    method: Method,
    data: TrainingSet,
    search: Search | None,
    resources: Resources,
    earlier: TrainingSet | None = None,
) -> tuple[TrainingSet, float]:
    """Adds to `data` what no real-valued setting changes. Also returns the seconds.

    The neighbours of an `earlier` result for the same rows serve the `search`, if they are enough.
    """
    found, seconds = earlier.neighbours if earlier and len(earlier.x) == len(data.x) else None, 0.0
    if search and found and found.indices.shape[1] >= search.count:
        nearest_few = Neighbours(*(part[:, : search.count] for part in jax.device_get(found)))
        data = data.replace(neighbours=nearest_few)  # type: ignore[attr-defined]
    elif search:
        data, seconds = _searched(data, search, resources)
    run = timed_call if method.traits.traced_fit else timed
    precomputed, took = run(_precompute, method, data)
    return data.replace(precomputed=precomputed), seconds + took  # type: ignore[attr-defined]


def fit_batch(
    jobs: Iterable[tuple[Method, Array, TrainingSet]], layout: Layout, resources: Resources
) -> tuple[list[Fitted], float]:
    """Fits each method with its key and training set. Also returns the seconds of the fits."""
    if layout.size > 1:
        batch = [(_traced(m, data), jax.random.key_data(key), data) for m, key, data in jobs]
        method, _, data = batch[0]
        effort, stacked = _effort(method).for_rows(data.x, data.y), stack(batch, layout)
        results, seconds = run_batch(_fit_from_key_data, layout, *stacked, effort=effort)
        return unstack(results, layout, len(batch)), seconds

    [(method, key, data)] = jobs
    if method.traits.traced_fit:
        data = jax.device_put(data)  # At once, so that the host's copy is freed before the fit.
    search, search_seconds = method.neighbour_search(data.sizes), 0.0
    n = len(data.x)
    is_apart = n >= resources.least_rows_to_shard or runs_apart(method, n, data.sizes, resources)
    if search and is_apart and data.neighbours is None:
        data, search_seconds = _searched(data, search, resources)
    if method.traits.traced_fit:
        effort = _effort(method).for_rows(data.x, data.y)
        result, seconds = run_batch(fit, layout, _traced(method, data), key, data, effort=effort)
    else:
        result, seconds = timed(fit, method, key, data)
    return [result], search_seconds + seconds


def map_states(
    function: Callable[..., Any], fitted: Sequence[MethodState], layout: Layout
) -> tuple[list[Any], float]:
    """Returns function(method, state) for each of a batch's states, and the seconds."""
    first = fitted[0][0]
    if not first.traits.traced_fit:
        return timed(lambda: [function(method, state) for method, state in fitted])
    jobs = [(with_traced_counts(method), state) for method, state in fitted]
    results, seconds = run_batch(function, layout, *stack(jobs, layout), effort=_effort(first))
    return unstack(results, layout, len(fitted)), seconds


def map_queries(
    function: Callable[..., Any],
    fitted: Sequence[MethodState],
    queries: Sequence[Features],
    layout: Layout,
    resources: Resources,
) -> tuple[list[PerQuery], float]:
    """Returns function(method, state, rows) for each state and its own rows, and the seconds.

    The rows go through in blocks of a few sizes, so that any number of them reuses a program.
    """
    longest, traits = max(x.shape[0] for x in queries), fitted[0][0].traits
    is_large = longest >= resources.least_rows_to_shard
    if not traits.traced_predict:
        run: Callable[..., Any] = functools.partial(_on_host, function)
    elif layout.size == 1 and is_large and not inputs.stays_sparse(traits, queries[0]):
        run = functools.partial(_by_rows, function)
    else:
        return _by_batch(function, fitted, queries, layout)
    return timed(lambda: [run(*each, x) for each, x in zip(fitted, queries, strict=True)])


def _effort(method: Method) -> Effort:
    return Effort.QUICK if method.traits.quick_compile else Effort.FULL


def _traced(method: Method, data: TrainingSet) -> Method:
    """Once the search is done, no count of neighbours decides a shape."""
    return method if data.neighbours is None else with_traced_counts(method)


def _searched(data: TrainingSet, search: Search, resources: Resources) -> tuple[TrainingSet, float]:
    found, seconds = timed(
        lambda: find_neighbours(call(_centred, data), search, data.mask, resources)
    )
    return data.replace(neighbours=found), seconds  # type: ignore[attr-defined]


def _precompute(method: Method, data: TrainingSet) -> Any:
    blinded = jax.tree.map(lambda _: _Unreadable(), method)
    return blinded.precompute(_in_working_precision(method, data))


def _in_working_precision(method: Method, data: TrainingSet) -> TrainingSet:
    """In JAX's 64-bit mode, a method's own constants are float64."""
    if not method.traits.traced_fit:
        return data
    return data.replace(x=_as_floats(data.x), y=_as_floats(data.y))  # type: ignore[attr-defined]


def _on_host(function: Callable[..., Any], method: Method, state: Any, x: Features) -> PerQuery:
    m, size = x.shape[0], _HOST_BLOCK_ROWS
    blocks = (inputs.whole(method.traits, x[start : start + size]) for start in range(0, m, size))
    return join_blocks((function(method, state, block) for block in _counted(blocks, m, size)), m)


def _by_rows(function: Callable[..., Any], method: Method, state: Any, x: Features) -> PerQuery:
    shared, m = replicate((method, state)), x.shape[0]
    size = BLOCK_ROWS * jax.local_device_count()
    blocks = _counted(inputs.in_blocks(method.traits, x, size, m), m, size)
    return join_blocks((shard_rows(function, shared, block) for block in blocks), m)


def _by_batch(
    function: Callable[..., Any],
    fitted: Sequence[MethodState],
    queries: Sequence[Features],
    layout: Layout,
) -> tuple[list[PerQuery], float]:
    longest, batch = max(x.shape[0] for x in queries), stack(fitted, layout)
    traits, size = fitted[0][0].traits, block_rows(longest)
    results, seconds = [], 0.0
    side_by_side = zip(*(inputs.in_blocks(traits, x, size, longest) for x in queries), strict=True)
    for blocks in _counted(side_by_side, longest, size):
        rows = stack(blocks, layout)
        result, block_seconds = run_batch(
            function, layout, *batch, rows, effort=_effort(fitted[0][0])
        )
        results.append(unstack(result, layout, len(fitted)))
        seconds += block_seconds
    by_state = zip(zip(*results, strict=True), queries, strict=True)
    return [join_blocks(blocks, x.shape[0]) for blocks, x in by_state], seconds


def _counted(blocks: Iterable[Any], m: int, size: int) -> Iterator[Any]:
    return reporting("scoring rows", blocks, math.ceil(m / size))


def _fit_from_key_data(method: Method, key_data: Array, data: TrainingSet) -> Fitted:
    # NumPy stacks the batch, and cannot hold a typed key.
    return fit(method, jax.random.wrap_key_data(key_data), data)


def _as_floats(x: Any) -> Any:
    if isinstance(x, SparseRows):
        return x.with_values(jnp.asarray(x.values, float))
    return jnp.asarray(x, float)


def _centred(data: TrainingSet) -> Array:
    if isinstance(data.x, SparseRows):
        raise InputError("neighbour_search needs dense rows, and this method keeps them sparse")
    return data.x - data.mean(data.x)


def _checked(name: str, prediction: Any, m: int | None) -> Prediction:
    match prediction:
        case (scores, labels) if np.ndim(scores) == 2 and np.shape(scores) == np.shape(labels):
            is_typed = jnp.issubdtype(scores.dtype, jnp.floating) and labels.dtype == bool
            if is_typed and m in (None, len(scores)):
                return scores, labels
    raise InputError(
        f"{name} must return scores and decisions for every row: two matrices of one shape, the "
        "first real and the second boolean"
    )
