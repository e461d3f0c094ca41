"""Tagging the nodes of a given graph: those that a model was fitted to, and new ones.

Rows that have ids are found among the fitted nodes by those. Rows without are the fitted nodes in
their order and then any new ones; or, if they are not and bring their own edges, a graph apart.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlgcn.data import Edges
from mlgcn.data.edge_sources import edges_among
from mlgcn.data.inference.edge_lists import Nodes
from mlgcn.errors import InputError, counted, notify, quote
from mlgcn.features import positions
from mlgcn.features.blocks import RawRows
from mlgcn.model.fitted import HostPrediction, Model
from mlgcn.model.nodes import FittedNodes
from mlgcn.validation import Features, labelled_rows

# Transformed features that differ by less are the same, as after a file has rounded them.
_ROUNDING = 2e-3


def predict_nodes(
    model: Model, x: RawRows, ids: Sequence[str] | None, edges: Any
) -> tuple[HostPrediction, np.ndarray]:
    """Returns the scores and labels [m, c] of raw rows, and marks those [m] labelled in training.

    Args:
        model: One that was fitted to a given graph.
        x: The rows' features.
        ids: Their identifiers, if they have any.
        edges: Any edges to add to the graph, in a form that `load_edges` takes.
    """
    fitted, m = model.nodes, x.shape[0]
    assert fitted is not None
    n, rows = len(fitted.y), model.preprocessor.apply(x) if x.shape[1] else None
    nodes = _place(fitted, rows, m, ids, has_edges=edges is not None)
    total, places, graph = nodes.n, nodes.rows, fitted.edges.padded(nodes.n)
    if edges is not None:
        given = edges_among(nodes, edges, graph.is_directed)
        graph = Edges.union([graph, given])
        if total == n and given.edge_count != graph.edge_count:
            notify(
                f"the {counted(given.edge_count, 'edge')} given are added to the model's graph, "
                f"which then has {graph.edge_count:,}; to use them alone, fit again"
            )
    if alone := int(np.sum(np.diff(graph.starts)[n:] == 0)):
        advice = "; give theirs with edges= (--edges)" if edges is None else ""
        notify(f"found no edge for {counted(alone, 'new node')}{advice}")

    if total == n and np.array_equal(graph.weights, fitted.edges.weights):
        found = fitted.scores[places], fitted.decisions[places]
    else:
        found = _score(model, fitted, graph, None if rows is None else rows[places >= n], places)
    was_labelled = np.append(labelled_rows(fitted.y), np.zeros(total - n, bool))
    return model.finish(*found), was_labelled[places]


def _score(
    model: Model, fitted: FittedNodes, graph: Edges, new: "Features | None", places: np.ndarray
) -> HostPrediction:
    from mlgcn.engine import predict as engine  # Imports JAX.
    from mlgcn.engine.prepare import joined_rows

    n = len(fitted.y)
    if new is None:
        new = positions.of_new_nodes(graph.symmetric().to_scipy()[n:, :n], fitted.x)
    x = joined_rows([fitted.x, new])
    if not model.method.traits.edges:
        return engine.predict_own(model, x[places])
    nodes, which = np.unique(places, return_inverse=True)
    scores, decisions = engine.predict_nodes(model, x, fitted.y, graph, nodes)
    return scores[which], decisions[which]


def _place(
    fitted: FittedNodes, rows: "Features | None", m: int, ids: Sequence[str] | None, has_edges: bool
) -> Nodes:
    """Returns the fitted nodes and then the new ones, with the node that each of m rows is."""
    n = len(fitted.y)
    if ids and fitted.ids:
        places = _by_id(fitted, rows, ids, has_edges)
        ids = [*fitted.ids, *itertools.compress(ids, places >= n)]
    else:
        places = _by_order(fitted, rows, m, has_edges)
        ids = ids and [*[""] * places[0], *ids]  # Another graph's nodes come after the fitted ones.
    return Nodes(n + int(np.sum(places >= n)), places, ids)


def _by_id(
    fitted: FittedNodes, rows: "Features | None", ids: Sequence[str], has_edges: bool
) -> np.ndarray:
    assert fitted.ids is not None
    n = len(fitted.y)
    if len(set(fitted.ids)) < n and list(ids[:n]) == list(fitted.ids):
        return _by_order(fitted, rows, len(ids), has_edges=False)  # Repeated ids name no node.
    nodes = Nodes(n, np.arange(n), fitted.ids)
    places, is_exact = nodes.by_id(ids), nodes.by_id(ids, exactly=True) >= 0
    # An id in another case is a new node if it brings other features, or edges in their place.
    if rows is None:
        is_new = ~is_exact if has_edges else places < 0
    else:
        is_new = (places < 0) | _differs(rows, fitted.x[places])
    if np.any(is_changed := is_new & is_exact):
        raise InputError(
            f"{quote(ids[int(is_changed.argmax())])} is a node of the model's graph, but has other "
            "features there; give a new node a new id, or fit the model again"
        )
    places[is_new] = n + np.arange(is_new.sum())
    return places


def _by_order(fitted: FittedNodes, rows: "Features | None", m: int, has_edges: bool) -> np.ndarray:
    n = len(fitted.y)
    if m >= n and (rows is None or not _differs(rows[:n], fitted.x).any()):
        return np.arange(m)
    if not has_edges or rows is None:
        raise InputError(
            f"this model tags the nodes of a graph, so give all its {n:,} nodes in their order, "
            "then any new ones with their edges, and take the rows that you want from the result"
        )
    notify(
        f"these rows do not start with the {n:,} nodes that the model was fitted to, so they and "
        "their edges are taken as another graph, in which no label is known"
    )
    return n + np.arange(m)


def _differs(rows: Features, fitted: Features) -> np.ndarray:
    """Marks the rows [m] whose features are not those of these fitted nodes."""
    return np.asarray((abs(rows - fitted) > _ROUNDING).sum(axis=1)).ravel() > 0
