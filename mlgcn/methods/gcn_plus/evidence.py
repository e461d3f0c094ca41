"""What the fitted parts say about a query. A training row is treated as a new one: its group is
left out of the search, and only the member that never saw its fold is asked.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.graph.affinity import weights_by_k
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.sparse import Graph
from mlgcn.graph.sphere import nearest_on_sphere
from mlgcn.methods.gcn_plus import kernels, margins, network, spaces
from mlgcn.methods.gcn_plus.denoising import denoise
from mlgcn.methods.gcn_plus.folds import FOLDS
from mlgcn.methods.gcn_plus.gate import Evidence
from mlgcn.methods.gcn_plus.kernels import Points
from mlgcn.methods.gcn_plus.parts import Parts
from mlgcn.methods.gcn_plus.state import State
from mlgcn.methods.gcn_plus.survey import coded, observed
from mlgcn.numerics.blocks import map_in_blocks
from mlgcn.numerics.matrices import AnyMatrix, Matrix, take_rows
from mlgcn.validation import labelled_rows

_FEW_QUERIES = 16
_LEAST_KNOWN_WEIGHT = 0.05
# Stands in for the distance of a neighbour that does not exist.
_FAR = 1e30
# The gate reads a row's noise level twice: in units of this, and as how clean the row is, which
# falls off on the second scale.
_NOISE_UNIT, _CLEAN_SCALE = 0.05, 0.02
# It reads the logarithm of a squared distance, kept within these.
_NEAREST, _FARTHEST = 0.01, 4
# And that of the squared length of a row's code, which is at least this.
_SHORTEST = 0.1


class Located(NamedTuple):
    """Where m queries lie.

    Attributes:
        sphere: The denoised rows, on the sphere.
        cues: How noisy and how long they are, for the gate [m, 3].
        neighbours: Their nearest training rows.
        voters: The nearest of those that are labelled.
    """

    sphere: AnyMatrix
    cues: Array
    neighbours: Neighbours
    voters: Neighbours


def read(state: State, parts: Parts, x: Matrix, sources: Array | None = None) -> Evidence:
    """Gathers the evidence on new rows [m, d], or on the training rows with the numbers `sources`.

    For a new row, the members' answers are averaged.
    """
    located = locate(state, parts, x, sources)
    if sources is None:
        trust = jnp.broadcast_to(state.shares, (len(x), FOLDS))
    else:
        trust = jax.nn.one_hot(state.folds[sources], FOLDS)

    answers = _consult_members(state, place(state, x, located.sphere))
    if state.networks is not None:
        estimates = network.estimate(state.networks, network_inputs(state, parts, located))
        answers["network"] = estimates - state.frequencies[:, None]
    shifts = {name: jnp.sum(trust.T[:, :, None] * each, axis=0) for name, each in answers.items()}
    found = joined(state, parts, trust @ state.frequencies, shifts, located.cues, located.voters)
    if state.margins is None:
        return found
    if sources is None:
        return found._replace(margins=margins.estimate(state.margins, located.sphere))
    return found._replace(margins=state.margins.of_training_rows(sources))


def joined(
    state: State,
    parts: Parts,
    frequencies: Array,
    shifts: dict[str, Array],
    cues: Array,
    voters: Neighbours,
) -> Evidence:
    """Adds the graphs' votes to the members' `shifts` [m, c], in the order of `Parts.sources`."""
    sources = [shifts[name][:, None] for name in parts.kernels]
    if parts.graph:
        sources.append(_votes(state.y, voters, parts.ks, frequencies))
    if parts.network:
        sources.append(shifts["network"][:, None])
    ranks = jnp.array([0, min(parts.ks[1], voters.distances.shape[1] - 1)])
    isolation = jnp.log(jnp.minimum(voters.distances[:, ranks], _FARTHEST) + _NEAREST)
    context = [cues, isolation * parts.graph]
    return Evidence(
        frequencies, jnp.concatenate(sources, axis=1), jnp.column_stack(context) * parts.gating
    )


def locate(
    state: State, parts: Parts, x: Matrix, sources: Array | None = None, stage: str | None = None
) -> Located:
    """Finds the neighbours of rows [m, d], which may be copies of the training rows `sources`."""
    survey, noise = state.surveyed(), jnp.zeros(len(x))
    if survey.denoiser is None:
        code = coded(state.coding, x)
    else:
        assert state.columns is not None
        originals = None if sources is None else state.x[sources]
        by_feature = functools.partial(spaces.feature_codes, state.columns)
        codes, noise = denoise(survey.denoiser, by_feature, jnp.asarray(x), originals)
        code = spaces.lifted(state.columns, codes)
    sphere, length = spaces.unit_rows(code), jnp.log(spaces.squared_lengths(code) + _SHORTEST)
    cues = jnp.column_stack([noise / _NOISE_UNIT, 2 * jnp.exp(-noise / _CLEAN_SCALE), length])

    def search(among: Array, k: int) -> Neighbours:
        count = min(k + 1, len(among))
        return nearest_on_sphere(
            survey.sphere, sphere, count, among, state.groups, sources, survey.leaves, stage
        )

    voters = search(labelled_rows(state.y) & state.mask, parts.widest)
    if state.unlabelled is None:
        return Located(sphere, cues, voters, voters)
    return Located(sphere, cues, search(state.mask, parts.convolved_k), voters)


def place(state: State, x: Matrix, sphere: AnyMatrix) -> Points:
    """Returns rows [m, d] in each space, given their places on the `sphere`."""
    return Points(sphere, observed(state.coding, x))


def anchor_points(state: State, member: Array) -> Points:
    """Returns one member's anchors in each space."""
    survey, rows = state.surveyed(), state.anchors[member]
    return Points(
        take_rows(survey.sphere, rows, distinct=True),
        observed(state.coding, take_rows(state.x, rows, distinct=True)),
    )


def network_inputs(state: State, parts: Parts, located: Located) -> Array:
    """Returns the convolved rows [m, w], or the rows themselves if the graph is not used."""
    survey = state.surveyed()
    rows = survey.network_rows()
    queries = network.narrowed(located.sphere, survey.slots, rows.shape[1])
    if not parts.graph:
        return queries
    return network.convolve(queries, graph_at(located.neighbours, parts.convolved_k), rows)


def graph_at(neighbours: Neighbours, k: int) -> Graph:
    """Returns Eq. 1's graph with k neighbours, or with fewer where the list ends before k + 1."""
    indices, distances = (part[:, : k + 1] for part in neighbours)
    found = jnp.sum(distances < _FAR, axis=1)
    weights = jax.vmap(weights_by_k)(jnp.minimum(distances, _FAR), jnp.maximum(found - 1, 1))
    return Graph(indices[:, :-1], jnp.where(found[:, None] > 0, weights, 0))


def _consult_members(state: State, queries: Points) -> dict[str, Array]:
    """Returns what each kernel of each member adds to its frequencies [FOLDS, m, c]."""
    members, survey = state.members, state.surveyed()
    if members is None:
        return {}
    if state.lengths is not None and len(queries.sphere) <= _FEW_QUERIES:
        assert members.weights is not None
        rows = Points(survey.sphere, survey.observed)
        found = kernels.compare_in_place(
            members.weights, rows, state.lengths, queries, state.anchors
        )
        return jax.vmap(kernels.consult)(members, found)

    def consult(number: Array) -> dict[str, Array]:
        member = jax.tree.map(lambda part: part[number], members)
        likeness = kernels.compare(member.weights, anchor_points(state, number), queries)
        return kernels.consult(member, likeness)

    return jax.lax.map(consult, jnp.arange(FOLDS))


def _votes(y: Array, voters: Neighbours, ks: list[int], frequencies: Array) -> Array:
    """Returns S (Y - `frequencies` [m, c]) over the known labels, at each k [m, graphs, c]."""
    width, c = voters.indices.shape[1] - 1, frequencies.shape[1]
    graphs = (graph_at(voters, k).weights for k in ks)
    weights = jnp.stack([jnp.pad(w, ((0, 0), (0, width - w.shape[1]))) for w in graphs], axis=1)

    def average(indices: Array, weights: Array, frequencies: Array) -> Array:
        labels = y[indices]
        sums = weights @ jnp.hstack([labels == 1, ~jnp.isnan(labels)]).astype(weights.dtype)
        positive, known = sums[:, :c], sums[:, c:]
        return (positive - known * frequencies) / jnp.maximum(known, _LEAST_KNOWN_WEIGHT)

    indices = voters.indices[:, :-1]
    return map_in_blocks(average, indices, weights, frequencies, row_elements=16 * width * c)
