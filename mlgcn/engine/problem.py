"""The raw rows that a recipe is fitted to. They are named by number, and copied only when used."""

import dataclasses
from collections.abc import Callable
from typing import Self

import jax
import numpy as np
from jax import Array
from scipy.sparse import csr_array

from mlgcn.data import Dataset, Edges
from mlgcn.engine.memory import check_memory
from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, notify
from mlgcn.features.blocks import RawRows, blocks_of
from mlgcn.features.positions import find_positions
from mlgcn.features.preprocessor import estimate_values
from mlgcn.methods.registry import display_name
from mlgcn.model.fitted import Names
from mlgcn.runtime.memory import densify
from mlgcn.validation import Features, labelled_rows

# Returns a noisy copy of dense, scaled rows.
Noise = Callable[[np.ndarray], np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """The data of one fit.

    Attributes:
        key: The method's randomness.
        seed: The seed of the folds, which are drawn on the host.
        x: Raw features, with NaN for a missing cell.
        y: Their labels of 0, 1 or NaN.
        rows: The numbers of the rows to train on. No other row's labels are read.
        names: What the columns, the labels and the rows are called.
        groups: A number for each row of `x`. Rows that share one stay together in every split.
        repeats: Marks the rows of `x` that duplicate an earlier one, once those have been sought.
        test_rows: The numbers of the rows that a transductive method gets without their labels.
            The preprocessor is not fitted on them.
        test_noise: What is added to those rows once they are scaled, if anything.
        edges: A given graph over all the rows of `x`.
        in_graph: Whether the method uses those edges. It then gets every row of `x` as a node:
            the training rows, the test rows, and the rest, of which only the first have labels.
    """

    key: Array
    seed: int
    x: RawRows
    y: np.ndarray
    rows: np.ndarray
    names: Names
    groups: np.ndarray | None = None
    repeats: np.ndarray | None = None
    test_rows: np.ndarray | None = None
    test_noise: Noise | None = None
    edges: Edges | None = None
    in_graph: bool = False

    @classmethod
    def of_rows(
        cls,
        x: RawRows,
        y: np.ndarray,
        names: Names,
        seed: int,
        groups: np.ndarray | None = None,
        edges: Edges | None = None,
    ) -> Self:
        """Returns the problem that trains on every row."""
        x, rows = node_features(x, edges), np.arange(len(y))
        return cls(jax.random.key(seed), seed, x, y, rows, names, groups, edges=edges)

    @classmethod
    def of_dataset(cls, data: Dataset, seed: int) -> Self:
        """Returns the problem that trains on every row of a data set."""
        names = Names(data.schema, data.label_names, data.row_numbers, data.ids)
        return cls.of_rows(data.x, data.y, names, seed, data.groups, data.edges)

    @property
    def row_count(self) -> int:
        """How many rows the method is given."""
        if self.in_graph:
            return len(self.y)
        return len(self.rows) + (0 if self.test_rows is None else len(self.test_rows))

    def other_nodes(self) -> np.ndarray:
        """Returns the rows that a method gets only because they are nodes of its graph."""
        is_other = np.full(len(self.y), self.in_graph)
        is_other[self.rows] = is_other[[] if self.test_rows is None else self.test_rows] = False
        return np.flatnonzero(is_other)

    def features(self) -> RawRows:
        """Returns the training rows' raw features."""
        takes_all = np.array_equal(self.rows, np.arange(self.x.shape[0]))
        return self.x if takes_all else self.x[self.rows]

    def labels(self) -> np.ndarray:
        """Returns the training rows' labels."""
        return self.y[self.rows]

    def training_groups(self) -> np.ndarray | None:
        """Returns the training rows' groups, if there are any."""
        return None if self.groups is None else self.groups[self.rows]

    def training_repeats(self) -> np.ndarray:
        """Marks the training rows that duplicate an earlier one. No node of a graph does."""
        if self.repeats is None or self.in_graph:
            return np.zeros(len(self.rows), bool)
        return self.repeats[self.rows]

    def keeping(self, kept: np.ndarray) -> Self:
        """Returns the problem of the training rows that `kept` marks."""
        return dataclasses.replace(self, rows=self.rows[kept])

    def usable_by(self, recipe: Recipe) -> Self:
        """Leaves out the rows that a method has no use for, or says why it cannot use them."""
        traits, y = recipe.method.traits, self.labels()
        labelled = labelled_rows(y)
        if not labelled.any():
            raise InputError("every label is unknown, so there is nothing to learn from")
        partly = np.sum(labelled & np.isnan(y).any(axis=1))
        if partly and not traits.partial_labels:
            raise InputError(
                f"this method cannot use rows whose labels are partly unknown ({partly} here); "
                "drop those rows, or choose a method that can, such as gcn or br"
            )
        if traits.edges and self.edges is None:
            raise InputError("this method needs a graph; give one with edges= (--edges)")
        if traits.edges and recipe.drop_unlabelled:
            raise InputError("drop_unlabelled would cut nodes out of the given graph; leave it out")
        problem = dataclasses.replace(self, in_graph=traits.edges)
        takes_all = traits.unlabelled_rows and not recipe.drop_unlabelled
        return problem if takes_all or labelled.all() else problem.keeping(labelled)


def node_features(x: RawRows, edges: Edges | None) -> RawRows:
    """Returns the rows, or their positions in the graph if they have no features."""
    return x if edges is None or x.shape[1] else find_positions(edges.to_scipy())


def recipe_for(recipe: Recipe, problem: Problem) -> Recipe:
    """Returns the recipe as it is fitted to these rows, and says if it ignores their edges."""
    if problem.edges is None:
        return recipe
    notify_if_edges_are_ignored(recipe, display_name(recipe.method), problem.x.shape[1])
    return recipe.with_edges()


def notify_if_edges_are_ignored(recipe: Recipe, subject: str, features: int) -> None:
    """Tells the user if a method will not use the edges that came with the data."""
    if not recipe.with_edges().method.traits.edges:
        note = (
            "" if features else ", except that its features are the nodes' positions in the graph"
        )
        notify(f"{subject} ignores the edges{note}")


def check_problem(recipe: Recipe, problem: Problem, memory: bool = True) -> None:
    """Raises `InputError`, before any real work, if the recipe does not suit the data.

    With `memory`, it also checks that there is room. Of a grid, one point that passes is enough.
    A column of text counts as one feature here, and is checked again once it is transformed.
    """
    n, d, c = problem.usable_by(recipe).row_count, problem.x.shape[1], problem.y.shape[1]
    d = d or blocks_of(problem.x)["positions"].shape[-1]
    recipe.decision.check(c, recipe.method.traits.score_range)
    values = estimate_values(problem.x, recipe.preprocessing)
    refusals = []
    for method in recipe.candidates:
        try:
            method.check(n, d, c)
            if memory:
                stored = values and values * n // len(problem.y)
                check_memory(method, n, d, c, values=stored, edges=problem.edges)
            return
        except InputError as error:
            refusals.append(error)
    raise refusals[0]


def with_noise(rows: Features, noise: Noise | None) -> Features:
    """Returns scaled rows with any noise added, in the container that they came in."""
    if noise is None:
        return rows
    noisy = noise(densify(rows, "the rows that get noise"))
    return noisy if isinstance(rows, np.ndarray) else csr_array(noisy)
