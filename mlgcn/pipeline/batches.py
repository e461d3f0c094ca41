"""Fits of one shape, run together: one per device, or several under `vmap`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from mlgcn.errors import InputError
from mlgcn.methods.contract import FitInfo, Method, TrainingSet
from mlgcn.pipeline import execution
from mlgcn.pipeline.constants import constant_labels
from mlgcn.pipeline.decisions import Decision
from mlgcn.pipeline.model import Model, Names
from mlgcn.pipeline.prior import Prior
from mlgcn.pipeline.problems import Problem, Selection, check_memory
from mlgcn.runtime.padding import worth_padding
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources
from mlgcn.runtime.sharding import Layout

# What a sparse row of text costs, however many columns it has.
_CELLS_PER_TEXT = 1000

# Scores and boolean decisions, both [m, c].
Answer = tuple[np.ndarray, np.ndarray]


class Fit(NamedTuple):
    """A `method` for a prepared `problem`, with its training set if other fits share that."""

    method: Method
    problem: Problem
    shared: TrainingSet | None = None


class Shapes(NamedTuple):
    """What fits share so that they share a program: padded `rows`, and the method's `sizes`."""

    rows: int
    sizes: Any = None

    def rows_for(self, method: Method, problem: Problem) -> int:
        """Returns the rows of a problem's training set, with any padding."""
        n, d, _ = problem.size
        if problem.text_room and method.traits.sparse:
            d = _CELLS_PER_TEXT
        return self.rows if method.traits.padding and worth_padding(n, self.rows, d) else n

    def training_set(self, method: Method, problem: Problem) -> TrainingSet:
        """Returns what a method is fitted on, in these shapes."""
        return problem.training_set(method.traits, self.rows_for(method, problem), self.sizes)

    def holding(self, methods: Sequence[Method], problems: Iterable[Problem]) -> "Shapes":
        """Grows the sizes until they hold these prepared problems, for methods of one program."""
        largest = self.sizes
        for problem in problems:
            data = Shapes(self.rows).training_set(methods[0], problem)
            for sizes in (method.find_sizes(data) for method in methods):
                if sizes is None:
                    return Shapes(self.rows)
                if not hasattr(sizes, "_fields"):
                    raise InputError(
                        "find_sizes must return a NamedTuple of whole numbers, or None"
                    )
                largest = type(sizes)(*map(max, sizes, largest or sizes))
        return Shapes(self.rows, largest)


class Batch(NamedTuple):
    """Models that were fitted together.

    Attributes:
        numbers: Their places in the list of what was to be fitted.
        problems: Their problems, as they were prepared for the recipe.
        models: The models. Some may have diverged: see `Model.require_sound`.
        layout: How they lie on the devices.
        seconds: The time of them all, without compiling.
    """

    numbers: Sequence[int]
    problems: Sequence[Problem]
    models: Sequence[Model]
    layout: Layout
    seconds: float


def layout_for(fit: Fit, count: int, shapes: Shapes, resources: Resources) -> Layout:
    """Returns the layout for `count` fits like this one, or raises `InputError` if none fits."""
    method, size = fit.method, _size(fit, shapes)
    check_memory(method, *size, shapes.sizes, fit.problem.sparse_values)
    # Sparse rows differ in their capacity, so they cannot be stacked.
    if _is_sparse(fit) or execution.runs_apart(method, size[0], shapes.sizes, resources):
        return Layout()
    return resources.layout(count, method.working_bytes(*size, shapes.sizes))


def fit_batches(
    fits: Sequence[Fit],
    decision: Decision,
    shapes: Shapes,
    resources: Resources,
    layout: Layout | None = None,
) -> Iterator[Batch]:
    """Yields each batch as it is finished. The methods may differ only in real values.

    A `layout` that an earlier call used spares a compilation, where it suits these fits too.
    """
    by_size: dict[tuple, list[int]] = {}
    for number, fit in enumerate(fits):
        by_size.setdefault((_size(fit, shapes), _is_sparse(fit)), []).append(number)

    for numbers in by_size.values():
        largest = layout_for(
            fits[numbers[0]], (layout or Layout(len(numbers))).size, shapes, resources
        )
        chosen = layout if layout and layout.size <= largest.size else largest
        for start in range(0, len(numbers), chosen.size):
            part = numbers[start : start + chosen.size]
            together = [fits[number] for number in part]
            jobs = (
                (method, problem.key, shared or shapes.training_set(method, problem))
                for method, problem, shared in together
            )
            fitted, seconds = execution.fit_batch(jobs, chosen, resources)
            models = [_model(f, decision, *r) for f, r in zip(together, fitted, strict=True)]
            yield Batch(part, [fit.problem for fit in together], models, chosen, seconds)


def predict_many(
    batch: Batch, queries: Sequence[Selection], resources: Resources = DEFAULT_RESOURCES
) -> tuple[list[Answer], float]:
    """Returns each model's answer for its own `queries`, and the seconds without compiling."""
    fitted = [(model.method, model.state) for model in batch.models]
    rows = [q.inputs(model.preprocessor) for q, model in zip(queries, batch.models, strict=True)]
    answers, seconds = execution.map_queries(
        execution.predict, fitted, rows, batch.layout, resources
    )
    return [m.decide(*answer) for m, answer in zip(batch.models, answers, strict=True)], seconds


def predict_unlabelled(batch: Batch) -> tuple[list[Answer], float]:
    """Like `predict_many`, for the `unlabelled` rows that transductive models were fitted on."""
    fitted = [(model.method, model.state) for model in batch.models]
    found, seconds = execution.map_states(execution.predict_fitted, fitted, batch.layout)
    answers = []
    for problem, model, (scores, labels) in zip(batch.problems, batch.models, found, strict=True):
        unlabelled = slice(len(problem.rows), problem.size[0])
        answers.append(model.decide(np.asarray(scores)[unlabelled], np.asarray(labels)[unlabelled]))
    return answers, seconds


def _is_sparse(fit: Fit) -> bool:
    return fit.method.traits.sparse and fit.problem.sparse_values is not None


def _size(fit: Fit, shapes: Shapes) -> tuple[int, int, int]:
    return shapes.rows_for(fit.method, fit.problem), *fit.problem.size[1:]


def _model(fit: Fit, decision: Decision, state: Any, info: FitInfo) -> Model:
    method, problem, y = fit.method, fit.problem, fit.problem.labels()
    assert problem.preprocessor is not None
    threshold = None if decision.is_fitted else decision.threshold
    names, explains = problem.names, method.traits.explains and not problem.unlabelled
    return Model(
        method=method,
        state=state,
        info=jax.device_get(info),
        preprocessor=problem.preprocessor,
        constants=constant_labels(y),
        decision=decision,
        thresholds=np.full(y.shape[1], threshold, float),
        names=names.of_rows(problem.x, problem.rows)
        if explains
        else Names(names.schema, names.labels),
        seed=problem.seed,
        training_labels=y if explains else None,
        prior=Prior.of(y),
    )
