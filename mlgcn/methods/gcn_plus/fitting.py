"""The steps of a fit, and of a prediction.

The gate must learn how far to trust each source on rows that are new to it. So it trains on
out-of-fold estimates: a fitted source has a model for each fold, which never sees that fold, and
the neighbours' votes leave out the row's own group. Rows that are not new are left to `repeats`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from threadpoolctl import threadpool_limits

from mlgcn.methods.contract import FitInfo, TrainingSet
from mlgcn.methods.gcn_plus import gate, repeats
from mlgcn.methods.gcn_plus.augmentation import LEAST_CLEAN, AugmentedRows, augment, draw_batches
from mlgcn.methods.gcn_plus.folds import FOLDS, Folds, design_effect, draw_folds
from mlgcn.methods.gcn_plus.gate import Evidence, Gate
from mlgcn.methods.gcn_plus.pilot import Pilot
from mlgcn.methods.gcn_plus.plan import Plan
from mlgcn.methods.gcn_plus.repeats import Copies, Repeats
from mlgcn.methods.gcn_plus.rows import Queries, TrainingRows, locate
from mlgcn.methods.gcn_plus.sources import SourceState
from mlgcn.methods.gcn_plus.sources.edges import EdgeEvidence, EdgeFits
from mlgcn.methods.gcn_plus.sources.source import GateRows, Source
from mlgcn.methods.gcn_plus.sources.svm import LinearSVM, Machines, fit_machines
from mlgcn.methods.gcn_plus.space import place_rows
from mlgcn.numerics.matrices import Matrix, take_rows
from mlgcn.runtime.compilation import Effort, call
from mlgcn.validation import labelled_rows

# A new copy of a text may differ in a name or a number, so its margins are taken to be smaller.
_MARGIN_OF_A_COPY = 0.85
_KEYS = 4


class State(NamedTuple):
    """A fitted `gcn_plus`. The names of its fields, and of theirs, are the saved format.

    Attributes:
        rows: The training rows.
        sources: The state of each source that has one, by its name.
        gate: What weighs the sources.
        plan: Which sources those are, and how they are used. It is saved apart, as JSON.
        repeats: How far a row's copies count, if the plan uses them.
        out_of_fold: The training rows' out-of-fold logits [n, c], if the fit gave them. Not saved.
        edges: What was learned from a given graph.
        by_edges: Its out-of-fold evidence for the training rows. Not saved.
    """

    rows: TrainingRows
    sources: dict[str, SourceState]
    gate: Gate
    plan: Plan = None  # type: ignore[assignment]
    repeats: Repeats | None = None
    out_of_fold: Array | None = None
    edges: EdgeFits | None = None
    by_edges: EdgeEvidence | None = None


def fit_with_text(key: Array, data: TrainingSet, steps: int) -> tuple[State, FitInfo]:
    """Like `fit`, for rows with text. It places the rows, fits the SVMs, and then the gate."""
    # Without a network, the programs take less time to run than to optimise.
    effort = Effort.LEAST if len(data.plan.starting_weights) == 1 else Effort.QUICK
    rows, folds = call(training_rows, key, data, effort=effort)
    # Between its few small products, the threads of BLAS would spin on every other core.
    with threadpool_limits(1, "blas"):
        machines = fit_machines(rows.placed.sphere, rows.y, rows.folds)
    return call(_fit_placed, key, data, rows, folds, machines, effort=effort, blur=0, steps=steps)


def fit(key: Array, data: TrainingSet, blur: float, steps: int) -> tuple[State, FitInfo]:
    """Follows `data.plan`. The gate takes this many `steps`, on rows with noise of up to `blur`."""
    return _fit_placed(key, data, *training_rows(key, data), None, blur, steps)


def _fit_placed(
    key: Array,
    data: TrainingSet,
    rows: TrainingRows,
    folds: Folds,
    machines: Machines | None,
    blur: float,
    steps: int,
) -> tuple[State, FitInfo]:
    plan: Plan = data.plan
    _, noise_key, sources_key, batch_key = jax.random.split(key, _KEYS)
    spare = data.sizes.largest_group if plan.scores_rows else 0
    augmented = augment(noise_key, data.x, folds, blur, spare)
    queries = locate(rows, augmented.x, augmented.origins, rows.stage("finding neighbours"))
    gate_rows = GateRows(queries, augmented.for_gate, machines)
    fitted = {
        source.name: source.fit(sources_key, rows, folds, gate_rows) for source in plan.sources
    }
    states = {name: state for name, (state, _) in fitted.items() if state is not None}

    positions = gate_rows.positions.ravel()
    frequencies, features = queries.frequencies, plan.gate.row_features(queries)
    estimates = [out_of_fold for _, out_of_fold in fitted.values()]
    evidence = _evidence(plan, frequencies[positions], features[positions], estimates)
    edge_fits = by_edges = None
    if plan.edges:
        assert data.edges is not None
        edge_fits, by_edges = plan.edges.fit(rows, data.edges)
        evidence = _with_edges(evidence, of_nodes(by_edges, augmented.origins[positions]))
    y, known_cells = data.y[augmented.origins[positions]], jnp.sum(~jnp.isnan(data.y))
    if plan.repeats:
        known_cells /= design_effect(rows.y, rows.groups)
    batches = draw_batches(batch_key, augmented, folds, (steps, *gate.batch_shape(y.shape[1])))
    weights = jnp.array([weight for _, weight in plan.starting_weights])
    fitted_gate, info = gate.train_gate(plan.gate, weights, evidence, y, batches, known_cells)
    state = State(rows, states, fitted_gate, plan, edges=edge_fits, by_edges=by_edges)

    def of_clean_rows(part: Array) -> Array:
        return part.reshape(FOLDS, -1, *part.shape[1:])[:, : augmented.clean.shape[1]]

    as_new = gate.logits_by_fold(fitted_gate, jax.tree.map(of_clean_rows, evidence))
    if plan.repeats:
        state = state._replace(repeats=_fit_repeats(state, folds, augmented, queries, as_new))
    if plan.scores_rows:
        # An empty fold lists rows of another, which must not get its scores.
        origins = jnp.where(folds.sizes()[:, None], augmented.origins[augmented.clean], len(data.y))
        scores = jnp.zeros(data.y.shape, as_new.dtype).at[origins].set(as_new, mode="drop")
        state = state._replace(out_of_fold=scores)
    return state, info


def training_rows(key: Array, data: TrainingSet) -> tuple[TrainingRows, Folds]:
    """Assigns the rows to folds, and places them in their space."""
    plan, n = data.plan, len(data.x)
    groups = jnp.arange(n) if data.groups is None else data.groups
    capacity = min(data.sizes.labelled, n, plan.most_sample_rows)
    folds_key, *_ = jax.random.split(key, _KEYS)  # `_fit_placed` takes the others.
    folds = draw_folds(folds_key, labelled_rows(data.y), groups, capacity)
    y, counts = data.y[folds.sample], folds.support_counts()
    outside = folds.outside().astype(y.dtype)
    statistics = plan.space.measure(data.x, data.mask, Pilot.of(folds, data.y))
    rows = TrainingRows(
        x=data.x,
        y=data.y,
        groups=groups,
        folds=folds.of_row,
        mask=data.mask,
        frequencies=(outside @ (y == 1) + 0.5) / (outside @ ~jnp.isnan(y) + 1),
        fold_weights=counts / counts.sum(),
        statistics=statistics,
        placed=place_rows(plan.space, statistics, data.x, data.mask),
    )
    return rows, folds


def gather_evidence(state: State, queries: Queries) -> Evidence:
    """Asks every source about the queries."""
    plan = state.plan
    sources: Sequence[Source] = plan.sources
    estimates = [s.estimate(state.sources.get(s.name), state.rows, queries) for s in sources]
    return _evidence(plan, queries.frequencies, plan.gate.row_features(queries), estimates)


def logits(
    state: State, x: Matrix, origins: Array | None = None, by_edges: EdgeEvidence | None = None
) -> Array:
    """Returns the logits [m, c] of new rows, or the out-of-fold ones of the rows `origins`.

    A fit to a given graph also needs what that says about these rows, `by_edges`.
    """
    queries = locate(state.rows, x, origins)
    evidence = gather_evidence(state, queries)
    evidence = evidence if by_edges is None else _with_edges(evidence, by_edges)
    if origins is not None:
        return gate.out_of_fold_logits(state.gate, evidence, state.rows.folds[origins])
    as_new = gate.logits(state.gate, evidence)
    if state.repeats is None:
        return as_new
    if state.plan.needs_rows:
        copies = Copies(state.rows.y, queries.labelled_neighbours)
    else:
        copies = Copies.from_margins(_machines(state).margins(queries))
    return repeats.update(state.repeats, as_new, copies)


def of_nodes(evidence: EdgeEvidence | None, nodes: Array) -> Any:
    """Returns the part of a whole graph's evidence that is about these `nodes` [m]."""
    return jax.tree.map(lambda part: jnp.take(part, nodes, axis=0, mode="clip"), evidence)


def to_save(state: State) -> State:
    """Returns the state without what `restore` computes again."""
    sources = {s.name: s.to_save(state.sources[s.name]) for s in _with_state(state)}
    rows = state.rows._replace(placed=None)  # type: ignore[arg-type]
    return state._replace(rows=rows, sources=sources, out_of_fold=None, by_edges=None)


def restore(state: State) -> State:
    """Undoes `to_save`."""
    rows = state.rows
    rows = rows._replace(placed=place_rows(state.plan.space, rows.statistics, rows.x, rows.mask))
    sources = {s.name: s.restore(state.sources[s.name], rows) for s in _with_state(state)}
    return state._replace(rows=rows, sources=sources)


def _fit_repeats(
    state: State, folds: Folds, augmented: AugmentedRows, queries: Queries, as_new: Array
) -> Repeats:
    """Fits `Repeats` on each fold's first clean rows, whose logits are `as_new` [FOLDS, ., c]."""
    rows, positions = state.rows, augmented.clean[:, :LEAST_CLEAN].ravel()
    origins = augmented.origins[positions]
    logits = as_new[:, :LEAST_CLEAN].reshape(len(positions), -1)
    # A small fold's rows are listed several times, and count once.
    counts = (jnp.arange(LEAST_CLEAN) < folds.sizes()[:, None]).ravel()
    if state.plan.needs_rows:
        new = jax.tree.map(lambda part: part[positions], queries.labelled_neighbours)
        # With each row a group and a fold of its own, the search leaves out only the row itself.
        alone = jnp.arange(len(rows.y))
        repeated = rows._replace(groups=alone, folds=alone).search(
            take_rows(queries.sphere, positions), state.plan.space.k, origins
        )
        copies = Copies(rows.y, jax.tree.map(lambda *parts: jnp.vstack(parts), new, repeated))
        weights = jnp.stack([counts, counts])
    else:
        machines = _machines(state)
        assert machines.out_of_fold is not None
        assert machines.in_sample is not None
        of_copies = _MARGIN_OF_A_COPY * machines.in_sample[origins]
        copies = Copies.from_margins(jnp.vstack([machines.out_of_fold[origins], of_copies]))
        # The SVMs have seen every row, so only one with copies shows whether those agree.
        has_copies = jnp.bincount(rows.groups, length=len(rows.y))[rows.groups[origins]] > 1
        weights = jnp.stack([counts, counts & has_copies])
    return repeats.fit_repeats(rows.y[origins], weights, logits, copies)


def _machines(state: State) -> Machines:
    machines = state.sources[LinearSVM.name]
    assert isinstance(machines, Machines)
    return machines


def _with_state(state: State) -> list[Source]:
    return [source for source in state.plan.sources if source.name in state.sources]


def _with_edges(evidence: Evidence, by_edges: EdgeEvidence) -> Evidence:
    return evidence._replace(
        residuals=jnp.hstack([evidence.residuals, by_edges.residuals]),
        row_features=jnp.hstack([evidence.row_features, by_edges.row_features]),
    )


def _evidence(
    plan: Plan, frequencies: Array, row_features: Array, estimates: Sequence[Array]
) -> Evidence:
    residuals, log_odds = [], None
    for source, estimate in zip(plan.sources, estimates, strict=True):
        if source.gives_log_odds:
            log_odds, estimate = estimate[:, 0], jax.nn.sigmoid(estimate) - frequencies[:, None]
        if source.starting_weights:
            residuals.append(estimate)
    return Evidence(frequencies, jnp.concatenate(residuals, axis=1), row_features, log_odds)
