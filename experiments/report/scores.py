"""A run's results, summarised over the repeats."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mlgcn.metrics import HEADLINE_METRICS, METRICS

from .names import NOISE_WORDS, NoiseWords
from .significance import ALPHA, Ranking, corrected_t_test, friedman, holm
from .study import Study

# Panels (a) to (c) are the chapter's. Its "mean average precision" may mean either of the last two.
DEFAULT_METRICS = sorted(HEADLINE_METRICS, key=lambda metric: metric == "average_precision")


@dataclass(frozen=True)
class Summary:
    """One metric at one noise level. Each frame is methods by data sets, with NaN for no score.

    Attributes:
        metric: The metric's name.
        noise: The noise level.
        mean: Over the repeats.
        deviation: The sample standard deviation over the repeats.
        repeats: How many repeats have a score.
        splits: How many repeats were run, by data set.
        difference: The mean of the method's score less the reference's, over shared repeats.
        p_value: Of that difference, after Holm's adjustment within the data set.
    """

    metric: str
    noise: float
    mean: pd.DataFrame
    deviation: pd.DataFrame
    repeats: pd.DataFrame
    splits: pd.Series
    difference: pd.DataFrame
    p_value: pd.DataFrame

    @property
    def sign(self) -> int:
        """The factor that turns a score into a loss."""
        return 1 if METRICS[self.metric].lower_is_better else -1

    @cached_property
    def ranking(self) -> Ranking | None:
        return friedman(self.sign * self.mean)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """1 where the reference wins its t-test, -1 where it loses, 0 for a draw, else NaN."""
        outcome = (self.sign * self.difference > 0) * 2 - 1
        return (outcome * (self.p_value < ALPHA)).where(self.p_value.notna())

    @cached_property
    def decimals(self) -> dict[str, int]:
        """The precision to show, by data set: with many labels, Hamming losses need four places."""
        medians = self.mean.dropna(axis="columns", how="all").median()
        return {name: 4 if 0 < medians.get(name, 0) < 0.05 else 3 for name in self.mean}

    @cached_property
    def is_best(self) -> pd.DataFrame:
        """Whether a mean is its data set's best, at the precision shown."""
        # Python rounds as it prints, which NumPy does not.
        shown = [
            [round(mean, digits) for mean, digits in zip(row, self.decimals.values(), strict=True)]
            for row in self.mean.to_numpy().tolist()
        ]
        losses = self.sign * pd.DataFrame(shown, self.mean.index, self.mean.columns)
        return losses == losses.min()


@dataclass(frozen=True)
class Scores:
    """The results of some methods, which are ranked and tested as one family.

    Methods keep the order of the study's settings, and all else that of its first row.
    """

    results: pd.DataFrame
    study: Study

    @cached_property
    def methods(self) -> list[str]:
        # The settings keep the user's order even where a method failed on the first data set.
        scored = list(self.results["method"].unique())
        in_order = dict.fromkeys([*self.study.settings, *scored])
        return [method for method in in_order if method in scored]

    @cached_property
    def datasets(self) -> list[str]:
        return list(self.results["dataset"].unique())

    @cached_property
    def noise_levels(self) -> list[float]:
        return list(self.results["noise"].unique())

    @property
    def noise_words(self) -> NoiseWords:
        return NOISE_WORDS[self.study.noise_kind]

    @property
    def headline(self) -> list[str]:
        """The metrics that are drawn, and tested over the data sets."""
        return list(dict.fromkeys(self.study.metrics or DEFAULT_METRICS))

    @cached_property
    def other_metrics(self) -> list[str]:
        """The remaining metrics that have a score."""
        scored = self.results.dropna(axis="columns", how="all")
        return [metric for metric in METRICS if metric in scored and metric not in self.headline]

    @cached_property
    def reference(self) -> str:
        """The method that the tests compare the others with."""
        first = self.methods[0]
        defaults = [curve.default for curve in self.study.curves if first in curve.values]
        candidates = (self.study.reference, "gcn", *defaults, first)
        return next(method for method in candidates if method and method in self.methods)

    @property
    def rivals(self) -> list[str]:
        return [method for method in self.methods if method != self.reference]

    @cached_property
    def is_repeated(self) -> bool:
        return self.results["repeat"].nunique() > 1

    @property
    def has_t_tests(self) -> bool:
        """Whether the repeats vary the test rows. If not, they measure only the seeds' effect."""
        return self.is_repeated and not self.study.fixed_split and bool(self.rivals)

    def is_t_tested(self, metric: str) -> bool:
        return self.has_t_tests and (metric in self.study.metrics or not self.study.metrics)

    def of(self, methods: Collection[str]) -> "Scores":
        """Returns the scores of some methods and of the reference, as a family of their own."""
        is_kept = self.results["method"].isin([self.reference, *methods])
        return Scores(self.results[is_kept], replace(self.study, reference=self.reference))

    def name(self, method: str) -> str:
        """Returns the display name, followed by the label if another method has it too."""
        names = self.study.display_names
        name = names.get(method, method)
        namesakes = [each for each in self.methods if names.get(each, each) == name]
        return f"{name} ({method})" if len(namesakes) > 1 and name != method else name

    def marks(self, method: str) -> str:
        """Returns a dagger if it is transductive, and a double one if unknown meant absent."""
        study = self.study
        return "†" * (method in study.transductive) + "‡" * (method in study.unknown_as_absent)

    def label(self, method: str) -> str:
        return self.name(method) + self.marks(method)

    def mean_seconds(self, column: str) -> pd.DataFrame:
        """Returns a timing's mean over repeats and noise levels, as methods by data sets."""
        means = self.results.groupby(["method", "dataset"])[column].mean().unstack()
        return means.reindex(index=self.methods, columns=self.datasets)

    def summary(self, metric: str, noise: float) -> Summary:
        if (metric, noise) not in self._summaries:
            self._summaries[metric, noise] = self._summarise(metric, noise)
        return self._summaries[metric, noise]

    @cached_property
    def _summaries(self) -> dict[tuple[str, float], Summary]:
        return {}

    def _summarise(self, metric: str, noise: float) -> Summary:
        rows = self.results.reindex(columns=["dataset", "repeat", "method", metric])
        rows = rows[self.results["noise"] == noise]
        by_split = rows.pivot(index=["dataset", "repeat"], columns="method", values=metric)
        by_split = by_split.reindex(columns=self.methods).astype(float)
        splits = by_split.groupby("dataset")
        differences = by_split[self.rivals].sub(by_split[self.reference], axis="index")
        pairs = differences.groupby("dataset")
        scales = splits.max().max(axis="columns")
        tested = pairs if self.is_t_tested(metric) else ()
        p_values = {name: self._test(name, each, scales[name]) for name, each in tested}

        def grid(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.reindex(index=self.methods, columns=self.datasets).astype(float)

        return Summary(
            metric,
            noise,
            mean=grid(splits.mean().T),
            deviation=grid(splits.std().T),
            repeats=grid(splits.count().T),
            splits=splits.size().reindex(self.datasets),
            difference=grid(pairs.mean().T),
            p_value=grid(pd.DataFrame(p_values, index=self.rivals)),
        )

    def _test(self, dataset: str, differences: pd.DataFrame, scale: float) -> np.ndarray:
        ratio = self.study.test_train_ratio[dataset]
        return holm(corrected_t_test(differences.to_numpy(), ratio, scale))
