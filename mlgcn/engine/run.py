"""Running planned fits: alone, one on each device, or several on each under `vmap`."""

import collections
import dataclasses
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax import Array

from mlgcn.engine import calls
from mlgcn.engine.plan import ExecutionPlan, Fit, search_width
from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.search import find_neighbours
from mlgcn.methods.contract import FitInfo, Method, TrainingSet, with_traced_counts
from mlgcn.model.baseline import Baseline
from mlgcn.model.constants import constant_labels
from mlgcn.model.decisions import Decision
from mlgcn.model.fitted import Model, Names
from mlgcn.runtime.compilation import call
from mlgcn.runtime.resources import Resources
from mlgcn.runtime.sharding import run_batch, stack, unstack

# Fits that ran together, and their models. Some may have diverged: see `Model.require_sound`.
Batch = dict[Fit, Model]

_Item = TypeVar("_Item")


def fit_batches(fits: Sequence[Fit], decision: Decision, resources: Resources) -> Iterator[Batch]:
    """Runs the fits, and yields each batch as it is finished."""
    by_program = collections.defaultdict(list)
    # The widest search goes first, since its neighbours serve the narrower ones too.
    for fit in sorted(fits, key=lambda fit: -search_width(fit.plan.search)):
        by_program[fit.plan, jax.tree.structure(fit.method)].append(fit)
    searched: dict[Hashable, Neighbours] = {}
    for (plan, _), alike in by_program.items():
        # A few training sets at a time, because each may hold as much as a kernel matrix.
        for some in slices(list({fit.prepared: fit for fit in alike}.values()), plan.layout.size):
            data = {fit.prepared: _training_set(fit, searched, resources) for fit in some}
            for part in slices([fit for fit in alike if fit.prepared in data], plan.layout.size):
                jobs = [(fit.method, fit.prepared.problem.key, data[fit.prepared]) for fit in part]
                results = zip(part, _fit_together(jobs, plan), strict=True)
                yield {fit: _model(fit, decision, *result) for fit, result in results}


def _training_set(fit: Fit, searched: dict[Hashable, Neighbours], resources: Resources) -> Any:
    """Returns a fit's training set, with the work that its plan does before the compiled fit."""
    method, plan = fit.method, fit.plan
    data: Any = fit.prepared.training_set(method.traits, plan.shapes, plan.method_plan)
    if method.traits.traced_fit and plan.layout.size == 1:
        data = jax.device_put(data)  # Now, so that a padded or dense copy on the host is freed.
    if plan.search:
        key = fit.prepared, plan.search.kind, plan.shapes.rows
        found = searched.get(key) or jax.device_get(
            find_neighbours(call(calls.centred_rows, data), plan.search, data.mask, resources)
        )
        if plan.shares_work:
            searched[key] = found
        data = data.replace(
            neighbours=Neighbours(*(part[:, : plan.search.count] for part in found))
        )
    if method.traits.traced_precompute and not plan.shares_work:
        return data
    job = method, fit.prepared.problem.key, data
    if method.traits.traced_fit and method.traits.traced_precompute:
        return data.replace(precomputed=call(calls.precompute, *job))
    return data.replace(precomputed=calls.precompute(*job))


def _fit_together(
    jobs: Sequence[tuple[Method, Array, TrainingSet]], plan: ExecutionPlan
) -> list[tuple[Any, FitInfo]]:
    if not jobs[0][0].traits.traced_fit:
        return [calls.fit(*job) for job in jobs]
    # Once the search is done, a count of neighbours decides no shape, and can be traced.
    # NumPy stacks a batch, and cannot hold a typed key.
    inputs = [
        (with_traced_counts(method) if plan.search else method, jax.random.key_data(key), data)
        for method, key, data in jobs
    ]
    results = run_batch(_fit, plan.layout, *stack(inputs, plan.layout), effort=plan.effort)
    return unstack(results, plan.layout, len(jobs))


def _fit(method: Method, key_data: Array, data: TrainingSet) -> tuple[Any, FitInfo]:
    return calls.fit(method, jax.random.wrap_key_data(key_data), data)


def _model(fit: Fit, decision: Decision, state: Any, info: FitInfo) -> Model:
    problem, y = fit.prepared.problem, fit.prepared.problem.labels()
    explains = fit.method.traits.explains and problem.test_rows is None
    names = Names(problem.names.schema, problem.names.labels)
    if explains and problem.names.row_numbers is not None:
        names = dataclasses.replace(names, row_numbers=problem.names.row_numbers[problem.rows])
    return Model(
        method=fit.method,
        state=state,
        info=_without_unused_steps(jax.device_get(info)),
        preprocessor=fit.prepared.preprocessor,
        columns=fit.plan.shapes.columns,
        constants=constant_labels(y),
        decision=decision,
        thresholds=np.full(y.shape[1], None if decision.is_fitted else decision.threshold, float),
        names=names,
        seed=problem.seed,
        training_labels=y if explains else None,
        tuning=fit.tuning,
        baseline=Baseline.of(y),
    )


def _without_unused_steps(info: FitInfo) -> FitInfo:
    """Cuts off the NaN that follow an early stop."""

    def cut(curve: Any) -> Any:
        steps = int(info.steps)
        return curve[:steps] if np.ndim(curve) == 1 and np.isnan(curve[steps:]).all() else curve

    return info._replace(
        **jax.tree.map(cut, {"losses": info.losses, "diagnostics": info.diagnostics})
    )


def slices(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    """Yields the items in order, `size` at a time."""
    return (items[start : start + size] for start in range(0, len(items), size))
