"""What each table holds, cell by cell."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import pandas as pd

from .elements import Entry, Table
from .names import direction, file_stem, metric_title, noise_phrase, noise_text
from .scores import Scores, Summary
from .significance import ALPHA, Ranking

_ABSENT = Entry("—")
_TRANSDUCTIVE = "† Transductive: trained with the test rows' features, without their labels."


def score_key(scores: Scores) -> list[str]:
    """Returns the sentences that explain the marks in the tables of scores."""
    if not scores.is_repeated:
        return ["Scores of a single split; the best in bold.", *_dagger_key(scores)]
    return [
        "Mean ± standard deviation over the repeats (n of them, where some lack a score); "
        "the best in bold.",
        f"● Significantly worse and ○ significantly better than {scores.reference} "
        f"(corrected resampled t-test, Holm-adjusted p < {ALPHA}).",
        *_dagger_key(scores),
    ]


def score_tables(scores: Scores, summary: Summary) -> Iterator[Table]:
    """Yields mean and deviation, with the best and the significant differences marked."""
    metric, noise = summary.metric, summary.noise
    for page, datasets in enumerate(scores.pages):
        columns = {dataset: _score_column(summary, dataset) for dataset in datasets}
        yield Table(
            file_stem("scores", metric, noise=noise, page=page),
            f"{metric_title(metric)} {noise_phrase(noise)} ({direction(metric)}).",
            *_by_method(scores, scores.methods, columns),
            key=" ".join(score_key(scores)),
        )


def paired_tables(scores: Scores, summary: Summary) -> Iterator[Table]:
    """Yields each method's difference from the reference, with its adjusted p-value."""
    metric, noise = summary.metric, summary.noise
    for page, datasets in enumerate(scores.pages):
        columns = {dataset: _paired_column(summary, dataset) for dataset in datasets}
        yield Table(
            file_stem("paired", metric, noise=noise, page=page),
            f"{metric_title(metric)} {noise_phrase(noise)} ({direction(metric)}): "
            f"each method less {scores.reference}, with the Holm-adjusted p-value.",
            *_by_method(scores, _rivals(scores), columns),
            key=" ".join(["Corrected resampled t-test.", *_dagger_key(scores)]),
        )


def tally_table(scores: Scores, metrics: Sequence[str]) -> Table:
    """Returns how often the reference wins, draws and loses its tests against each method."""

    def column(metric: str) -> Callable[[str], Entry]:
        summaries = [scores.summary(metric, noise) for noise in scores.noise_levels]
        verdicts = pd.concat(map(_verdicts, summaries), axis="columns")
        return lambda method: Entry(
            " / ".join(str((verdicts.loc[method] == verdict).sum()) for verdict in (1, 0, -1))
        )

    return Table(
        file_stem("paired", "tally"),
        f"How often {scores.reference} is significantly better / not significantly different / "
        "significantly worse than each method, over all data sets and noise levels.",
        *_by_method(scores, _rivals(scores), {metric_title(m): column(m) for m in metrics}),
        key=" ".join(
            [f"Corrected resampled t-test, Holm-adjusted p < {ALPHA}.", *_dagger_key(scores)]
        ),
        align_right=True,
    )


def friedman_table(rankings: Mapping[tuple[str, float], Ranking]) -> Table:
    """Returns the outcome of Friedman's test for each metric and noise level."""
    rows = [
        [
            metric_title(metric),
            noise_text(noise),
            str(len(ranking.mean_ranks)),
            str(ranking.datasets),
            _p_text(ranking.p_value),
            f"{ranking.critical_difference:.2f}",
        ]
        for (metric, noise), ranking in rankings.items()
    ]
    return Table(
        file_stem("ranks", "friedman"),
        f"Friedman's test over the data sets, and Nemenyi's critical difference at {ALPHA}.",
        ["Metric", "Noise", "Methods", "Data sets", "p", "Critical difference"],
        [list(map(Entry, row)) for row in rows],
        align_right=True,
    )


def time_tables(scores: Scores, step: str) -> Iterator[Table]:
    """Yields the mean seconds that a step takes; `step` is "fit" or "predict"."""
    seconds = scores.mean_seconds(f"{step}_seconds")

    def column(dataset: str) -> Callable[[str], Entry]:
        return lambda method: _seconds_cell(seconds.loc[method, dataset])

    for page, datasets in enumerate(scores.pages):
        yield Table(
            file_stem("seconds", step, page=page),
            f"Mean seconds to {step}.",
            *_by_method(scores, scores.methods, {dataset: column(dataset) for dataset in datasets}),
            key=" ".join([timing_key(scores), *_dagger_key(scores)]),
            align_right=True,
        )


def timing_key(scores: Scores) -> str:
    """Returns the sentence that says what the times measure."""
    return (
        f"Wall time per fit on {scores.study.device}, with fits running side by side where they "
        "can. Compilation is left out, except for steps that run from the host."
    )


def _by_method(
    scores: Scores, methods: Sequence[str], columns: Mapping[str, Callable[[str], Entry]]
) -> tuple[list[str], list[list[Entry]]]:
    """Returns the header and the rows of a table with one row for each method."""
    rows = [
        [Entry(scores.label(method)), *(cell(method) for cell in columns.values())]
        for method in methods
    ]
    return ["Method", *columns], rows


def _score_column(summary: Summary, dataset: str) -> Callable[[str], Entry]:
    means, deviations = summary.mean[dataset], summary.deviation[dataset]
    repeats, verdicts = summary.repeats[dataset], _verdicts(summary)[dataset]
    digits, is_best = summary.decimals(dataset), summary.is_best(dataset)
    most_repeats = repeats.max()

    def cell(method: str) -> Entry:
        if math.isnan(means[method]):
            return _ABSENT
        mean = f"{means[method]:.{digits}f}"
        deviation = f" ± {deviations[method]:.{digits}f}" if repeats[method] > 1 else ""
        verdict = {1: " ●", -1: " ○"}.get(verdicts[method], "")
        count = f" (n = {repeats[method]:.0f})" if repeats[method] < most_repeats else ""
        return Entry(mean + deviation + verdict + count, is_best[method])

    return cell


def _paired_column(summary: Summary, dataset: str) -> Callable[[str], Entry]:
    differences, p_values = summary.difference[dataset], summary.p_value[dataset]
    digits = summary.decimals(dataset)

    def cell(method: str) -> Entry:
        if math.isnan(differences[method]):
            return _ABSENT
        difference = f"{differences[method]:+z.{digits}f}".replace("-", "\N{MINUS SIGN}")
        return Entry(f"{difference} ({_p_text(p_values[method])})")

    return cell


def _verdicts(summary: Summary) -> pd.DataFrame:
    """Returns 1 where the reference wins, -1 where it loses, 0 for a draw and NaN for no test."""
    outcome = (summary.sign * summary.difference > 0) * 2 - 1
    return (outcome * (summary.p_value < ALPHA)).where(summary.p_value.notna())


def _p_text(p_value: float) -> str:
    if math.isnan(p_value):
        return "no test"
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _seconds_cell(seconds: float) -> Entry:
    if math.isnan(seconds):
        return _ABSENT
    return Entry("< 0.001" if seconds < 0.001 else f"{seconds:.3f}")


def _rivals(scores: Scores) -> list[str]:
    return [method for method in scores.methods if method != scores.reference]


def _dagger_key(scores: Scores) -> list[str]:
    return [_TRANSDUCTIVE] if scores.study.transductive.intersection(scores.methods) else []
