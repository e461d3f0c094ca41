"""Methods whose fit begins by finding every training row's neighbours."""

import abc
import dataclasses
from typing import Any

import jax
from jax import Array

from mlgcn.graph.neighbours import Neighbours
from mlgcn.graph.search import SEARCHES, check_search, nearest_others
from mlgcn.methods.base import Method, State
from mlgcn.settings import setting


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchingMethod(Method):
    """Its fit has two stages, so that a large search can be spread while the rest runs once.

    New rows are always searched exactly, so a fitted model needs no index.
    """

    search: str = setting(
        "exact",
        "How training rows find their neighbours; approximate needs faiss-cpu.",
        choices=SEARCHES,
    )

    @property
    def batchable(self) -> bool:
        return self.search == "exact"

    @abc.abstractmethod
    def neighbour_count(self) -> int:
        """Returns how many neighbours of each row `fit_with_neighbours` needs."""

    @abc.abstractmethod
    def fit_with_neighbours(self, key: Array, x: Array, y: Array, neighbours: Neighbours) -> State:
        """Like `fit`, given each row's nearest other rows."""

    def fit(self, key: Array, x: Array, y: Array) -> State:
        neighbours = nearest_others(_centre(x), self.neighbour_count(), self.search)
        return _fit_with_neighbours(self, key, x, y, neighbours)

    def check(self, n: int, d: int, c: int) -> None:
        check_search(self.search, n, d)


@jax.jit
def _centre(x: Array) -> Array:
    return x - x.mean(axis=0)


@jax.jit(static_argnums=0)
def _fit_with_neighbours(method: SearchingMethod, *arguments: Any) -> State:
    return method.fit_with_neighbours(*arguments)
