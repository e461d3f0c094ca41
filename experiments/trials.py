"""One method on one data set: the protocol's splits as the engine's problems, and their scores."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from mlgcn.data import Dataset
from mlgcn.errors import InputError
from mlgcn.metrics import METRICS, Comparison, evaluate
from mlgcn.pipeline import engine
from mlgcn.pipeline.model import Model, Names
from mlgcn.pipeline.problems import Problem, Selection
from mlgcn.pipeline.recipes import Recipe
from mlgcn.pipeline.skill import notify_if_unlearned

from .noise import unknown_as_absent
from .protocol import Split
from .results.answers import Answers
from .results.store import Result
from .sweep import Cell, Pair, Sweep

# The corrupted copies of the data that are held at once, unless each device needs one.
_COPIES_BYTES = 2**28


class _Fit(NamedTuple):
    """One training run, and the noise levels that it is scored at: one, if it sees the noise."""

    repeat: int
    levels: tuple[float, ...]

    @property
    def cell(self) -> Cell:
        """One of its cells, which all have the same problem."""
        return Cell(self.levels[0], self.repeat)


@dataclasses.dataclass(frozen=True)
class Trials:
    """The fits of one pair in a sweep."""

    sweep: Sweep
    pair: Pair

    @property
    def recipe(self) -> Recipe:
        """What is fitted."""
        return self.sweep.config.methods[self.pair.method]

    @property
    def data(self) -> Dataset:
        """What it is fitted to."""
        return self.sweep.datasets[self.pair.dataset]

    def test_rows(self, cell: Cell) -> Selection:
        """Returns a repeat's test rows, with any noise of one level."""
        split, noise = self._split(cell), self.sweep.config.protocol.noise
        return Selection(self.data.x, split.test, split.noise(cell.noise, noise.test_features))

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
                engine.check_problem(self.recipe, self._with_clean_features(cell), memory)
            except InputError as error:
                if by_level:
                    raise InputError(f"at noise {cell.noise:g}: {error}") from error
                raise

    def run(self, cells: Sequence[Cell]) -> Iterator[tuple[Result, Answers]]:
        """Yields each cell's result as it is finished.

        A fit that diverges is reported at the end, and does not stop the others.
        """
        failed = {}
        for batch, fits in self._batches(cells):
            for cell, place, answer, seconds in self._answers(batch, fits):
                model, fit_seconds = batch.models[place], batch.seconds / len(batch.models)
                try:
                    model.require_sound(answer[0])
                except InputError as error:
                    failed[cell.repeat] = error
                else:
                    yield self._result(cell, model, answer, (fit_seconds, seconds))
        if failed:
            raise InputError(f"repeat {', '.join(map(str, sorted(failed)))}: {failed[min(failed)]}")

    def _split(self, cell: Cell) -> Split:
        return self.sweep.splits[self.pair.dataset][cell.repeat]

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
            groups=data.groups,
            names=Names(data.schema, data.label_names),
            unlabelled=self.test_rows(cell) if self.recipe.method.traits.transductive else None,
            always_dense=data.name in self.sweep.always_dense,
        )

    def _batches(self, cells: Sequence[Cell]) -> Iterator[tuple[engine.Batch, list[_Fit]]]:
        """Fits these cells, and yields each batch with the fits that it holds."""
        config = self.sweep.config
        # A level of training noise has its own shapes, so the other levels cannot change it.
        apart = config.protocol.noise.in_training
        for levels in [(level,) for level in config.noise] if apart else [config.noise]:
            if not (fits := self._fits([cell for cell in cells if cell.noise in levels])):
                continue
            # Shapes hold all repeats, so that a resumed run compiles the same programs.
            shapes = self._shapes(self._fits([c for c in self.sweep.cells if c.noise in levels]))
            at_once = self._fits_at_once() if apart else len(fits)
            for start in range(0, len(fits), at_once):
                part = fits[start : start + at_once]
                problems = [self.problem(fit.cell) for fit in part]
                for batch in engine.fit_many(self.recipe, problems, shapes, config.resources):
                    yield batch, [part[number] for number in batch.numbers]

    def _fits(self, cells: Sequence[Cell]) -> list[_Fit]:
        if self.recipe.method.traits.transductive:
            return [_Fit(cell.repeat, (cell.noise,)) for cell in cells]
        levels: dict[int, list[float]] = {}
        for cell in cells:
            levels.setdefault(cell.repeat, []).append(cell.noise)
        return [_Fit(repeat, tuple(levels[repeat])) for repeat in levels]

    def _shapes(self, fits: Sequence[_Fit]) -> engine.Shapes:
        """Returns the shapes that hold all these fits, whose data is made one at a time."""
        problems = (self._with_clean_features(fit.cell) for fit in fits)
        shapes = engine.Shapes(max(problem.usable_by(self.recipe).size[0] for problem in problems))
        for fit in fits:
            shapes = engine.find_shapes(self.recipe, [self.problem(fit.cell)], shapes)
            if shapes.sizes is None:
                break
        return shapes

    def _fits_at_once(self) -> int:
        """Returns how many fits may each hold a corrupted copy: as many for every device."""
        copied = self.data.y if self.sweep.config.protocol.noise.train_labels else self.data.x
        devices = jax.local_device_count()
        dense_bytes = getattr(copied, "dtype", np.dtype(float)).itemsize * math.prod(copied.shape)
        return devices * max(_COPIES_BYTES // (devices * dense_bytes), 1)

    def _answers(
        self, batch: engine.Batch, fits: Sequence[_Fit]
    ) -> Iterator[tuple[Cell, int, engine.Answer, float]]:
        """Yields each cell of a batch, its model's place there, its answer and the seconds."""
        for step in range(max(len(fit.levels) for fit in fits)):
            # A fit that has run out of levels repeats one, to keep the batch full.
            cells = [Cell(fit.levels[step % len(fit.levels)], fit.repeat) for fit in fits]
            if self.recipe.method.traits.transductive:
                answers, seconds = engine.predict_unlabelled(batch)
            else:
                queries = [self.test_rows(cell) for cell in cells]
                answers, seconds = engine.predict_many(batch, queries, self.sweep.config.resources)
            for place, fit in enumerate(fits):
                if step < len(fit.levels):
                    yield cells[place], place, answers[place], seconds / len(fits)

    def _result(
        self, cell: Cell, model: Model, answer: engine.Answer, seconds: tuple[float, float]
    ) -> tuple[Result, Answers]:
        rows = self._split(cell).test
        y, probabilities = self.data.y[rows], model.method.traits.probabilistic
        if cell == Cell(min(self.sweep.config.noise), 0):
            y_train, subject = self._with_clean_features(cell).labels(), str(self.pair)
            notify_if_unlearned(model.method, y_train, Comparison(np, y, *answer), subject)
        defined = evaluate(y, *answer, probabilities=probabilities)
        metrics = {name: defined.get(name, float("nan")) for name in METRICS}
        result = Result(self.pair, cell, metrics, *seconds)
        if choice := model.choice:
            result = result._replace(chosen=choice.best, validation_scores=choice.scores)
        return result, Answers(y, *answer, rows, probabilities)
