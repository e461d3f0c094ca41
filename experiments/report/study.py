"""What the report needs to know about a run, besides its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd


class DatasetStatistics(NamedTuple):
    """A data set's size.

    Attributes:
        cardinality: The mean number of labels of a row.
        label_sets: The distinct combinations of labels.
        mean_imbalance: The mean over labels of the commonest label's count over that label's.
        train_rows: In the first split.
        test_rows: Likewise.
    """

    rows: int
    features: int
    labels: int
    cardinality: float
    label_sets: int
    mean_imbalance: float
    train_rows: int
    test_rows: int


class Curve(NamedTuple):
    """Methods that differ in one `setting`: what they share as a `name`, and each one's value.

    `default` is the one that has the setting's default, if any has.
    """

    name: str
    setting: str
    values: Mapping[str, Any]
    default: str | None = None


class MethodSettings(NamedTuple):
    """A method's `fixed` settings, and the `grid` that tuning searched for the best `metric`."""

    fixed: Mapping[str, Any]
    grid: Mapping[str, Sequence[Any]]
    metric: str | None = None
    folds: int | None = None


@dataclass(frozen=True)
class Study:
    """How the results came about, and what the user wants of the report. Methods go by label.

    Attributes:
        protocol: A sentence that says how the rows were split.
        test_train_ratio: n_test / n_train of each data set, for the corrected t-test.
        transductive: The methods that saw the test rows' features while training.
        device: What the fits ran on, in words.
        failures: The data set, the method and the reason, for each method that failed.
        noise_kind: What a noise level means, as in `--noise_kind`.
        unknown_as_absent: The methods that were told that an unknown training label is absent.
        datasets: Each data set's size.
        settings: Each method's settings.
        curves: The settings that were given a list of values, without tuning.
        per_label: A row for each `dataset`, `method`, `noise` and `label`, with the means over the
            repeats of `positives`, `precision`, `recall`, `f1`, `average_precision` and `auc`.
        reference: The method that the others are tested against, if the user chose one.
        metrics: What is tested and drawn, if the user chose that.
        display_names: What to call a method in the place of its label.
        fixed_split: Whether every repeat has the same test rows, as with `--split=standard`.
    """

    protocol: str
    test_train_ratio: Mapping[str, float]
    transductive: frozenset[str]
    device: str
    failures: Sequence[tuple[str, str, str]]
    noise_kind: str = "test_features"
    unknown_as_absent: frozenset[str] = frozenset()
    datasets: Mapping[str, DatasetStatistics] = field(default_factory=dict)
    settings: Mapping[str, MethodSettings] = field(default_factory=dict)
    curves: Sequence[Curve] = ()
    per_label: pd.DataFrame | None = None
    reference: str | None = None
    metrics: Sequence[str] = ()
    display_names: Mapping[str, str] = field(default_factory=dict)
    fixed_split: bool = False
