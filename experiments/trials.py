"""One method on one data set: the protocol's splits as the engine's problems, and their scores."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from mlgcn.errors import InputError
from mlgcn.metrics import METRICS, Comparison, evaluate
from mlgcn.pipeline import engine
from mlgcn.pipeline.model import Names
from mlgcn.pipeline.problems import Problem, Selection
from mlgcn.pipeline.recipes import Recipe
from mlgcn.pipeline.skill import notify_if_unlearned

from .results.store import Result
from .sweep import Cell, Pair, Sweep


class _Fit(NamedTuple):
    """One training run, and the noise levels that it is scored at: just one if transductive."""

    repeat: int
    levels: tuple[float, ...]


@dataclasses.dataclass(frozen=True)
class Trials:
    """The fits of one pair in a sweep."""

    sweep: Sweep
    pair: Pair

    @property
    def recipe(self) -> Recipe:
        """What is fitted."""
        return self.sweep.config.methods[self.pair.method]

    def test_rows(self, cell: Cell) -> Selection:
        """Returns a repeat's test rows, with the noise of one level."""
        split = self.sweep.splits[self.pair.dataset][cell.repeat]
        return Selection(
            self.sweep.datasets[self.pair.dataset].x, split.test, split.noise(cell.noise)
        )

    def problem(self, cell: Cell) -> Problem:
        """Returns what is fitted for a cell. It names no test row's label."""
        data, seed = self.sweep.datasets[self.pair.dataset], self.sweep.config.protocol.seed
        return Problem(
            key=jax.random.fold_in(jax.random.key(seed), cell.repeat),
            seed=seed + cell.repeat,
            x=data.x,
            y=data.y,
            rows=self.sweep.splits[self.pair.dataset][cell.repeat].train,
            groups=data.groups,
            names=Names(data.schema, data.label_names),
            unlabelled=self.test_rows(cell) if self.recipe.method.traits.transductive else None,
        )

    def check(self, cells: Sequence[Cell], memory: bool = True) -> None:
        """Raises `InputError` if the fits for these cells cannot suit the data or the `memory`."""
        for cell in {cell.repeat: cell for cell in cells}.values():
            engine.check_problem(self.recipe, self.problem(cell), memory)

    def run(self, cells: Sequence[Cell]) -> Iterator[Result]:
        """Yields each cell's result as it is finished.

        A fit that diverges is reported at the end, and does not stop the others.
        """
        fits, others = self._fits(cells), self._fits(sorted(set(self.sweep.cells) - set(cells)))
        problems = [problem.prepared_for(self.recipe) for problem in self._problems(fits)]
        # Shapes hold the whole sweep, so that a resumed run compiles the same programs.
        shapes = engine.find_shapes(self.recipe, [*problems, *self._problems(others)])
        failed = {}
        for batch in engine.fit_many(self.recipe, problems, shapes, self.sweep.config.resources):
            for cell, place, answer, seconds in self._answers(batch, fits):
                try:
                    batch.models[place].require_sound(answer[0])
                except InputError as error:
                    failed[cell.repeat] = error
                else:
                    yield self._result(cell, answer, batch.seconds / len(batch.models), seconds)
        if failed:
            raise InputError(f"repeat {', '.join(map(str, sorted(failed)))}: {failed[min(failed)]}")

    def _fits(self, cells: Sequence[Cell]) -> list[_Fit]:
        if self.recipe.method.traits.transductive:
            return [_Fit(cell.repeat, (cell.noise,)) for cell in cells]
        levels: dict[int, list[float]] = {}
        for cell in cells:
            levels.setdefault(cell.repeat, []).append(cell.noise)
        return [_Fit(repeat, tuple(levels[repeat])) for repeat in levels]

    def _problems(self, fits: Sequence[_Fit]) -> list[Problem]:
        return [self.problem(Cell(fit.levels[0], fit.repeat)) for fit in fits]

    def _answers(
        self, batch: engine.Batch, fits: Sequence[_Fit]
    ) -> Iterator[tuple[Cell, int, engine.Answer, float]]:
        """Yields each cell of a batch, its model's place there, its answer and the seconds."""
        fits = [fits[number] for number in batch.numbers]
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
        self, cell: Cell, answer: engine.Answer, fit_seconds: float, predict_seconds: float
    ) -> Result:
        y = self.sweep.datasets[self.pair.dataset].y[self.test_rows(cell).rows]
        if cell == Cell(min(self.sweep.config.noise), 0):
            y_train, subject = self.problem(cell).labels(), str(self.pair)
            notify_if_unlearned(self.recipe.method, y_train, Comparison(np, y, *answer), subject)
        defined = evaluate(y, *answer, probabilities=self.recipe.method.traits.probabilistic)
        metrics = {name: defined.get(name, float("nan")) for name in METRICS}
        return Result(self.pair, cell, metrics, fit_seconds, predict_seconds)
