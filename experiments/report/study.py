"""What the report needs to know about a run, besides its scores."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from mlgcn.numerics.diagnostics import FitInfo

from ..config import Presentation
from ..noise import NOISE_KINDS, NoiseKind
from ..protocol import Protocol
from ..results.answers import PER_LABEL
from ..results.contents import DataFacts
from ..results.overview import MethodSettings, Overview
from ..results.store import Store
from ..results.summary import devices_of


@dataclass(frozen=True)
class Study:
    """How some results were made, and how to present them.

    Unlike an `Overview`, it can also describe a published table of results.

    Attributes:
        protocol: A sentence that says how the rows were split.
        test_train_ratio: n_test / n_train of each data set, for the corrected t-test.
        transductive: The methods that saw the test rows' features while training.
        device: What the fits ran on, in words.
        failures: The data set, the method and the reason, for each method that failed.
        noise: The kind of noise.
        unknown_as_absent: The methods that were given 0 for unknown training labels.
        fixed_split: Whether every repeat has the same test rows, as with `--split=standard`.
        datasets: Each data set's figures.
        methods: Each method's settings, in the user's order.
        presentation: The user's reference method, metrics, display names and curves.
        per_label: The content of `per_label.csv`, if the results have stored answers.
        cautions: Sentences that a reader of the scores must not miss.
        training: How each repeat's fit went at the first noise level, by data set and method.
    """

    protocol: str
    test_train_ratio: Mapping[str, float]
    transductive: frozenset[str]
    device: str
    failures: Sequence[tuple[str, str, str]]
    noise: NoiseKind = NOISE_KINDS["test_features"]
    unknown_as_absent: frozenset[str] = frozenset()
    fixed_split: bool = False
    datasets: Mapping[str, DataFacts] = field(default_factory=dict)
    methods: Mapping[str, MethodSettings] = field(default_factory=dict)
    presentation: Presentation = field(default_factory=Presentation)
    per_label: pd.DataFrame | None = None
    cautions: Sequence[str] = ()
    training: Mapping[tuple[str, str], Sequence[FitInfo]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        store: Store,
        overview: Overview,
        presentation: Presentation,
        failures: Sequence[tuple[str, str, str]],
    ) -> Self:
        """Describes some of a folder's results."""
        datasets, protocol = overview.datasets, overview.protocol
        return cls(
            protocol=f"{overview.describe_splits(*datasets)}.",
            test_train_ratio={name: _ratio(facts, protocol) for name, facts in datasets.items()},
            transductive=overview.transductive,
            device=devices_of(overview.results),
            failures=failures,
            noise=protocol.noise,
            unknown_as_absent=overview.unknown_as_absent,
            fixed_split=protocol.is_standard,
            datasets=datasets,
            methods=overview.settings,
            presentation=presentation,
            per_label=_per_label(store, overview),
            cautions=list(overview.cautions()),
            training=_training(store, overview),
        )


def _ratio(facts: DataFacts, protocol: Protocol) -> float:
    """Returns n_test / n_train: the first split's, or the protocol's if that is not recorded."""
    if facts.test and facts.train:
        return facts.test / facts.train
    share = 1 / protocol.folds if protocol.folds else protocol.test_share
    return share / (1 - share)


def _training(store: Store, overview: Overview) -> dict[tuple[str, str], list[FitInfo]]:
    fits: dict[tuple[str, str], list[FitInfo]] = {}
    for pair, cell, *_ in overview.results:
        if cell.noise == overview.results[0].cell.noise and (info := store.training(pair, cell)):
            fits.setdefault(pair, []).append(info)
    return fits


def _per_label(store: Store, overview: Overview) -> pd.DataFrame | None:
    """Averages each label's metrics over the repeats, if every repeat has stored answers."""
    repeats = defaultdict(list)
    for result in overview.results:
        repeats[result.pair, result.cell.noise].append(result.cell)
    frames = []
    for (pair, noise), cells in repeats.items():
        stored = (store.answers(pair, cell) for cell in cells)
        tables = [pd.DataFrame(each.per_label(), columns=PER_LABEL) for each in stored if each]
        if len(tables) == len(cells):
            means = pd.concat(tables).groupby(level=0).mean()
            labels = overview.datasets[pair.dataset].label_names
            if len(labels) != len(means):  # An older folder may not record the names.
                labels = [f"label {number}" for number in means.index]
            keys = pd.DataFrame({**pair._asdict(), "noise": noise, "label": labels})
            frames.append(keys.join(means))
    return pd.concat(frames, ignore_index=True) if frames else None
