"""What the report is told about a sweep. It imports pandas, so import it only to write one."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from mlgcn.data import Dataset
from mlgcn.engine.recipe import Recipe
from mlgcn.model.decisions import METHOD_DECIDES
from mlgcn.validation import labelled_rows

from ..protocol import Split
from ..report import Study, write_report
from ..report.study import Curve, DatasetStatistics, MethodSettings
from ..sweep import Pair, Sweep
from .predictions import PER_LABEL
from .store import Failure, Result, Store
from .summary import devices_of


def write_comparison(
    sweep: Sweep, store: Store, results: Sequence[Result], failures: Sequence[Failure]
) -> Path:
    """Writes the report, and returns the path of its Markdown."""
    config, presentation = sweep.config, sweep.config.presentation
    grouped = any(data.groups is not None for data in sweep.datasets.values())
    sizes = {
        name: _statistics(data, sweep.splits[name][0]) for name, data in sweep.datasets.items()
    }
    study = Study(
        protocol=f"{config.protocol.describe(config.rounds, grouped)}.",
        test_train_ratio={name: size.test_rows / size.train_rows for name, size in sizes.items()},
        transductive=frozenset(filter(sweep.is_transductive, config.methods)),
        device=devices_of(results),
        failures=failures,
        noise_kind=config.protocol.noise_kind,
        unknown_as_absent=frozenset(filter(sweep.takes_unknown_as_absent, config.methods)),
        datasets=sizes,
        settings={label: _settings(recipe) for label, recipe in config.methods.items()},
        curves=[Curve(*series) for series in presentation.series],
        per_label=_per_label(sweep, store, results),
        reference=presentation.reference,
        metrics=presentation.metrics,
        display_names=presentation.names,
        fixed_split=config.protocol.is_standard,
    )
    table = pd.DataFrame([result.as_row() | {"chosen": dict(result.chosen)} for result in results])
    return write_report(table, store.folder / "report", study)


def _statistics(data: Dataset, split: Split) -> DatasetStatistics:
    """Measures the labelled rows. A label with no positive is left out of the imbalance."""
    positive = data.y[labelled_rows(data.y)] == 1
    counts = positive.sum(axis=0)
    return DatasetStatistics(
        rows=len(data.y),
        features=data.x.shape[1],
        labels=data.y.shape[1],
        cardinality=float(positive.sum(axis=1).mean()),
        label_sets=len({row.tobytes() for row in positive}),
        mean_imbalance=float(np.mean(counts.max() / counts[counts > 0]))
        if counts.any()
        else np.nan,
        train_rows=len(split.train),
        test_rows=len(split.test),
    )


def _settings(recipe: Recipe) -> MethodSettings:
    unset = list(METHOD_DECIDES.settings().items())
    settings = dict(item for item in recipe.settings().items() if item not in unset)
    if not (tuning := recipe.tuning):
        return MethodSettings(settings, {})
    not_fixed = {*tuning.grid, *tuning.settings()}
    fixed = {name: value for name, value in settings.items() if name not in not_fixed}
    return MethodSettings(fixed, tuning.grid, tuning.metric, tuning.folds)


def _per_label(sweep: Sweep, store: Store, results: Sequence[Result]) -> pd.DataFrame | None:
    """Averages each label's figures over the repeats, where all of those have stored answers."""
    repeats: dict[tuple[Pair, float], list[Result]] = {}
    for result in results:
        repeats.setdefault((result.pair, result.cell.noise), []).append(result)
    frames = []
    for (pair, noise), group in repeats.items():
        stored = (store.answers(pair, result.cell) for result in group)
        tables = [pd.DataFrame(each.per_label(), columns=PER_LABEL) for each in stored if each]
        if len(tables) == len(group):
            means = pd.concat(tables).groupby(level=0).mean()
            labels = sweep.datasets[pair.dataset].label_names
            keys = pd.DataFrame({**pair._asdict(), "noise": noise, "label": labels})
            frames.append(keys.join(means))
    return pd.concat(frames, ignore_index=True) if frames else None
