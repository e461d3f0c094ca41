"""Scoring a recipe on rows that are held out of its training."""

from typing import NamedTuple

import numpy as np

from mlgcn.metrics import Comparison
from mlgcn.pipeline.engine import fit_one
from mlgcn.pipeline.problems import Problem, Selection
from mlgcn.pipeline.recipes import Recipe
from mlgcn.runtime.padding import padded_rows
from mlgcn.validation import labelled_rows

# A fifth is held out, or about this many rows, beyond which scoring only takes longer.
_PARTS, _ENOUGH_ROWS = 5, 20_000


class HoldOut(NamedTuple):
    """A `whole` problem, the `training` part of it, and the rows that are `held` out."""

    whole: Problem
    training: Problem
    held: Selection

    def compare(self, recipe: Recipe) -> Comparison:
        """Fits the training part, and returns its answers for the held rows beside their labels."""
        # Padded as the whole will be, so that the final fit compiles nothing.
        n, d, _ = self.whole.usable_by(recipe).size
        model = fit_one(recipe, self.training, padded_rows(n, d))
        rows = self.held.rows
        return Comparison(np, self.whole.y[rows], *model.predict(self.held.x[rows]))


def hold_out(problem: Problem) -> HoldOut:
    """Holds out a stratified part of the labelled rows, with whole groups only."""
    labelled = int(labelled_rows(problem.labels()).sum())
    held = problem.folds(max(_PARTS, labelled // _ENOUGH_ROWS)) == 0
    return HoldOut(problem, problem.keeping(~held), Selection(problem.x, problem.rows[held]))
