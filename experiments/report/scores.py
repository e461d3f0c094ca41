"""A run's results, summarised over the repeats."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from mlgcn.metrics import HEADLINE_METRICS, METRICS

from .significance import corrected_t_test, holm
from .study import Study

# What fits across a page in a table, and down a page in a figure.
_DATASETS_PER_PAGE = 4


@dataclass(frozen=True)
class Summary:
    """One metric at one noise level. Each frame is methods by data sets, with NaN for no score.

    Attributes:
        metric: The metric's name.
        noise: The noise level.
        mean: Over the repeats.
        deviation: The sample standard deviation over the repeats.
        repeats: How many repeats have a score.
        difference: The mean of the method's score less the reference's, over shared repeats.
        p_value: Of that difference, after Holm's adjustment within the data set.
    """

    metric: str
    noise: float
    mean: pd.DataFrame
    deviation: pd.DataFrame
    repeats: pd.DataFrame
    difference: pd.DataFrame
    p_value: pd.DataFrame

    @property
    def sign(self) -> int:
        """The factor that turns a score into a loss."""
        return 1 if METRICS[self.metric].lower_is_better else -1

    def decimals(self, dataset: str) -> int:
        """Returns the precision to show: with many labels, Hamming losses need a fourth place."""
        return 4 if 0 < self.mean[dataset].dropna().median() < 0.05 else 3

    def is_best(self, dataset: str) -> pd.Series:
        """Returns, by method, whether its mean is the best at the precision shown."""
        decimals = self.decimals(dataset)
        # Python rounds as it prints, which NumPy does not.
        losses = self.sign * self.mean[dataset].map(lambda mean: round(float(mean), decimals))
        return losses == losses.min()


@dataclass(frozen=True)
class Scores:
    """The results of a study. Methods and data sets keep the order of their first rows."""

    results: pd.DataFrame
    study: Study

    @cached_property
    def methods(self) -> list[str]:
        return list(self.results["method"].unique())

    @cached_property
    def datasets(self) -> list[str]:
        return list(self.results["dataset"].unique())

    @cached_property
    def noise_levels(self) -> list[float]:
        return list(self.results["noise"].unique())

    @property
    def metrics(self) -> list[str]:
        """The headline metrics, and every other that has a score."""
        scored = self.results.dropna(axis="columns", how="all")
        stored = [metric for metric in METRICS if metric in self.results]
        return [metric for metric in stored if metric in scored or metric in HEADLINE_METRICS]

    @property
    def reference(self) -> str:
        """The method that the paired tests compare the others with."""
        return "gcn" if "gcn" in self.methods else self.methods[0]

    @property
    def is_repeated(self) -> bool:
        return self.results["repeat"].nunique() > 1

    @property
    def pages(self) -> list[list[str]]:
        """The data sets, in groups small enough for one table or figure."""
        starts = range(0, len(self.datasets), _DATASETS_PER_PAGE)
        return [self.datasets[start : start + _DATASETS_PER_PAGE] for start in starts]

    def label(self, method: str) -> str:
        """Returns the method's name, with a dagger if it is transductive."""
        return f"{method}†" if method in self.study.transductive else method

    def mean_seconds(self, column: str) -> pd.DataFrame:
        """Returns a timing's mean over repeats and noise levels, as methods by data sets."""
        means = self.results.groupby(["method", "dataset"])[column].mean().unstack()
        return means.reindex(index=self.methods, columns=self.datasets)

    def summary(self, metric: str, noise: float) -> Summary:
        return self._summaries[metric, noise]

    @cached_property
    def _summaries(self) -> dict[tuple[str, float], Summary]:
        return {
            (metric, noise): self._summarise(metric, noise)
            for metric in self.metrics
            for noise in self.noise_levels
        }

    def _summarise(self, metric: str, noise: float) -> Summary:
        rows = self.results[self.results["noise"] == noise]
        by_split = rows.pivot(index=["dataset", "repeat"], columns="method", values=metric)
        by_split = by_split.reindex(columns=self.methods).astype(float)
        splits = by_split.groupby("dataset")
        others = by_split.drop(columns=self.reference)
        differences = others.sub(by_split[self.reference], axis="index").groupby("dataset")
        scales = splits.max().max(axis="columns")
        p_values = {name: self._test(name, pairs, scales[name]) for name, pairs in differences}

        def grid(frame: pd.DataFrame) -> pd.DataFrame:
            return frame.reindex(index=self.methods, columns=self.datasets)

        return Summary(
            metric,
            noise,
            mean=grid(splits.mean().T),
            deviation=grid(splits.std().T),
            repeats=grid(splits.count().T),
            difference=grid(differences.mean().T),
            p_value=grid(pd.DataFrame(p_values)),
        )

    def _test(self, dataset: str, differences: pd.DataFrame, scale: float) -> pd.Series:
        ratio = self.study.test_train_ratio[dataset]
        p_values = [corrected_t_test(column, ratio, scale) for column in differences.to_numpy().T]
        return holm(pd.Series(p_values, index=differences.columns, dtype=float))
