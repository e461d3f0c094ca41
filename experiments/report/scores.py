"""A run's results, summarised over the repeats."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from mlgcn.metrics import HEADLINE_METRICS, METRICS, metric_named

from .significance import ALPHA, Ranking, corrected_t_test, friedman, holm
from .study import Study

# The chapter's three panels come first. Its "mean average precision" may be either of the last two.
DEFAULT_METRICS = sorted(HEADLINE_METRICS, key=lambda metric: metric == "average_precision")


@dataclass(frozen=True)
class Scores:
    """The results of the methods that are ranked and tested together.

    Methods are in the study's order. Data sets and noise levels are in order of first appearance.
    """

    results: pd.DataFrame
    study: Study
    _summaries: dict[tuple[str, float], "Summary"] = field(default_factory=dict, init=False)

    @cached_property
    def methods(self) -> list[str]:
        # The results alone would put a method that failed on the first data set last.
        scored = list(self.results["method"].unique())
        in_order = dict.fromkeys([*self.study.methods, *scored])
        return [method for method in in_order if method in scored]

    @cached_property
    def datasets(self) -> list[str]:
        return list(self.results["dataset"].unique())

    @cached_property
    def noise_levels(self) -> list[float]:
        return list(self.results["noise"].unique())

    @property
    def headline(self) -> list[str]:
        """The metrics that are drawn, and tested over the data sets."""
        return list(self.study.presentation.metrics or DEFAULT_METRICS)

    @cached_property
    def other_metrics(self) -> list[str]:
        """The remaining metrics that have a score."""
        scored = self.results.dropna(axis="columns", how="all")
        return [metric for metric in METRICS if metric in scored and metric not in self.headline]

    @cached_property
    def reference(self) -> str:
        """The method that the tests compare the others with."""
        first, presentation = self.methods[0], self.study.presentation
        defaults = [curve.default for curve in presentation.curves if first in curve.values]
        candidates = (presentation.reference, "gcn", *defaults, first)
        return next(method for method in candidates if method and method in self.methods)

    @property
    def rivals(self) -> list[str]:
        """Every method except the reference."""
        return [method for method in self.methods if method != self.reference]

    @cached_property
    def is_repeated(self) -> bool:
        return self.results["repeat"].nunique() > 1

    @property
    def has_t_tests(self) -> bool:
        """Whether there are methods to compare, on repeats whose test rows differ."""
        return self.is_repeated and not self.study.fixed_split and bool(self.rivals)

    def is_t_tested(self, metric: str) -> bool:
        chosen = self.study.presentation.metrics
        return self.has_t_tests and (metric in chosen or not chosen)

    def of(self, methods: Collection[str]) -> "Scores":
        """Returns the scores of only these methods and the reference."""
        is_kept = self.results["method"].isin([self.reference, *methods])
        presentation = replace(self.study.presentation, reference=self.reference)
        return Scores(self.results[is_kept], replace(self.study, presentation=presentation))

    def name(self, method: str) -> str:
        """Returns a method's display name."""
        return self.study.presentation.name(method)

    def marks(self, method: str) -> str:
        """Returns † if a method is transductive, and ‡ if it was given 0 for unknown labels."""
        study = self.study
        return "†" * (method in study.transductive) + "‡" * (method in study.unknown_as_absent)

    def marked_name(self, method: str) -> str:
        return self.name(method) + self.marks(method)

    def by_method(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Returns a frame with a row for every method and a column for every data set, in order."""
        return frame.reindex(index=self.methods, columns=self.datasets).astype(float)

    def summary(self, metric: str, noise: float) -> "Summary":
        return self._summaries.setdefault((metric, noise), Summary(self, metric, noise))


@dataclass(frozen=True)
class Summary:
    """One metric at one noise level. Each frame is methods by data sets, with NaN for no score."""

    scores: Scores
    metric: str
    noise: float

    @property
    def sign(self) -> int:
        """The factor that turns a score into a loss."""
        return 1 if metric_named(self.metric).lower_is_better else -1

    @cached_property
    def mean(self) -> pd.DataFrame:
        return self.scores.by_method(self._by_split.groupby("dataset").mean().T)

    @cached_property
    def deviation(self) -> pd.DataFrame:
        """The sample standard deviation over the repeats."""
        return self.scores.by_method(self._by_split.groupby("dataset").std().T)

    @cached_property
    def repeats(self) -> pd.DataFrame:
        """How many repeats have a score."""
        return self.scores.by_method(self._by_split.groupby("dataset").count().T)

    @cached_property
    def splits(self) -> pd.Series:
        """How many repeats were run on each data set."""
        return self._by_split.groupby("dataset").size().reindex(self.scores.datasets)

    @cached_property
    def difference(self) -> pd.DataFrame:
        """The mean of a method's score minus the reference's, over the repeats that both have."""
        return self.scores.by_method(self._differences.groupby("dataset").mean().T)

    @cached_property
    def p_value(self) -> pd.DataFrame:
        """The corrected t-test of that difference, Holm-adjusted within each data set."""
        p_values = {}
        if self.scores.is_t_tested(self.metric):
            largest = self._by_split.groupby("dataset").max().max(axis="columns")
            for name, differences in self._differences.groupby("dataset"):
                ratio = self.scores.study.test_train_ratio[name]
                p_values[name] = holm(
                    corrected_t_test(differences.to_numpy(), ratio, largest[name])
                )
        return self.scores.by_method(pd.DataFrame(p_values, index=self.scores.rivals))

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """1 where the reference wins its t-test, -1 where it loses, 0 for a draw, else NaN."""
        outcome = (self.sign * self.difference > 0) * 2 - 1
        return (outcome * (self.p_value < ALPHA)).where(self.p_value.notna())

    @cached_property
    def ranking(self) -> Ranking | None:
        return friedman(self.sign * self.mean)

    @cached_property
    def decimals(self) -> dict[str, int]:
        """The decimals to show for each data set. With many labels, Hamming loss needs four."""
        medians = self.mean.dropna(axis="columns", how="all").median()
        return {name: 4 if 0 < medians.get(name, 0) < 0.05 else 3 for name in self.mean}

    @cached_property
    def is_best(self) -> pd.DataFrame:
        """Whether a mean is its data set's best, at the precision shown."""
        # Python's `round` agrees with the printed digits, and NumPy's does not always.
        shown = [
            [round(mean, digits) for mean, digits in zip(row, self.decimals.values(), strict=True)]
            for row in self.mean.to_numpy().tolist()
        ]
        losses = self.sign * pd.DataFrame(shown, self.mean.index, self.mean.columns)
        return losses == losses.min()

    @cached_property
    def _by_split(self) -> pd.DataFrame:
        """The scores, with a row for each data set and repeat, and a column for each method."""
        results = self.scores.results
        rows = results.reindex(columns=["dataset", "repeat", "method", self.metric])
        rows = rows[results["noise"] == self.noise]
        by_split = rows.pivot(index=["dataset", "repeat"], columns="method", values=self.metric)
        return by_split.reindex(columns=self.scores.methods).astype(float)

    @cached_property
    def _differences(self) -> pd.DataFrame:
        reference = self._by_split[self.scores.reference]
        return self._by_split[self.scores.rivals].sub(reference, axis="index")
