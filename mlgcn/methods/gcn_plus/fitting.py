"""A fit: the rows are dealt into folds, each fold's member learns from the others, and the gate
learns from what the members say about their own folds.
"""

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.contract import FitInfo, TrainingSet
from mlgcn.methods.gcn_plus import evidence, folds, gate, kernels, margins, network, spaces, views
from mlgcn.methods.gcn_plus.copies import Copies, draw_batches, make_copies
from mlgcn.methods.gcn_plus.folds import FOLDS, Deal
from mlgcn.methods.gcn_plus.gate import Evidence
from mlgcn.methods.gcn_plus.kernels import Member
from mlgcn.methods.gcn_plus.needs import suited
from mlgcn.methods.gcn_plus.parts import Parts
from mlgcn.methods.gcn_plus.spaces import Columns
from mlgcn.methods.gcn_plus.state import State
from mlgcn.methods.gcn_plus.survey import survey
from mlgcn.methods.gcn_plus.views import TextColumns
from mlgcn.numerics.matrices import AnyMatrix, map_values, take_rows
from mlgcn.numerics.side_by_side import SideBySide
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.runtime.progress import report_traced
from mlgcn.validation import labelled_rows

_MOST_SAMPLE_ROWS, _MOST_SAMPLE_CELLS = 2**16, 2**26
_LEAST_ROWS_TO_REPORT = 5000


def fit(
    key: Array, data: TrainingSet, parts: Parts, blur: float, steps: int
) -> tuple[State, FitInfo]:
    """Fits every part, with this many `steps` for the gate."""
    deal_key, noise_key, network_key, batch_key = jax.random.split(key, 4)
    state, dealt = begin(deal_key, data, parts)
    parts, is_needed = suited(parts, data, state)
    copies = make_copies(noise_key, data.x, dealt, blur)
    state, found = fit_members(network_key, state, parts, is_needed, dealt, copies)
    batches = draw_batches(batch_key, copies, dealt, (steps, *gate.batch_shape(data.y.shape[1])))
    labels, known_cells = data.y[copies.sources[copies.places.ravel()]], jnp.sum(~jnp.isnan(data.y))
    shares = jnp.array([share * is_needed.get(name, True) for name, share in parts.sources])
    fitted, info = gate.train_gate(shares, found, labels, batches, known_cells)
    # These are most of a saved model. Rounded here, they predict the same before and after saving.
    learned = state.members, state.networks
    members, networks = jax.tree.map(lambda part: part.astype(jnp.float16), learned)
    state = state._replace(members=members, networks=networks, gate=fitted)
    return state._replace(lengths=_weighted_lengths(state)), info


def sample_room(labelled: int, input_width: int) -> int:
    """Returns the most of so many `labelled` rows that the members learn from."""
    return min(labelled, _MOST_SAMPLE_ROWS, _MOST_SAMPLE_CELLS // input_width)


def begin(key: Array, data: TrainingSet, parts: Parts) -> tuple[State, Deal]:
    """Deals and surveys the rows."""
    n, labelled = len(data.x), labelled_rows(data.y)
    groups = jnp.arange(n) if data.groups is None else data.groups
    coding: Columns | TextColumns
    if data.views and isinstance(data.x, SparseRows):
        coding = views.measure(data.x, data.mask, data.views, parts.ranks)
    else:
        coding = spaces.measure_columns(data.x, data.mask, parts.ranks)
    surveyed = survey(data.x, data.mask, coding, parts)
    room = sample_room(min(data.sizes.labelled, n), surveyed.network_rows().shape[1])
    dealt = folds.deal(key, labelled, groups, room)
    anchors, labels = folds.anchors(dealt), data.y[dealt.sample]
    outside, counts = dealt.outside().astype(labels.dtype), jnp.sum(anchors < n, axis=1)
    state = State(
        x=data.x,
        y=data.y,
        groups=groups,
        folds=dealt.folds,
        mask=data.mask,
        anchors=anchors,
        shares=counts / counts.sum(),
        frequencies=(outside @ (labels == 1) + 0.5) / (outside @ ~jnp.isnan(labels) + 1),
        columns=coding if isinstance(coding, Columns) else None,
        text=coding if isinstance(coding, TextColumns) else None,
        unlabelled=jnp.sum(data.mask & ~labelled) if data.sizes.unlabelled else None,
        survey=surveyed,
    )
    return state, dealt


def fit_members(
    key: Array, state: State, parts: Parts, is_needed: dict, dealt: Deal, copies: Copies
) -> tuple[State, Evidence]:
    """Adds the kernel fits and the networks. Also returns the evidence at the copies' `places`."""
    stage = _stage(state, "finding neighbours")
    located = evidence.locate(state, parts, copies.x, copies.sources, stage)
    answers: dict[str, Array] = {}
    frequencies = state.frequencies
    if parts.kernels:
        members, answers = _fit_kernels(state, parts, is_needed, copies, located.sphere)
        state = state._replace(members=members)
    if parts.network:
        inputs = evidence.network_inputs(state, parts, located)
        labels, stage = state.y[dealt.sample], _stage(state, "training the network")
        networks = network.train_networks(
            key, inputs, labels, dealt.outside(), dealt.size, frequencies, stage
        )

        def ask(member: Array) -> Array:
            return network.estimate(networks, inputs[copies.places[member]])[member]

        answers["network"] = jax.lax.map(ask, jnp.arange(FOLDS)) - frequencies[:, None]
        state = state._replace(networks=networks)

    places = copies.places.ravel()
    shifts = {name: each.reshape(len(places), -1) for name, each in answers.items()}
    cues, voters = jax.tree.map(lambda part: part[places], (located.cues, located.voters))
    frequencies = frequencies.repeat(copies.places.shape[1], axis=0)
    found = evidence.joined(state, parts, frequencies, shifts, cues, voters)
    if parts.margins:
        sphere = state.surveyed().sphere
        assert isinstance(sphere, SideBySide)
        stage = _stage(state, "fitting the linear machines")
        machines = margins.fit_margins(sphere, state.y, state.folds, state.mask, stage)
        state = state._replace(margins=margins.with_planes(machines, sphere, state.mask))
        found = found._replace(margins=machines.of_training_rows(copies.sources[places]))
    return state, found


def _fit_kernels(
    state: State, parts: Parts, is_needed: dict, copies: Copies, sphere: AnyMatrix
) -> tuple[Member, dict[str, Array]]:
    """Returns the members, and their answers for their own folds' copies [FOLDS, p, c]."""

    def fit_one(number: Array) -> tuple[Member, dict[str, Array]]:
        if stage := _stage(state, "fitting kernels"):
            report_traced(stage, number + 1, FOLDS)
        rows, anchors = state.anchors[number], evidence.anchor_points(state, number)
        residuals = jnp.nan_to_num(state.y[rows] - state.frequencies[number])
        used = rows != folds.NO_ROW
        member = kernels.fit_member(parts.kernels, parts.metric, anchors, residuals, used)
        silenced = {name: alpha * is_needed[name] for name, alpha in member.coefficients.items()}
        member, places = member._replace(coefficients=silenced), copies.places[number]
        own = evidence.place(state, take_rows(copies.x, places), take_rows(sphere, places))
        return member, kernels.consult(member, kernels.compare(member.weights, anchors, own))

    return jax.lax.map(fit_one, jnp.arange(FOLDS))


def _weighted_lengths(state: State) -> Array | None:
    sphere, weights = state.surveyed().sphere, state.members and state.members.weights
    if isinstance(sphere, Array) or weights is None:
        return None
    return jnp.sqrt(map_values(jnp.square, sphere) @ weights.T.astype(state.y.dtype) ** 2)


def _stage(state: State, name: str) -> str | None:
    return name if len(state.mask) >= _LEAST_ROWS_TO_REPORT else None
