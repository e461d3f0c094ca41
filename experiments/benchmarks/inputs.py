"""The rows that the runner gives a method, for benchmarks that time only a part of its work."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from mlgcn.methods.prior import Prior
from mlgcn.pipeline.preprocessing import MIN_MAX, Preprocessor
from mlgcn.pipeline.recipes import Recipe

from ..config import RunConfig
from ..sweep import Cell, load_sweep
from ..trials import Trials


class Repeat(NamedTuple):
    """One repeat's scaled rows, with the test rows [levels, m, d] at each noise level."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


def protocol_rows(dataset: str, repeats: int, noise: tuple[float, ...] = (0.0,)) -> list[Repeat]:
    """Returns each repeat of the default protocol."""
    methods = {"prior": Recipe(Prior())}
    sweep = load_sweep(RunConfig(datasets=(dataset,), methods=methods, out=Path(), rounds=repeats))
    trials, found = Trials(sweep, sweep.pairs[0]), []
    for repeat in range(repeats):
        problem = trials.problem(Cell(0, repeat))
        steps = Preprocessor.fit(MIN_MAX, problem.features())
        tests = [trials.test_rows(Cell(level, repeat)) for level in noise]
        x_train, x_test = steps.apply(problem.features()), [rows.inputs(steps) for rows in tests]
        found.append(Repeat(x_train, problem.labels(), np.stack(x_test), problem.y[tests[0].rows]))
    return found
