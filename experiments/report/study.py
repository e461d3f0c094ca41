"""What the report needs to know about a run, besides its scores."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from mlgcn.data import Dataset
from mlgcn.engine.recipe import Recipe

from ..config import Presentation
from ..noise import NOISE_KINDS, NoiseKind
from ..protocol import Split
from ..results.answers import PER_LABEL
from ..results.store import Result, Store
from ..results.summary import devices_of
from ..sweep import Sweep


@dataclass(frozen=True)
class Study:
    """How some results were made, and how to present them.

    Unlike a `Sweep`, it can also describe a published table of results, without the data.

    Attributes:
        protocol: A sentence that says how the rows were split.
        test_train_ratio: n_test / n_train of each data set, for the corrected t-test.
        transductive: The methods that saw the test rows' features while training.
        device: What the fits ran on, in words.
        failures: The data set, the method and the reason, for each method that failed.
        noise: The kind of noise.
        unknown_as_absent: The methods that were given 0 for unknown training labels.
        fixed_split: Whether every repeat has the same test rows, as with `--split=standard`.
        datasets: Each data set, with its first split.
        methods: Each method's recipe, in the user's order.
        presentation: The user's reference method, metrics, display names and curves.
        per_label: The content of `per_label.csv`, if the results have stored answers.
    """

    protocol: str
    test_train_ratio: Mapping[str, float]
    transductive: frozenset[str]
    device: str
    failures: Sequence[tuple[str, str, str]]
    noise: NoiseKind = NOISE_KINDS["test_features"]
    unknown_as_absent: frozenset[str] = frozenset()
    fixed_split: bool = False
    datasets: Mapping[str, tuple[Dataset, Split]] = field(default_factory=dict)
    methods: Mapping[str, Recipe] = field(default_factory=dict)
    presentation: Presentation = field(default_factory=Presentation)
    per_label: pd.DataFrame | None = None

    @classmethod
    def of(
        cls,
        sweep: Sweep,
        store: Store,
        results: Sequence[Result],
        failures: Sequence[tuple[str, str, str]],
    ) -> Self:
        """Describes a sweep and its finished results."""
        config = sweep.config
        grouped = any(data.groups is not None for data in sweep.datasets.values())
        first = {name: splits[0] for name, splits in sweep.splits.items()}
        return cls(
            protocol=f"{config.protocol.describe(config.rounds, grouped)}.",
            test_train_ratio={name: len(s.test) / len(s.train) for name, s in first.items()},
            transductive=frozenset(filter(sweep.is_transductive, config.methods)),
            device=devices_of(results),
            failures=failures,
            noise=config.protocol.noise,
            unknown_as_absent=frozenset(filter(sweep.takes_unknown_as_absent, config.methods)),
            fixed_split=config.protocol.is_standard,
            datasets={name: (data, first[name]) for name, data in sweep.datasets.items()},
            methods=config.methods,
            presentation=config.presentation,
            per_label=_per_label(sweep, store, results),
        )


def _per_label(sweep: Sweep, store: Store, results: Sequence[Result]) -> pd.DataFrame | None:
    """Averages each label's metrics over the repeats, if every repeat has stored answers."""
    repeats = defaultdict(list)
    for result in results:
        repeats[result.pair, result.cell.noise].append(result.cell)
    frames = []
    for (pair, noise), cells in repeats.items():
        stored = (store.answers(pair, cell) for cell in cells)
        tables = [pd.DataFrame(each.per_label(), columns=PER_LABEL) for each in stored if each]
        if len(tables) == len(cells):
            means = pd.concat(tables).groupby(level=0).mean()
            labels = sweep.datasets[pair.dataset].label_names
            keys = pd.DataFrame({**pair._asdict(), "noise": noise, "label": labels})
            frames.append(keys.join(means))
    return pd.concat(frames, ignore_index=True) if frames else None
