"""The configuration of a run, which `options` reads from the flags.

Throughout the runner, a method is identified by its name in `results.csv`, such as "gcn:k=30". A
name that includes settings is a variant.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources

from .protocol import Protocol


class Shard(NamedTuple):
    """Part `number` of `total`, counted from 0."""

    number: int = 0
    total: int = 1

    @classmethod
    def from_text(cls, flag: str, text: str) -> Self:
        """Parses text such as `2/8`. An error names the `flag`."""
        number, _, total = text.partition("/")
        if not (number.isdecimal() and total.isdecimal() and int(number) < int(total)):
            raise InputError(
                f"--{flag} must be I/N with I from 0 to N - 1, as in 0/4, not {text!r}"
            )
        return cls(int(number), int(total))

    def divide(self, inner: Self) -> Self:
        """Splits this shard into `inner.total` parts, and returns part `inner.number`."""
        return type(self)(self.number + self.total * inner.number, self.total * inner.total)


WHOLE = Shard()
DEFAULT_SCORES_MB = 4.0


class Curve(NamedTuple):
    """The variants that a list of values, as in gcn:k=5/10/20, makes of one method.

    Attributes:
        name: The method's name without the listed setting.
        setting: The listed setting.
        values: Each variant's value of that setting.
        default: The variant that has the setting's default value, if there is one.
    """

    name: str
    setting: str
    values: Mapping[str, Any]
    default: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Presentation:
    """How results are shown. None of this changes a result, so no manifest records it.

    Attributes:
        reference: The method that the others are tested against.
        metrics: The metrics to print, test and draw, instead of the headline metrics.
        names: The display name of each method that has one.
        curves: The lists of values to draw as sensitivity curves.
    """

    reference: str | None = None
    metrics: Sequence[str] = ()
    names: Mapping[str, str] = dataclasses.field(default_factory=dict)
    curves: Sequence[Curve] = ()

    def name(self, method: str) -> str:
        """Returns a method's display name, which by default is its own name."""
        return self.names.get(method, method)


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig:
    """Everything that a run needs. `--help` describes the fields that are named after a flag.

    Attributes:
        datasets: Catalogue names and paths.
        methods: The recipe of each method.
        sources: The hash of the source code of each method that the user wrote.
        rounds: How many times the rows are split. With k folds, a round makes k repeats.
        file_options: `load_dataset`'s arguments for the data sets that are files.
        arguments: The command line, which `run.json` records.
    """

    datasets: tuple[str, ...]
    methods: Mapping[str, Recipe]
    sources: Mapping[str, str] = dataclasses.field(default_factory=dict)
    out: Path
    noise: tuple[float, ...] = (0.0, 0.06, 0.12)
    rounds: int = 10
    protocol: Protocol = dataclasses.field(default_factory=Protocol)
    data_dir: str | None = None
    file_options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    group_copies: bool = True
    report: bool = True
    presentation: Presentation = dataclasses.field(default_factory=Presentation)
    scores_mb: float = DEFAULT_SCORES_MB
    force: bool = False
    shard: Shard = WHOLE
    resources: Resources = DEFAULT_RESOURCES
    accelerator: str | None = None
    arguments: tuple[str, ...] = ()

    @property
    def repeats(self) -> int:
        """The number of train/test splits of each data set."""
        return self.rounds * (self.protocol.folds or 1)
