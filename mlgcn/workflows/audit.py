"""Finding the labels that are likeliest to be wrong or missing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from mlgcn.data import Edges
from mlgcn.engine.plan import usual_shapes
from mlgcn.engine.predict import neighbours
from mlgcn.engine.prepare import Prepared
from mlgcn.engine.problem import Problem, check_problem, recipe_for
from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError
from mlgcn.model.fitted import Model
from mlgcn.runtime.resources import DEFAULT_RESOURCES
from mlgcn.selection.fitting import fit_many, prepare_for
from mlgcn.selection.out_of_fold import out_of_fold_scores
from mlgcn.settings import Rule

MOST_NEIGHBOURS = 3
_SUREST = 1e-12


class Suspect(NamedTuple):
    """A label that may be wrong or missing.

    Attributes:
        row: Its row's position in the data, counted from 0.
        tag: Its name.
        given: 1 if the row has it, and 0 if not.
        score: The probability that it applies, from a model that never saw this row's labels.
        neighbours: The positions of up to three of the nearest rows that say otherwise, if the
            method has a graph.
    """

    row: int
    tag: str
    given: int
    score: float
    neighbours: tuple[int, ...]


def find_suspects(recipe: Recipe, problem: Problem, top: int | None = None) -> list[Suspect]:
    """Returns the `top` least likely labels, or all that the method would decide otherwise."""
    top = Rule(int, at_least=1, optional=True).check("top", top)
    if not recipe.method.traits.probabilistic:
        raise InputError("an audit needs probabilities; choose a method such as gcn_plus or br")
    recipe = recipe_for(recipe, problem)
    check_problem(recipe, problem)
    prepared = prepare_for(recipe, problem, splits=True)
    [batch] = fit_many(recipe, [prepared], usual_shapes(prepared))
    [model], rows, y = batch.values(), prepared.problem.rows, prepared.problem.labels()
    model.require_sound()
    model.notify_of_rows(problem.x)
    [scores] = out_of_fold_scores(recipe, batch, DEFAULT_RESOURCES)

    is_disputed, doubts = abs(y - scores).ravel() > 0.5, error_log_odds(y, scores).ravel()
    cells = np.flatnonzero(is_disputed if top is None else ~np.isnan(doubts))
    cells = cells[np.lexsort([-doubts[cells], ~is_disputed[cells]])[:top]]
    places, labels = np.unravel_index(cells, y.shape)
    disagreeing = _disagreeing_neighbours(model, prepared, places, labels)
    return [
        Suspect(int(rows[i]), model.names.labels[j], int(y[i, j]), float(scores[i, j]), near)
        for i, j, near in zip(places, labels, disagreeing, strict=True)
    ]


def error_log_odds(y: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Returns the log odds [n, c] that each label is an error, less a constant.

    Wrong tags and missing tags are taken to be equally many. Where tags are rare, one that applies
    is then far likelier to be left out than one that does not is to be given.
    """
    log_odds = logit(scores.clip(_SUREST, 1 - _SUREST))
    rarity = np.log((np.sum(y == 0) + 1) / (np.sum(y == 1) + 1))
    return (1 - 2 * y) * (log_odds + rarity / 2)


def _disagreeing_neighbours(
    model: Model, prepared: Prepared, places: np.ndarray, labels: np.ndarray
) -> Iterator[tuple[int, ...]]:
    """Yields, for each cell of the training labels, the neighbours with the opposite value."""
    if edges := prepared.edges:
        for place, label in zip(places, labels, strict=True):
            yield _disagreeing_by_edges(edges, prepared.problem.y[:, label], place)
        return
    if model.training_labels is None or not len(places):
        yield from [()] * len(places)
        return
    distinct, which = np.unique(places, return_inverse=True)
    near, weights = neighbours(model, prepared.x[distinct])
    y = model.training_labels
    for place, label, found in zip(places, labels, which, strict=True):
        opposes = (y[near[found], label] == 1 - y[place, label]) & (weights[found] > 0)
        yield tuple(prepared.problem.rows[near[found][opposes][:MOST_NEIGHBOURS]].tolist())


def _disagreeing_by_edges(edges: Edges, y: np.ndarray, node: int) -> tuple[int, ...]:
    """Returns a node's heaviest neighbours that have the other value of one label `y` [n]."""
    span = slice(edges.starts[node], edges.starts[node + 1])
    near, weights = edges.sources[span], edges.weights[span]
    opposes = (y[near] == 1 - y[node]) & (weights > 0)
    heaviest = np.argsort(-weights[opposes], kind="stable")[:MOST_NEIGHBOURS]
    return tuple(near[opposes][heaviest].tolist())
