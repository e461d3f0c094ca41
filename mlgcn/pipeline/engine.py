"""The one engine behind the estimators, the commands and the runner. It fits one problem or many.

Problems of one shape run in batches: one per device, or several under `vmap`.
"""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from mlgcn.errors import InputError, notify
from mlgcn.methods.contract import FitInfo, Method
from mlgcn.methods.registry import display_name
from mlgcn.pipeline import execution
from mlgcn.pipeline.constants import constant_labels
from mlgcn.pipeline.decisions import METHOD_DECIDES, best_f1_threshold
from mlgcn.pipeline.model import Model, Names
from mlgcn.pipeline.problems import Problem, Selection, check_memory
from mlgcn.pipeline.recipes import Recipe
from mlgcn.runtime.padding import padded_rows, worth_padding
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources
from mlgcn.runtime.sharding import Layout

_TUNING_FOLDS = 3

# Scores and boolean decisions, both [m, c].
Answer = tuple[np.ndarray, np.ndarray]


class Shapes(NamedTuple):
    """What fits share so that they share a program: padded `rows`, and the method's `sizes`."""

    rows: int
    sizes: Any = None

    def rows_for(self, method: Method, problem: Problem) -> int:
        """Returns the rows of a problem's training set, with any padding."""
        n, d, _ = problem.size
        return self.rows if method.traits.padding and worth_padding(n, self.rows, d) else n


class Batch(NamedTuple):
    """Models that were fitted together.

    Attributes:
        numbers: Their problems' places in the list that `fit_many` was given.
        problems: Those problems, as they were prepared for the recipe.
        models: The models. Some may have diverged: see `Model.require_sound`.
        layout: How they lie on the devices.
        seconds: The time of them all, without compiling.
    """

    numbers: Sequence[int]
    problems: Sequence[Problem]
    models: Sequence[Model]
    layout: Layout
    seconds: float


def fit_one(
    recipe: Recipe,
    problem: Problem,
    rows: int | None = None,
    resources: Resources = DEFAULT_RESOURCES,
) -> Model:
    """Fits a batch of one, padded to this many `rows`, or else to the next usual size."""
    check_problem(recipe, problem)
    problem = problem.prepared_for(recipe)
    n, d, _ = problem.size
    shapes = find_shapes(recipe, [problem], Shapes(rows or padded_rows(n, d)))
    [batch] = fit_many(recipe, [problem], shapes, resources)
    batch.models[0].require_sound()
    return batch.models[0]


def check_problem(recipe: Recipe, problem: Problem, memory: bool = True) -> None:
    """Raises `InputError`, at little cost, if the recipe cannot suit the data or the `memory`."""
    n, d, c = problem.usable_by(recipe.method.traits).size
    recipe.decision.check(c, recipe.method.traits.score_range)
    recipe.method.check(n, d, c)
    if memory:
        check_memory(recipe.method, n, d, c)


def find_shapes(recipe: Recipe, problems: Sequence[Problem], least: Shapes | None = None) -> Shapes:
    """Returns the smallest shapes that hold all these problems, and that are at `least` these."""
    method = recipe.method
    problems = [problem.usable_by(method.traits) for problem in problems]
    shapes = least or Shapes(max(problem.size[0] for problem in problems))
    for problem in problems:
        rows = shapes.rows_for(method, problem)
        sizes = method.find_sizes(
            problem.prepared_for(recipe).training_set(method.traits, rows, None)
        )
        if sizes is None:
            break
        if not hasattr(sizes, "_fields"):
            raise InputError("find_sizes must return a NamedTuple of whole numbers, or None")
        shapes = shapes._replace(sizes=type(sizes)(*map(max, sizes, shapes.sizes or sizes)))
    return shapes


def fit_many(
    recipe: Recipe,
    problems: Sequence[Problem],
    shapes: Shapes,
    resources: Resources = DEFAULT_RESOURCES,
) -> Iterator[Batch]:
    """Yields each batch of models as it is finished.

    Args:
        recipe: What to fit.
        problems: What to fit it to. Each has passed `check_problem`.
        shapes: From `find_shapes`, for these problems and perhaps others.
        resources: How to use the devices.
    """
    for batch in _fit_batches(recipe, problems, shapes, resources):
        if recipe.decision.threshold == "tuned":
            batch = _with_tuned_thresholds(recipe, batch, shapes, resources)
        yield batch


def predict_many(
    batch: Batch, queries: Sequence[Selection], resources: Resources = DEFAULT_RESOURCES
) -> tuple[list[Answer], float]:
    """Returns each model's answer for its own `queries`, and the seconds without compiling."""
    method, states = batch.models[0].method, [model.state for model in batch.models]
    rows = [q.inputs(model.preprocessor) for q, model in zip(queries, batch.models, strict=True)]
    answers, seconds = execution.map_queries(
        execution.predict, method, states, rows, batch.layout, resources
    )
    return [m.decide(*answer) for m, answer in zip(batch.models, answers, strict=True)], seconds


def predict_unlabelled(batch: Batch) -> tuple[list[Answer], float]:
    """Like `predict_many`, for the `unlabelled` rows that transductive models were fitted on."""
    method, states = batch.models[0].method, [model.state for model in batch.models]
    fitted, seconds = execution.map_states(execution.predict_fitted, method, states, batch.layout)
    answers = []
    for problem, model, (scores, labels) in zip(batch.problems, batch.models, fitted, strict=True):
        unlabelled = slice(len(problem.rows), problem.size[0])
        answers.append(model.decide(np.asarray(scores)[unlabelled], np.asarray(labels)[unlabelled]))
    return answers, seconds


def _fit_batches(
    recipe: Recipe,
    problems: Sequence[Problem],
    shapes: Shapes,
    resources: Resources,
    layout: Layout | None = None,
) -> Iterator[Batch]:
    method = recipe.method
    problems = [problem.prepared_for(recipe) for problem in problems]
    by_size: dict[tuple[int, int, int], list[int]] = {}
    for number, problem in enumerate(problems):
        by_size.setdefault((shapes.rows_for(method, problem), *problem.size[1:]), []).append(number)

    for size, numbers in by_size.items():
        check_memory(method, *size, shapes.sizes)
        if execution.runs_apart(method, size[0], shapes.sizes, resources):
            chosen = Layout()
        else:
            fit_bytes = method.working_bytes(*size, shapes.sizes)
            chosen = layout or resources.layout(len(numbers), fit_bytes)
        for start in range(0, len(numbers), chosen.size):
            part = numbers[start : start + chosen.size]
            together = [problems[number] for number in part]
            models, seconds = _fit_together(recipe, together, shapes, chosen, resources)
            yield Batch(part, together, models, chosen, seconds)


def _fit_together(
    recipe: Recipe,
    problems: Sequence[Problem],
    shapes: Shapes,
    layout: Layout,
    resources: Resources,
) -> tuple[list[Model], float]:
    method = recipe.method
    jobs = (
        (p.key, p.training_set(method.traits, shapes.rows_for(method, p), shapes.sizes))
        for p in problems
    )
    fitted, seconds = execution.fit_batch(method, jobs, layout, resources)
    return [_model(recipe, p, *result) for p, result in zip(problems, fitted, strict=True)], seconds


def _model(recipe: Recipe, problem: Problem, state: Any, info: FitInfo) -> Model:
    method, decision, y = recipe.method, recipe.decision, problem.labels()
    assert problem.preprocessor is not None
    info = jax.device_get(info)
    if not (info.converged or info.diverged):
        notify(
            f"the solver of {display_name(method)} reached its "
            f"cap of {int(info.steps):,} steps before it converged; {method.traits.solver_advice}"
        )
    threshold = None if decision.threshold == "tuned" else decision.threshold
    names, explains = problem.names, method.traits.explains and not problem.unlabelled
    return Model(
        method=method,
        state=state,
        info=info,
        preprocessor=problem.preprocessor,
        constants=constant_labels(y),
        decision=decision,
        thresholds=np.full(y.shape[1], threshold, float),
        names=names.of_rows(problem.rows) if explains else Names(names.schema, names.labels),
        seed=problem.seed,
        training_labels=y if explains else None,
    )


def _with_tuned_thresholds(
    recipe: Recipe, batch: Batch, shapes: Shapes, resources: Resources
) -> Batch:
    """Scores every training row by a model that has not seen it, so no rare positive is lost."""
    plain = dataclasses.replace(recipe, decision=METHOD_DECIDES)
    labels = [problem.labels() for problem in batch.problems]
    with _while_tuning():
        folds = [problem.folds(_TUNING_FOLDS) for problem in batch.problems]
    scores, seconds = [np.zeros(y.shape) for y in labels], batch.seconds

    for fold in range(max(assigned.max() for assigned in folds) + 1):
        # A problem with too few groups for this fold repeats an earlier one.
        held = [assigned == fold % (assigned.max() + 1) for assigned in folds]
        inner = [problem.keeping(~rows) for problem, rows in zip(batch.problems, held, strict=True)]
        queries = [
            Selection(p.x, p.rows[rows]) for p, rows in zip(batch.problems, held, strict=True)
        ]
        with _while_tuning():
            for problem in inner:
                check_problem(plain, problem)
        inner = [problem.prepared_for(plain) for problem in inner]
        inner_shapes = find_shapes(plain, inner, shapes)
        for part in _fit_batches(plain, inner, inner_shapes, resources, batch.layout):
            answers, took = predict_many(part, [queries[i] for i in part.numbers], resources)
            seconds += part.seconds + took
            for i, model, (found, _) in zip(part.numbers, part.models, answers, strict=True):
                scores[i][held[i]] = np.nan if model.info.diverged else found

    models = [_tuned(*job) for job in zip(batch.models, labels, scores, strict=True)]
    return batch._replace(models=models, seconds=seconds)


@contextlib.contextmanager
def _while_tuning() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            f"tuning thresholds fits two thirds of the rows at a time: {error}"
        ) from error


def _tuned(model: Model, y: np.ndarray, scores: np.ndarray) -> Model:
    if not np.isfinite(scores).all():
        return dataclasses.replace(model, info=model.info._replace(diverged=True))
    thresholds = [best_f1_threshold(*label) for label in zip(y.T, scores.T, strict=True)]
    return dataclasses.replace(model, thresholds=np.array(thresholds))
