"""The steps of a fit, and of a prediction.

The gate must learn how far to trust each source on rows that are new to it. So it trains on
out-of-fold estimates: a fitted source has a model for each fold, which never sees that fold, and
the neighbours' votes leave out the row's own group. Rows that are not new are left to `repeats`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from mlgcn.methods.contract import FitInfo, TrainingSet
from mlgcn.methods.gcn_plus import gate, repeats
from mlgcn.methods.gcn_plus.augmentation import LEAST_CLEAN, AugmentedRows, augment, draw_batches
from mlgcn.methods.gcn_plus.folds import FOLDS, Folds, design_effect, draw_folds
from mlgcn.methods.gcn_plus.gate import Evidence, Gate
from mlgcn.methods.gcn_plus.plan import Plan
from mlgcn.methods.gcn_plus.repeats import Repeats
from mlgcn.methods.gcn_plus.rows import Queries, TrainingRows, locate
from mlgcn.methods.gcn_plus.sources import SourceState
from mlgcn.methods.gcn_plus.sources.source import GateRows, Source
from mlgcn.methods.gcn_plus.space import place_rows
from mlgcn.numerics.matrices import Matrix, take_rows
from mlgcn.validation import labelled_rows


class State(NamedTuple):
    """A fitted `gcn_plus`. The names of its fields, and of theirs, are the saved format.

    Attributes:
        rows: The training rows.
        sources: The state of each source that has one, by its name.
        gate: What weighs the sources.
        plan: Which sources those are, and how they are used. It is saved apart, as JSON.
        repeats: How far a row's copies count, if the plan uses them.
    """

    rows: TrainingRows
    sources: dict[str, SourceState]
    gate: Gate
    plan: Plan = None  # type: ignore[assignment]
    repeats: Repeats | None = None


def fit(key: Array, data: TrainingSet, blur: float, steps: int) -> tuple[State, FitInfo]:
    """Follows `data.plan`. The gate takes this many `steps`, on rows with noise of up to `blur`."""
    plan: Plan = data.plan
    folds_key, noise_key, sources_key, batch_key = jax.random.split(key, 4)
    rows, folds = training_rows(folds_key, data)

    augmented = augment(noise_key, data.x, folds, blur)
    queries = locate(rows, augmented.x, augmented.origins, rows.stage("finding neighbours"))
    gate_rows = GateRows(queries, augmented.for_gate)
    fitted = {
        source.name: source.fit(sources_key, rows, folds, gate_rows) for source in plan.sources
    }
    states = {name: state for name, (state, _) in fitted.items() if state is not None}

    positions = gate_rows.positions.ravel()
    frequencies, features = queries.frequencies, plan.gate.row_features(queries)
    estimates = [out_of_fold for _, out_of_fold in fitted.values()]
    evidence = _evidence(plan, frequencies[positions], features[positions], estimates)
    y, known_cells = data.y[augmented.origins[positions]], jnp.sum(~jnp.isnan(data.y))
    if plan.repeats:
        known_cells /= design_effect(rows.y, rows.groups)
    batches = draw_batches(batch_key, augmented, folds, (steps, *gate.batch_shape(y.shape[1])))
    weights = jnp.array([weight for source in plan.sources for weight in source.starting_weights])
    fitted_gate, info = gate.train_gate(plan.gate, weights, evidence, y, batches, known_cells)
    state = State(rows, states, fitted_gate, plan)
    if plan.repeats:
        state = state._replace(repeats=_fit_repeats(state, folds, augmented, queries, evidence))
    return state, info


def training_rows(key: Array, data: TrainingSet) -> tuple[TrainingRows, Folds]:
    """Assigns the rows to folds, and places them in their space."""
    plan, n = data.plan, len(data.x)
    groups = jnp.arange(n) if data.groups is None else data.groups
    capacity = min(data.sizes.labelled, n, plan.most_sample_rows)
    folds = draw_folds(key, labelled_rows(data.y), groups, capacity)
    y, counts = data.y[folds.sample], folds.support_counts()
    outside = folds.outside().astype(y.dtype)
    statistics = plan.space.measure(data.x, data.mask)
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


def logits(state: State, x: Matrix, origins: Array | None = None) -> Array:
    """Returns the logits [m, c] of new rows, or the out-of-fold ones of the rows `origins`."""
    queries = locate(state.rows, x, origins)
    evidence = gather_evidence(state, queries)
    if origins is not None:
        return gate.out_of_fold_logits(state.gate, evidence, state.rows.folds[origins])
    as_new = gate.logits(state.gate, evidence)
    if state.repeats is None:
        return as_new
    return repeats.update(state.repeats, state.rows.y, as_new, queries.labelled_neighbours)


def to_save(state: State) -> State:
    """Returns the state without what `restore` computes again."""
    sources = {s.name: s.to_save(state.sources[s.name]) for s in _with_state(state)}
    return state._replace(rows=state.rows._replace(placed=None), sources=sources)  # type: ignore[arg-type]


def restore(state: State) -> State:
    """Undoes `to_save`."""
    rows = state.rows
    rows = rows._replace(placed=place_rows(state.plan.space, rows.statistics, rows.x, rows.mask))
    sources = {s.name: s.restore(state.sources[s.name], rows) for s in _with_state(state)}
    return state._replace(rows=rows, sources=sources)


def _fit_repeats(
    state: State, folds: Folds, augmented: AugmentedRows, queries: Queries, evidence: Evidence
) -> Repeats:
    """Fits them on the first of each fold's clean rows, for which the gate has `evidence`."""
    rows, positions = state.rows, augmented.clean[:, :LEAST_CLEAN].ravel()
    origins, new = augmented.origins[positions], queries.labelled_neighbours

    def of_those_rows(part: Array) -> Array:
        by_fold = part.reshape(FOLDS, -1, *part.shape[1:])
        return by_fold[:, :LEAST_CLEAN].reshape(-1, *part.shape[1:])

    as_new = gate.out_of_fold_logits(
        state.gate, jax.tree.map(of_those_rows, evidence), rows.folds[origins]
    )
    # A small fold's rows are listed several times, and count once.
    is_first = jnp.arange(LEAST_CLEAN) < folds.sizes()[:, None]
    # Without groups, the search leaves out only the row itself.
    repeated = rows.placed.search_index.search(
        take_rows(queries.sphere, positions),
        new.indices.shape[1],
        exclude=origins,
        mask=labelled_rows(rows.y) & rows.mask,
    )
    new = jax.tree.map(lambda part: part[positions], new)
    return repeats.fit_repeats(rows.y, origins, is_first.ravel(), as_new, new, repeated)


def _with_state(state: State) -> list[Source]:
    return [source for source in state.plan.sources if source.name in state.sources]


def _evidence(
    plan: Plan, frequencies: Array, row_features: Array, estimates: Sequence[Array]
) -> Evidence:
    residuals, log_odds = [], None
    for source, estimate in zip(plan.sources, estimates, strict=True):
        if source.gives_log_odds:
            log_odds = estimate[:, 0]
        else:
            residuals.append(estimate)
    return Evidence(frequencies, jnp.concatenate(residuals, axis=1), row_features, log_odds)
