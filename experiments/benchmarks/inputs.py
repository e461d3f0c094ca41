"""The rows that several benchmarks start from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mlgcn.engine.prepare import prepare
from mlgcn.engine.problem import with_noise
from mlgcn.engine.recipe import Recipe
from mlgcn.features.transformer import Preprocessing
from mlgcn.methods.prior import Prior

from ..config import RunConfig
from ..fits import PairFits
from ..sweep import Cell, load_sweep

# How `load_dataset` reads a file of tagged text.
TEXT_COLUMNS = {"tags": "tags", "id": "id", "text": "text"}


class Repeat(NamedTuple):
    """One repeat's scaled rows, with the test rows [levels, m, d] at each noise level."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


def protocol_rows(dataset: str, repeats: int, noise: tuple[float, ...] = (0.0,)) -> list[Repeat]:
    """Returns the rows that the runner gives a method in each repeat of the default protocol."""
    methods = {"prior": Recipe(Prior())}
    sweep = load_sweep(RunConfig(datasets=(dataset,), methods=methods, out=Path(), rounds=repeats))
    fits, found = PairFits(sweep, sweep.pairs[0]), []
    for repeat, split in enumerate(sweep.splits[fits.pair.dataset]):
        problem = fits.problem(Cell(0, repeat))
        prepared = prepare(problem, Preprocessing(robust=False))
        clean = prepared.preprocessor.apply(problem.x[split.test])
        x_test = np.stack([with_noise(clean, split.noise(level)) for level in noise])
        found.append(Repeat(prepared.x, problem.labels(), x_test, problem.y[split.test]))
    return found


def training_texts(path: Path) -> pd.DataFrame:
    """Returns the training rows of a CSV file with the columns id, text, tags and split."""
    rows = pd.read_csv(path, dtype=str, keep_default_na=False)
    return rows.loc[rows["split"] == "train", list(TEXT_COLUMNS)]
