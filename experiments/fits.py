"""One method on one data set: the protocol's splits as the engine's problems, and their scores."""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from mlgcn.data import Dataset
from mlgcn.engine.memory import HELD_BYTES
from mlgcn.engine.plan import find_sizes
from mlgcn.engine.predict import predict_batch, predict_test_rows
from mlgcn.engine.prepare import Prepared, Shapes
from mlgcn.engine.problem import Noise, Problem, check_problem, with_noise
from mlgcn.engine.recipe import Recipe
from mlgcn.engine.run import Batch, slices
from mlgcn.errors import InputError
from mlgcn.features.preprocessor import estimate_values
from mlgcn.metrics import METRICS, Comparison, evaluate
from mlgcn.model.fitted import HostPrediction, Model, Names
from mlgcn.numerics.diagnostics import FitInfo
from mlgcn.runtime.timing import each_timed, timed
from mlgcn.selection.fitting import choose_fits, prepare_for, run_fits
from mlgcn.workflows.skill import notify_if_unlearned

from .noise import unknown_as_absent
from .protocol import Split
from .results.answers import Answers
from .results.store import Result
from .sweep import Cell, Pair, Sweep

# The cells that one fit serves: those of one repeat, or only one if the fit sees their noise.
_Cells = tuple[Cell, ...]


class _Seconds(NamedTuple):
    """One fit's share of the time of each step."""

    fit: float
    tune: float = math.nan
    predict: float = math.nan


@dataclasses.dataclass(frozen=True)
class PairFits:
    """The fits of one pair in a sweep."""

    sweep: Sweep
    pair: Pair

    @functools.cached_property
    def recipe(self) -> Recipe:
        """What is fitted."""
        return self.sweep.recipe(self.pair)

    @property
    def data(self) -> Dataset:
        """What it is fitted to."""
        return self.sweep.fitted_data(self.pair.dataset)

    def problem(self, cell: Cell) -> Problem:
        """Returns what is fitted for a cell. It names no test row's label."""
        corruption = self.sweep.config.protocol.noise.train_features
        x = self._split(cell).with_training_noise(self.data.x, cell.noise, corruption)
        return dataclasses.replace(self._with_clean_features(cell), x=x)

    def check(self, cells: Sequence[Cell], memory: bool = True) -> None:
        """Raises `InputError` if the fits for these cells cannot suit the data or the `memory`."""
        if not (by_level := self.sweep.config.protocol.noise.train_labels):
            cells = list({cell.repeat: cell for cell in cells}.values())
        for cell in cells:
            try:
                check_problem(self.recipe, self._with_clean_features(cell), memory)
            except InputError as error:
                if by_level:
                    raise InputError(f"at noise {cell.noise:g}: {error}") from error
                raise

    def run(self, cells: Sequence[Cell]) -> Iterator[tuple[Result, Answers, FitInfo]]:
        """Yields each cell's result as it is finished.

        A fit that diverges is reported at the end, and does not stop the others.
        """
        failed = {}
        for batch, served, spent in self._batches(cells):
            for cell, model, prediction, seconds in self._predictions(batch, served):
                try:
                    model.require_sound(prediction[0])
                except InputError as error:
                    failed[cell.repeat] = error
                else:
                    yield self._result(cell, model, prediction, spent._replace(predict=seconds))
        if failed:
            raise InputError(f"repeat {', '.join(map(str, sorted(failed)))}: {failed[min(failed)]}")

    def _split(self, cell: Cell) -> Split:
        return self.sweep.splits[self.pair.dataset][cell.repeat]

    def _test_noise(self, cell: Cell) -> Noise | None:
        return self._split(cell).noise(cell.noise, self.sweep.config.protocol.noise.test_features)

    def _with_clean_features(self, cell: Cell) -> Problem:
        """Returns a problem of the cell's size, without the cost of noise on its features."""
        data, split, protocol = self.data, self._split(cell), self.sweep.config.protocol
        y = split.with_training_noise(data.y, cell.noise, protocol.noise.train_labels)
        if self.sweep.takes_unknown_as_absent(self.pair.method):
            y = unknown_as_absent(y)
        return Problem(
            key=jax.random.fold_in(jax.random.key(protocol.seed), cell.repeat),
            seed=protocol.seed + cell.repeat,
            x=data.x,
            y=y,
            rows=split.train,
            names=Names(data.schema, data.label_names),
            groups=data.groups,
            test_rows=split.test if self.recipe.method.traits.transductive else None,
            test_noise=self._test_noise(cell),
            edges=data.edges,
        )

    def _prepared(self, cells: _Cells) -> Prepared:
        return prepare_for(self.recipe, self.problem(cells[0]))

    def _batches(self, cells: Sequence[Cell]) -> Iterator[tuple[Batch, list[_Cells], _Seconds]]:
        """Yields each batch, the cells that each of its fits serves, and the seconds of one fit."""
        config, recipe = self.sweep.config, self.recipe
        # A level of training noise has its own shapes, so the other levels cannot change it.
        apart = config.protocol.noise.in_training
        for levels in [(level,) for level in config.noise] if apart else [config.noise]:
            if not (missing := self._by_fit([cell for cell in cells if cell.noise in levels])):
                continue
            parts = list(slices(missing, self._fits_at_once()))
            least = self._shapes(levels, planned_together=missing if len(parts) == 1 else [])
            for part in parts:
                served = {self._prepared(each): each for each in part}
                chosen = choose_fits(recipe, list(served), least, config.resources)
                for fits, choosing in each_timed(chosen):
                    for batch, seconds in each_timed(run_fits(recipe, fits, config.resources)):
                        spent = _Seconds(seconds / len(batch), tune=choosing / len(fits))
                        if not recipe.tuning:  # Choosing was then only the planning of the fits.
                            spent = _Seconds(spent.fit + spent.tune)
                        yield batch, [served[fit.prepared] for fit in batch], spent

    def _by_fit(self, cells: Sequence[Cell]) -> list[_Cells]:
        if self.recipe.method.traits.transductive:
            return [(cell,) for cell in cells]
        repeats = dict.fromkeys(cell.repeat for cell in cells)
        return [tuple(cell for cell in cells if cell.repeat == repeat) for repeat in repeats]

    def _shapes(self, levels: Sequence[float], planned_together: Sequence[_Cells]) -> Shapes:
        """Returns shapes that hold all the fits, even finished ones, so resuming changes no digit.

        The array sizes of the fits that will be `planned_together` are left for that step to add.
        """
        recipe, fits = self.recipe, self._by_fit([c for c in self.sweep.cells if c.noise in levels])
        problems = (self._with_clean_features(cells[0]).usable_by(recipe) for cells in fits)
        shapes = Shapes(max(problem.row_count for problem in problems))
        if recipe.tuning:
            return shapes  # The sizes depend on the settings that are chosen.
        later = set().union(*planned_together)
        others = ((recipe.method, self._prepared(c)) for c in fits if later.isdisjoint(c))
        return shapes._replace(sizes=find_sizes(others, shapes))

    def _fits_at_once(self) -> int:
        """Returns how many fits may each hold a copy of the data: as many for every device."""
        values = estimate_values(self.data.x, self.recipe.preprocessing)
        if values is None or any(self.sweep.config.noise):  # Noise fills a sparse matrix.
            values = math.prod(self.data.x.shape)
        copies = 1 + (self.recipe.tuning.folds if self.recipe.tuning else 0)
        devices, fit_bytes = jax.local_device_count(), 8 * copies * (values + self.data.y.size)
        if self.data.edges is not None:
            fit_bytes += copies * sum(part.nbytes for part in self.data.edges)
        return devices * max(HELD_BYTES // (devices * fit_bytes), 1)

    def _predictions(
        self, batch: Batch, served: Sequence[_Cells]
    ) -> Iterator[tuple[Cell, Model, HostPrediction, float]]:
        """Yields each cell of a batch with its model, its prediction and the seconds of that."""
        models, is_transductive = list(batch.values()), self.recipe.method.traits.transductive
        clean = [
            model.preprocessor.apply(self.data.x[self._split(cells[0]).test])
            for model, cells in zip(models, served, strict=True)
            if not is_transductive
        ]
        for step in range(max(map(len, served))):
            # A fit that has run out of cells repeats one, to keep the batch full.
            cells = [each[step % len(each)] for each in served]
            if is_transductive:
                found, seconds = timed(predict_test_rows, batch)
            else:
                rows = list(map(with_noise, clean, map(self._test_noise, cells)))
                found, seconds = timed(predict_batch, batch, rows, self.sweep.config.resources)
            for model, cell, own, each in zip(models, cells, found, served, strict=True):
                if step < len(each):
                    yield cell, model, model.decide(*own), seconds / len(models)

    def _result(
        self, cell: Cell, model: Model, prediction: HostPrediction, seconds: _Seconds
    ) -> tuple[Result, Answers, FitInfo]:
        rows = self._split(cell).test
        y, probabilities = self.data.y[rows], model.method.traits.probabilistic
        if cell == Cell(min(self.sweep.config.noise), 0):
            y_train, subject = self._with_clean_features(cell).labels(), str(self.pair)
            notify_if_unlearned(model.method, y_train, Comparison(np, y, *prediction), subject)
        defined = evaluate(y, *prediction, probabilities=probabilities)
        metrics = {name: defined.get(name, float("nan")) for name in METRICS}
        result = Result(
            self.pair, cell, metrics, seconds.fit, seconds.predict, tune_seconds=seconds.tune
        )
        if tuning := model.tuning:
            result = result._replace(chosen=tuning.best, validation_scores=tuning.scores)
        return result, Answers(y, *prediction, rows, probabilities), model.info
