"""Stored results with how they were made, as the summary and the report show them.

All of it is read from the result folder, so neither needs the data or a method's source code.
"""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from mlgcn.errors import InputError, counted, listing
from mlgcn.methods.contract import Method
from mlgcn.model.grids import Tuning

from ..own_noise import OwnNoise
from ..protocol import Protocol
from ..sweep import Cell, Pair
from . import migrations
from .contents import Contents, DataFacts, PairFacts, read_contents
from .documents import ANOTHER_FOLDER, FORCE_OR_ANOTHER_FOLDER, as_tuples, read_json
from .earlier_contents import earlier_contents
from .store import Result, Store


class MethodSettings(NamedTuple):
    """The `fixed` settings that a method's results were made with, and any `tuning`."""

    fixed: Mapping[str, Any]
    tuning: Tuning | None = None

    @classmethod
    def of(cls, recorded: Mapping[str, Any]) -> Self:
        """Divides the content of a `settings.json`."""
        left_out, tuning = {migrations.REVISION, migrations.SOURCE}, None
        if isinstance(grid := recorded.get("tune"), dict):
            values = {name: as_tuples(grid[name]) for name in grid}
            tuning = Tuning(values, recorded["tune_metric"], recorded["tune_folds"])
            left_out |= {*grid, *tuning.settings()}
        return cls({name: recorded[name] for name in recorded if name not in left_out}, tuning)


class Selection(NamedTuple):
    """The results to show, in this order. An empty field selects all that the folder holds."""

    datasets: Sequence[str] = ()
    methods: Sequence[str] = ()
    noise: Sequence[float] = ()
    repeats: int | None = None

    def cells(self, facts: PairFacts) -> list[Cell]:
        """Returns the cells that a pair should have: those selected, or those of its last run."""
        repeats = range(self.repeats or facts.repeats)
        return [Cell(level, repeat) for repeat in repeats for level in self.noise or facts.noise]


@dataclasses.dataclass(frozen=True)
class Overview:
    """A selection of a folder's results.

    Attributes:
        protocol: How the rows were split, and the kind of noise.
        contents: The facts of the selected data sets and pairs.
        results: The finished results, by data set, method, repeat and noise level.
        recorded: The content of `settings.json` for each pair that has results.
        noise: The noise levels.
        repeats: The number of repeats of a pair that lacks none.
    """

    protocol: Protocol
    contents: Contents
    results: Sequence[Result]
    recorded: Mapping[Pair, Mapping[str, Any]]
    noise: Sequence[float]
    repeats: int

    @classmethod
    def read(cls, store: Store, selection: Selection, known: Mapping[str, Method]) -> Self:
        """Reads the selected results. The `known` methods fill the gaps of an older folder."""
        protocol, stored = read_protocol(store), store.results()
        contents = read_contents(store)
        contents = earlier_contents(store, protocol, stored, contents, known).updated(contents)
        contents = _selected(contents, selection)
        place = {facts.pair: number for number, facts in enumerate(contents.pairs)}
        stored = [result for result in stored if result.pair in place]
        held = [level for facts in contents.pairs for level in facts.noise]
        noise = [*(selection.noise or dict.fromkeys(held + sorted(r.cell.noise for r in stored)))]
        counts = [facts.repeats for facts in contents.pairs] + [r.cell.repeat + 1 for r in stored]
        repeats = selection.repeats or max(counts, default=0)
        results = sorted(
            (r for r in stored if r.cell.noise in noise and r.cell.repeat < repeats),
            key=lambda r: (place[r.pair], r.cell.repeat, noise.index(r.cell.noise)),
        )
        recorded = {
            pair: read_json(store.folder_of(*pair) / "settings.json", FORCE_OR_ANOTHER_FOLDER)
            for pair in dict.fromkeys(result.pair for result in results)
        }
        return cls(protocol, contents, _timed_alike(results), recorded, noise, repeats)

    @property
    def datasets(self) -> dict[str, DataFacts]:
        """The data sets that have results."""
        scored = {pair.dataset for pair in self.recorded}
        return {name: facts for name, facts in self.contents.datasets.items() if name in scored}

    @property
    def methods(self) -> list[str]:
        """Every selected method, with or without results."""
        return list(dict.fromkeys(facts.method for facts in self.contents.pairs))

    @property
    def settings(self) -> dict[str, MethodSettings]:
        """The settings of each method that has results, on its first data set."""
        first = {pair.method: content for pair, content in reversed([*self.recorded.items()])}
        return {name: MethodSettings.of(first[name]) for name in self.methods if name in first}

    @property
    def transductive(self) -> frozenset[str]:
        """The methods that train with the test rows in their graph."""
        return frozenset(facts.method for facts in self.contents.pairs if facts.transductive)

    @property
    def unknown_as_absent(self) -> frozenset[str]:
        """The methods that were given 0 for unknown labels."""
        return frozenset(facts.method for facts in self.contents.pairs if facts.unknown_as_absent)

    def describe_splits(self, *datasets: str) -> str:
        """Returns a phrase for the splits of these data sets."""
        facts = [self.datasets[name] for name in datasets]
        together = {
            "groups": any(each.grouped for each in facts),
            "copies": any(each.joined_copies for each in facts),
        }
        rounds = math.ceil(self.repeats / (self.protocol.folds or 1))
        return self.protocol.describe(rounds, [kind for kind in together if together[kind]])

    def cautions(self) -> Iterator[str]:
        """Yields a sentence for each thing that would mislead a reader of the scores."""
        for name, facts in self.datasets.items():
            if facts.leaked_copies is None:
                yield (
                    f"The results on {name} are from a release whose splits did not keep copies of "
                    "a row together. If the data has any, the scores may be too good."
                )
            elif facts.leaked_copies:
                yield _leak_warning(name, facts.leaked_copies, self.protocol)
            if facts.leaked_groups:
                yield (
                    f"On {name}, the given split has {counted(facts.leaked_groups, 'test row')} "
                    "whose group or id is also among the training rows."
                )
        if unknown := [facts.method for facts in self.contents.pairs if facts.transductive is None]:
            yield (
                f"This folder does not record whether {listing([*dict.fromkeys(unknown)])} trained "
                "with the test rows' features. To have that marked, name it in --methods."
            )
        yield from self._differences()

    def _differences(self) -> Iterator[str]:
        """Commands that added to one folder may have meant different things by one name."""
        first: dict[str, Pair] = {}
        sources = defaultdict(set)
        for pair, ours in self.recorded.items():
            other = first.setdefault(pair.method, pair)
            if names := migrations.differing_settings(self.recorded[other], ours):
                yield (
                    f"{pair.method} differs in {', '.join(names)} between {other.dataset} and "
                    f"{pair.dataset}, so its results on the two are not those of one method."
                )
            sources[pair.method.partition(":")[0]].add(ours.get(migrations.SOURCE))
        for path, hashes in sources.items():
            if len(hashes - {None}) > 1:
                yield f"The results of {path} are from different versions of its source code."


def _leak_warning(dataset: str, leaked: int, protocol: Protocol) -> str:
    """Returns the sentence for a data set with `leaked` test rows that repeat training rows."""
    rows = counted(leaked, "test row")
    where = f"the given split has {rows}" if protocol.is_standard else f"a split has up to {rows}"
    return (
        f"On {dataset}, {where} with a duplicate or near duplicate among the training rows, which "
        "can make every score too good."
    )


def read_protocol(store: Store) -> Protocol:
    """Returns the protocol of a folder's results."""
    path = store.cells / "protocol.json"
    recorded = read_json(path, ANOTHER_FOLDER)
    try:
        settings = {name: recorded[name] for name in recorded if name != "format"}
        if own := settings.get(migrations.OWN_NOISE):
            settings[migrations.OWN_NOISE] = OwnNoise(settings["noise_kind"], own["corrupts"])
        return Protocol(**settings)
    except (InputError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged; {ANOTHER_FOLDER}") from error


def _selected(contents: Contents, selection: Selection) -> Contents:
    datasets = selection.datasets or list(contents.datasets)
    methods = selection.methods or dict.fromkeys(facts.method for facts in contents.pairs)
    by_pair = {facts.pair: facts for facts in contents.pairs}
    pairs = (Pair(dataset, method) for dataset in datasets for method in methods)
    return Contents(
        {name: contents.datasets[name] for name in datasets if name in contents.datasets},
        [by_pair[pair] for pair in pairs if pair in by_pair],
        contents.curves,
    )


def _timed_alike(results: Sequence[Result]) -> list[Result]:
    """Adds tuning to the time of fitting, for each pair of which an earlier release did so."""
    together = {result.pair for result in results if result.fit_includes_tuning}
    return [
        result._replace(fit_seconds=result.fit_seconds + result.tune_seconds, tune_seconds=math.nan)
        if result.pair in together and not math.isnan(result.tune_seconds)
        else result
        for result in results
    ]
