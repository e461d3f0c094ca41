"""Scoring rows with fitted models.

New rows go through one at a time or in chunks of one fixed shape, so two programs take any rows.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from mlgcn.data import Edges
from mlgcn.engine import calls
from mlgcn.engine.plan import effort_for
from mlgcn.engine.prepare import Prepared, Shapes, method_input, padded_set, stays_sparse
from mlgcn.engine.run import Batch
from mlgcn.errors import InputError
from mlgcn.methods.contract import Traits, with_traced_counts
from mlgcn.model.fitted import HostPrediction, Model
from mlgcn.numerics.sparse_rows import SparseRows, capacity_for
from mlgcn.runtime import padding
from mlgcn.runtime.compilation import call
from mlgcn.runtime.progress import report, reporting
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources
from mlgcn.runtime.sharding import Layout, replicate, run_batch, shard_rows, stack, unstack
from mlgcn.validation import Features

# Arrays with a row for each new row.
_PerRow = tuple[np.ndarray, ...]
# On the host no shape is compiled, so chunks only bound the memory and show progress.
_HOST_CHUNK_ROWS = 4096
# The values that a lone sparse row has room for, and a chunk if the model holds no rows to go by.
_LONE_ROW_VALUES, _CHUNK_VALUES = 2**12, 2**16
_STAGE = "scoring rows"


class _Neighbours(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    labels: np.ndarray


class Explanation(_Neighbours):
    """The training rows behind m predictions, heaviest first.

    Attributes:
        rows: Their positions in the training data [m, k], counted from 0.
        weights: Their Eq. 1 weights [m, k], which sum to 1. A weight of 0 is padding, and a row
            that resembles no training row may have only those.
        labels: Their labels [m, k, c], with NaN where one was unknown.
        texts: The start of their text [m, k], if they have any. Unpacking leaves this out.
    """

    texts: np.ndarray | None = None


def predict(
    model: Model, rows: Features, resources: Resources = DEFAULT_RESOURCES
) -> HostPrediction:
    """Returns the scores and the labels [m, c] of rows that `model.preprocessor` transformed."""
    return model.finish(*predict_own(model, rows, resources))


def predict_own(
    model: Model, rows: Features, resources: Resources = DEFAULT_RESOURCES
) -> HostPrediction:
    """Like `predict`, but returns the method's own prediction, which `Model.finish` takes."""
    [(scores, labels)] = _map_rows(calls.predict, [model], [rows], Layout(), resources)
    return scores, labels


def compile_ahead(model: Model) -> None:
    """Compiles the programs for one row and for a chunk, which between them take any rows."""
    if model.method.traits.traced_predict:
        row = model.preprocessor.apply(model.preprocessor.blank_row())
        for m in (1, padding.CHUNK_ROWS):
            predict(model, row[np.zeros(m, int)])


def explain(model: Model, rows: Features) -> Explanation:
    """Returns the training rows behind the predictions for transformed rows."""
    labels = model.require_rows()
    near, weights = neighbours(model, rows)
    explanation = Explanation(near, weights, labels[near])
    if model.names.texts is not None:
        explanation.texts = np.array(model.names.texts, object)[near]
    return explanation


def neighbours(model: Model, rows: Features) -> _PerRow:
    """Returns only the rows and the weights of `explain`."""
    return _map_rows(calls.explain, [model], [rows], Layout(), DEFAULT_RESOURCES)[0]


def check_can_predict(model: Model) -> None:
    """Raises an error if the model could not score a row. It traces, and compiles nothing."""
    row = model.preprocessor.apply(model.preprocessor.blank_row())
    row = method_input(model.method.traits, padding.pad_columns(row, model.columns))
    if model.method.traits.traced_predict:
        scores, _ = jax.eval_shape(calls.predict, model.method, model.state, row)
    else:
        scores, _ = calls.predict(model.method, model.state, row)
    model.with_constant_labels(np.zeros(scores.shape), np.zeros(scores.shape, bool))


def predict_batch(
    batch: Batch, rows: Sequence[Features], resources: Resources
) -> list[HostPrediction]:
    """Returns each model's scores for its own transformed `rows`, and the method's own decisions.

    `Model.decide` then applies the model's rule.
    """
    models, layout = list(batch.values()), next(iter(batch)).plan.layout
    found = _map_rows(calls.predict, models, rows, layout, resources)
    return [model.with_constant_labels(*own) for model, own in zip(models, found, strict=True)]


def predict_fitted(batch: Batch) -> list[HostPrediction]:
    """Like `predict_batch`, for the training rows and then any test rows that were in the fit."""
    models, layout = list(batch.values()), next(iter(batch)).plan.layout
    if (traits := models[0].method.traits).traced_fit:
        jobs = stack([(with_traced_counts(m.method), m.state) for m in models], layout)
        results = run_batch(calls.predict_fitted, layout, *jobs, effort=effort_for(traits))
        found = unstack(results, layout, len(models))
    else:
        found = [calls.predict_fitted(model.method, model.state) for model in models]
    predictions = []
    for (fit, model), (scores, labels) in zip(batch.items(), found, strict=True):
        if len(scores) < (n := fit.prepared.size[0]):
            raise InputError("predict_fitted must score every fitted row")
        predictions.append(
            model.with_constant_labels(np.asarray(scores)[:n], np.asarray(labels)[:n])
        )
    return predictions


def predict_test_rows(batch: Batch) -> list[HostPrediction]:
    """Like `predict_batch`, for the test rows that transductive models were fitted with."""
    if next(iter(batch)).method.traits.edges:
        return [_predict_test_nodes(fit.prepared, fit.plan.shapes, batch[fit]) for fit in batch]
    starts = (len(fit.prepared.problem.rows) for fit in batch)
    found = zip(starts, predict_fitted(batch), strict=True)
    return [(scores[start:], labels[start:]) for start, (scores, labels) in found]


def predict_nodes(
    model: Model,
    x: Features,
    y: np.ndarray,
    edges: Edges,
    nodes: np.ndarray,
    rows: int | None = None,
) -> HostPrediction:
    """Returns the scores [m, c] of some `nodes` [m] of a graph, and the method's own decisions.

    Args:
        model: One whose method has the trait `edges`.
        x: The transformed rows of all n nodes, starting with those that it was fitted to.
        y: The labels that it was fitted to, of the first of those nodes.
        edges: The graph.
        nodes: Which of them to score. None is listed twice.
        rows: What the n nodes are padded to, if the method allows that.
    """
    method, traits, (n, d) = model.method, model.method.traits, x.shape
    rows = (rows or padding.padded_rows(n, d)) if traits.padding else n
    data = padded_set(traits, x, y, edges, Shapes(rows, model.columns))
    data = data.replace(views=model.preprocessor.views)
    if traits.traced_predict:
        # Further nodes round the count up, so that similar counts share a program.
        is_spare = np.ones(rows, bool)
        is_spare[nodes] = False
        count = padding.round_up(len(nodes), padding.CHUNK_ROWS) if len(nodes) > 1 else 1
        asked = np.concatenate([nodes, np.flatnonzero(is_spare)])[:count].astype(np.int32)
        found = call(
            calls.predict_nodes, method, model.state, data, asked, effort=effort_for(traits)
        )
    else:
        found = calls.predict_nodes(method, model.state, data, nodes)  # type: ignore[arg-type]
    return model.with_constant_labels(*(np.asarray(part)[: len(nodes)] for part in found))


def _predict_test_nodes(prepared: Prepared, shapes: Shapes, model: Model) -> HostPrediction:
    problem = prepared.problem
    assert problem.test_rows is not None
    assert prepared.edges is not None
    nodes = len(problem.rows) + np.arange(len(problem.test_rows))
    return predict_nodes(model, prepared.x, problem.labels(), prepared.edges, nodes, shapes.rows)


def _map_rows(
    function: Callable[..., Any],
    models: Sequence[Model],
    rows: Sequence[Features],
    layout: Layout,
    resources: Resources,
) -> list[_PerRow]:
    """Returns function(method, state, rows) for each model and its own rows."""
    rows = [padding.pad_columns(x, model.columns) for model, x in zip(models, rows, strict=True)]
    traits, pairs = models[0].method.traits, zip(models, rows, strict=True)
    if not traits.traced_predict:
        return [_on_host(function, model, x) for model, x in pairs]
    is_large = max(x.shape[0] for x in rows) >= resources.least_rows_to_shard
    if layout.size == 1 and stays_sparse(traits, rows[0]):
        return [_sparse(function, model, x) for model, x in pairs]
    if layout.size == 1 and is_large and jax.local_device_count() > 1:
        return [_sharded(function, model, x) for model, x in pairs]
    return _batched(function, models, rows, layout)


def _on_host(function: Callable[..., Any], model: Model, x: Features) -> _PerRow:
    m, size, method = x.shape[0], _HOST_CHUNK_ROWS, model.method
    chunks = (method_input(method.traits, x[start : start + size]) for start in range(0, m, size))
    results = (function(method, model.state, chunk) for chunk in _reported(chunks, m, size))
    return padding.join_chunks(results, m)


def _sharded(function: Callable[..., Any], model: Model, x: Features) -> _PerRow:
    shared, m = replicate((model.method, model.state)), x.shape[0]
    size = padding.CHUNK_ROWS * jax.local_device_count()
    chunks = _reported(_equal_chunks(model.method.traits, x, size, m), m, size)
    return padding.join_chunks((shard_rows(function, shared, chunk) for chunk in chunks), m)


def _sparse(function: Callable[..., Any], model: Model, x: Any) -> _PerRow:
    """Sends sparse rows in chunks whose capacity, like their size, does not depend on the rows."""
    m, size, capacity, longest = x.shape[0], 1, _LONE_ROW_VALUES, int(np.diff(x.indptr).max())
    if padding.chunk_rows(m) > 1 or longest > capacity:
        size, capacity = padding.CHUNK_ROWS, capacity_for(max(_usual_chunk_values(model), longest))
    fitted, effort = stack([(model.method, model.state)], Layout()), effort_for(model.method.traits)
    results, start = [], 0
    while start < m:
        fitting = x.indptr.searchsorted(int(x.indptr[start]) + capacity, side="right") - 1
        end = min(start + size, fitting)
        chunk = SparseRows.from_scipy(padding.pad_rows(x[start:end], size), capacity)
        result = run_batch(function, Layout(), *fitted, stack([chunk], Layout()), effort=effort)
        results.append([part[: end - start] for part in jax.device_get(result)])
        report(_STAGE, start := end, m)
    return padding.join_chunks(results, m)


def _usual_chunk_values(model: Model) -> int:
    """Returns the values of a chunk of rows like the model's own. Spare capacity costs time too."""
    rows = model.method.training_rows(model.state)
    if not isinstance(rows, SparseRows):
        return _CHUNK_VALUES
    usual = padding.CHUNK_ROWS * int(np.asarray(rows.starts)[-1]) // len(rows)
    return max(usual, _LONE_ROW_VALUES)


def _batched(
    function: Callable[..., Any], models: Sequence[Model], rows: Sequence[Features], layout: Layout
) -> list[_PerRow]:
    traits, longest = models[0].method.traits, max(x.shape[0] for x in rows)
    fitted, size = stack([(m.method, m.state) for m in models], layout), padding.chunk_rows(longest)
    side_by_side = zip(*(_equal_chunks(traits, x, size, longest) for x in rows), strict=True)
    results = []
    for chunks in _reported(side_by_side, longest, size):
        inputs = *fitted, stack(chunks, layout)
        result = run_batch(function, layout, *inputs, effort=effort_for(traits))
        results.append(jax.device_get(unstack(result, layout, len(models))))
    by_model = zip(zip(*results, strict=True), rows, strict=True)
    return [padding.join_chunks(chunks, x.shape[0]) for chunks, x in by_model]


def _equal_chunks(traits: Traits, x: Features, size: int, m: int) -> Iterator[Any]:
    """Yields equally shaped chunks of `size` rows, as many as m rows would fill."""
    if isinstance(x, np.ndarray):
        yield from padding.chunks_of(padding.repeat_last_row(x, m), size)
        return
    x = padding.pad_rows(x, m)
    capacity = capacity_for(int(np.diff(x.indptr[::size], append=x.nnz).max()))
    for start in range(0, m, size):
        chunk = padding.pad_rows(x[start : start + size], size)
        yield SparseRows.from_scipy(chunk, capacity) if traits.sparse else chunk.toarray()


def _reported(chunks: Iterable[Any], m: int, size: int) -> Iterator[Any]:
    return reporting(_STAGE, chunks, math.ceil(m / size))
