"""One method on one data set: from the repeats that are wanted to their scores."""

import dataclasses
import functools
import importlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from mlgcn.data import Dataset
from mlgcn.errors import InputError
from mlgcn.methods.base import GraphMethod, Method, Prediction, State
from mlgcn.methods.searching import SearchingMethod
from mlgcn.metrics import evaluate
from mlgcn.pipeline.execution import fit_state, predict_rows
from mlgcn.pipeline.preprocessing import check_size, constant_labels, finish, usable_rows
from mlgcn.runtime.sharding import LEAST_ROWS_TO_SPREAD

from .batching import Layout, choose_layout, run_batch, stack, unstack
from .protocol import Split, Trial, make_trial
from .references import ScikitLearner

# Rows, features and labels.
Size = tuple[int, int, int]


class Cell(NamedTuple):
    """What one row of results is about, within a data set and a method."""

    noise: float
    repeat: int


class Fit(NamedTuple):
    """One training run and the noise levels that it is scored at: just one if transductive."""

    repeat: int
    levels: tuple[float, ...]


class Outcome(NamedTuple):
    """A method's answer for one cell, before it is scored."""

    cell: Cell
    trial: Trial
    prediction: Any
    fit_seconds: float
    predict_seconds: float


@dataclasses.dataclass(frozen=True)
class Job:
    """A method, a data set and its splits. `width` overrides the number of fits per device."""

    method: Method
    data: Dataset
    splits: Sequence[Split]
    seed: int
    width: int | None = None

    def trial(self, repeat: int) -> Trial:
        """Returns one repeat's rows, without training rows that the method cannot use."""
        split = self.splits[repeat]
        trial = make_trial(self.data.x, self.data.y, split)
        usable = usable_rows(self.method, trial.y_train)
        return (
            trial
            if usable.all()
            else trial._replace(x_train=trial.x_train[usable], y_train=trial.y_train[usable])
        )

    def training_set(self, trial: Trial, level: float) -> tuple[np.ndarray, np.ndarray]:
        """Returns what the method is fitted on. It never holds a test label."""
        if not self.method.transductive:
            return trial.x_train, trial.y_train
        unknown = np.full(trial.y_test.shape, np.nan, np.float32)
        return np.vstack([trial.x_train, trial.noisy_test(level)]), np.vstack(
            [trial.y_train, unknown]
        )

    def fits(self, cells: Sequence[Cell]) -> list[Fit]:
        """Returns the training runs that these cells need."""
        levels = defaultdict(list)
        for cell in cells:
            levels[cell.repeat].append(cell.noise)
        if self.method.transductive:
            return [Fit(repeat, (level,)) for repeat in levels for level in levels[repeat]]
        return [Fit(repeat, tuple(levels[repeat])) for repeat in levels]

    def fits_by_shape(self, cells: Sequence[Cell]) -> dict[tuple[Size, int], list[Fit]]:
        """Groups `fits` by the size of the training set and the number of test rows."""
        groups = defaultdict(list)
        for fit in self.fits(cells):
            train, test, _ = self.splits[fit.repeat]
            n = int(usable_rows(self.method, self.data.y[train]).sum())
            n += len(test) * self.method.transductive
            groups[(n, self.data.x.shape[1], self.data.y.shape[1]), len(test)].append(fit)
        return groups

    def check(self, cells: Sequence[Cell]) -> None:
        """Raises `InputError` if the fits for these cells cannot suit the data or the memory."""
        for size, _ in self.fits_by_shape(cells):
            check_size(self.method, *size)


def run_job(
    job: Job, cells: Sequence[Cell], pending: Sequence[Cell]
) -> Iterator[tuple[Cell, dict[str, float]]]:
    """Yields the metrics and timings of each `pending` cell as it is finished.

    Array sizes are settled over all of `cells`, so that a resumed run compiles the same programs.
    A fit that diverges is reported at the end, and does not stop the others.
    """
    failed: dict[int, InputError] = {}
    for outcome in _outcomes(job, cells, pending):
        try:
            yield outcome.cell, _score(job.method, outcome)
        except InputError as error:
            failed[outcome.cell.repeat] = error
    if failed:
        raise InputError(f"repeat {', '.join(map(str, sorted(failed)))}: {failed[min(failed)]}")


def _outcomes(job: Job, cells: Sequence[Cell], pending: Sequence[Cell]) -> Iterator[Outcome]:
    job = dataclasses.replace(job, method=_settle(job, cells))
    job.check(pending)
    for (size, _), fits in job.fits_by_shape(pending).items():
        layout = choose_layout(len(fits), job.method.working_bytes(*size), job.width)
        if _runs_alone(job, size[0], layout):
            for fit in fits:
                yield from _run_alone(job, fit)
        else:
            for start in range(0, len(fits), layout.size):
                yield from _run_together(job, fits[start : start + layout.size], layout)


def _runs_alone(job: Job, n: int, layout: Layout) -> bool:
    """Tells whether fits go one by one, so that a large search can spread over the devices.

    On a CPU such a fit keeps all cores busy, so several at once would only multiply the memory.
    """
    searches = isinstance(job.method, SearchingMethod | GraphMethod)
    gains_nothing = layout.size == 1 or jax.default_backend() == "cpu"
    large = searches and n >= LEAST_ROWS_TO_SPREAD and gains_nothing and job.width is None
    return large or not job.method.batchable


def _settle(job: Job, cells: Sequence[Cell]) -> Method:
    method = job.method
    for fit in job.fits(cells):
        method = method.settle(*job.training_set(job.trial(fit.repeat), fit.levels[0]))
        if not method.capacity:
            break
    return method


def _run_alone(job: Job, fit: Fit) -> Iterator[Outcome]:
    if not job.method.traceable:
        # Those methods use scikit-learn, whose import is no part of their time.
        importlib.import_module("sklearn.ensemble")
    method, trial = job.method, job.trial(fit.repeat)
    key, start = _key(job.seed, fit.repeat), time.perf_counter()
    if isinstance(method, ScikitLearner):
        state = method.fit(key, trial.x_train, trial.y_train)
    else:
        # Moved at once, so that the host's copy is freed before the fit.
        x, y = jax.device_put(job.training_set(trial, fit.levels[0]))
        state = jax.block_until_ready(fit_state(method, key, x, y))
    fit_seconds = time.perf_counter() - start
    for level in fit.levels:
        queries, start = trial.noisy_test(level), time.perf_counter()
        if isinstance(method, ScikitLearner) or method.transductive:
            prediction = jax.device_get(_predict(method, state, queries))
        else:
            prediction = predict_rows(method, state, queries)
        seconds = time.perf_counter() - start
        yield Outcome(Cell(level, fit.repeat), trial, prediction, fit_seconds, seconds)


def _run_together(job: Job, fits: Sequence[Fit], layout: Layout) -> Iterator[Outcome]:
    trial_of = functools.cache(job.trial)
    trials = [trial_of(fit.repeat) for fit in fits]
    inputs = [
        (np.array([job.seed, fit.repeat], np.int32), *job.training_set(trial, fit.levels[0]))
        for fit, trial in zip(fits, trials, strict=True)
    ]
    states, fit_seconds = run_batch(_fit, job.method, layout, *stack(inputs, layout))

    for turn in range(max(len(fit.levels) for fit in fits)):
        levels = [fit.levels[turn % len(fit.levels)] for fit in fits]
        queries = [trial.noisy_test(level) for trial, level in zip(trials, levels, strict=True)]
        method = job.method
        if method.capacity and not method.transductive:
            for state, rows in zip(unstack(states, len(fits)), queries, strict=True):
                method = method.settle_queries(state, rows)
        predictions, seconds = run_batch(_predict, method, layout, states, stack(queries, layout))
        timings = fit_seconds / len(fits), seconds / len(fits)
        for fit, trial, level, prediction in zip(
            fits, trials, levels, unstack(predictions, len(fits)), strict=True
        ):
            if turn < len(fit.levels):
                yield Outcome(Cell(level, fit.repeat), trial, prediction, *timings)


def _key(seed: Any, repeat: Any) -> jax.Array:
    return jax.random.fold_in(jax.random.key(seed), repeat)


def _fit(method: Method, seed_and_repeat: Any, x: Any, y: Any) -> State:
    return method.fit(_key(*seed_and_repeat), x, y)


def _predict(method: Method, state: State, queries: Any) -> Prediction:
    if not (isinstance(method, GraphMethod) and method.transductive):
        return method.predict(state, queries)
    scores, labels = method.predict_fitted(state)
    return scores[-len(queries) :], labels[-len(queries) :]


def _score(method: Method, outcome: Outcome) -> dict[str, float]:
    y = outcome.trial.y_test
    scores, labels = finish(method, constant_labels(outcome.trial.y_train), *outcome.prediction)
    return evaluate(y, scores, labels) | {
        "brier": float(np.nanmean((scores - y) ** 2)) if method.probabilistic else np.nan,
        "fit_seconds": outcome.fit_seconds,
        "predict_seconds": outcome.predict_seconds,
    }
