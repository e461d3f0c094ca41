"""Everything that one command asks for: data sets, methods, noise levels and repeats."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import NamedTuple

from mlgcn.data import Dataset
from mlgcn.errors import InputError
from mlgcn.methods.base import Method

from .fitting import Cell, Job
from .protocol import Protocol, Split


class Shard(NamedTuple):
    """Part `number` of `total`, counted from 0."""

    number: int = 0
    total: int = 1

    @classmethod
    def from_text(cls, flag: str, text: str) -> "Shard":
        """Reads `2/8`."""
        number, _, total = text.partition("/")
        if not (number.isdecimal() and total.isdecimal() and int(number) < int(total)):
            raise InputError(
                f"--{flag} must be I/N with I from 0 to N - 1, as in 0/4, not {text!r}"
            )
        return cls(int(number), int(total))

    def divide(self, inner: "Shard") -> "Shard":
        """Returns part `inner` of this part."""
        return Shard(self.number + self.total * inner.number, self.total * inner.total)


@dataclasses.dataclass(frozen=True)
class Sweep:
    """Each method on each data set, at each noise level, for `rounds` rounds of the protocol."""

    datasets: Mapping[str, Dataset]
    methods: Mapping[str, Method]
    noise: tuple[float, ...]
    rounds: int
    protocol: Protocol

    @functools.cached_property
    def splits(self) -> dict[str, list[Split]]:
        """Each data set's splits, which every method shares."""
        return {
            name: self.protocol.splits(data.y, self.rounds) for name, data in self.datasets.items()
        }

    @functools.cached_property
    def hashes(self) -> dict[str, str]:
        """Each data set's SHA-256."""
        return {name: data.sha256() for name, data in self.datasets.items()}

    @property
    def repeats(self) -> int:
        """The splits of each data set."""
        return self.rounds * (self.protocol.folds or 1)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Every (data set, method), in running order."""
        return [(dataset, method) for dataset in self.datasets for method in self.methods]

    @property
    def cells(self) -> list[Cell]:
        """The cells of each pair."""
        return [Cell(level, repeat) for repeat in range(self.repeats) for level in self.noise]

    def job(self, dataset: str, label: str, width: int | None = None) -> Job:
        """Returns the work of one pair."""
        data, splits = self.datasets[dataset], self.splits[dataset]
        return Job(self.methods[label], data, splits, self.protocol.seed, width)

    def share(self, shard: Shard) -> dict[tuple[str, str], list[Cell]]:
        """Deals the repeats of all pairs out in turn, and returns one shard's cells by pair."""
        return {
            pair: [
                cell
                for cell in self.cells
                if (position * self.repeats + cell.repeat) % shard.total == shard.number
            ]
            for position, pair in enumerate(self.pairs)
        }
