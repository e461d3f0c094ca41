"""One run's whole configuration, which `main` reads from the flags."""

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
        """Reads `2/8`."""
        number, _, total = text.partition("/")
        if not (number.isdecimal() and total.isdecimal() and int(number) < int(total)):
            raise InputError(
                f"--{flag} must be I/N with I from 0 to N - 1, as in 0/4, not {text!r}"
            )
        return cls(int(number), int(total))

    def divide(self, inner: Self) -> Self:
        """Returns part `inner` of this part."""
        return type(self)(self.number + self.total * inner.number, self.total * inner.total)


WHOLE = Shard()
DEFAULT_SCORES_MB = 4.0


class Series(NamedTuple):
    """Variants that a list made of one `setting`: the `name` they share, and `values` by label.

    `default` is the label that has the setting's default, if that was listed.
    """

    name: str
    setting: str
    values: dict[str, Any]
    default: str | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Presentation:
    """How results are shown. None of it changes a result, so no manifest records it.

    Attributes:
        reference: The label of the method that the others are tested against.
        metrics: What is printed, tested and drawn, in the place of the headline metrics.
        names: What to call a method, by its label.
        series: The variants to draw as curves.
    """

    reference: str | None = None
    metrics: Sequence[str] = ()
    names: Mapping[str, str] = dataclasses.field(default_factory=dict)
    series: Sequence[Series] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunConfig:
    """What `run` and `submit` take. `--help` describes the flag behind each field.

    Attributes:
        datasets: Catalogue names and paths.
        methods: What to fit, by the label that it has in the results.
        sources: The hash of a method's source by its label, if that source is the user's.
        out: The result folder.
        noise: The levels to score at.
        rounds: Of the protocol's splitting.
        protocol: How the rows are split, and what the noise corrupts.
        data_dir: Where to look for catalogue files.
        file_options: `load_dataset`'s arguments for the data sets that are files.
        compute: Whether to compute missing results, or only to name them.
        report: Whether to write the report when methods are compared.
        presentation: How to show the results.
        scores_mb: The most that a cell's stored answers may take.
        force: Whether to discard results that other settings or another source made.
        shard: The part of the sweep to compute.
        resources: How to use the devices.
        accelerator: The kind of device that JAX must run on, if any.
        arguments: The command line, for the record.
    """

    datasets: tuple[str, ...]
    methods: Mapping[str, Recipe]
    sources: Mapping[str, str] = dataclasses.field(default_factory=dict)
    out: Path
    noise: tuple[float, ...] = (0.0, 0.06, 0.12)
    rounds: int = 10
    protocol: Protocol = dataclasses.field(default_factory=Protocol)
    data_dir: str | None = None
    file_options: Mapping[str, str | None] = dataclasses.field(default_factory=dict)
    compute: bool = True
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
        """The splits of each data set."""
        return self.rounds * (self.protocol.folds or 1)
