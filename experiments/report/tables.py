"""What each table of results holds, cell by cell."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from .elements import Entry, Table
from .names import direction, file_stem, metric_title, value_text
from .scores import Scores, Summary
from .significance import ALPHA, Ranking, SignedRanks, fewest_datasets, wilcoxon_holm

ABSENT = Entry("—")
_VERDICT_MARKS = {1: " ●", -1: " ○"}
_METHOD_MARKS = {
    "†": "Transductive: trained with the test rows' features, without their labels.",
    "‡": "Cannot take unknown labels: in a partly labelled training row, they count as absent.",
}

Column = Callable[[str], Entry]


def score_key(scores: Scores, metric: str) -> list[str]:
    """Returns the sentences that explain the marks in a metric's tables of scores."""
    repeats = "seeds, on one fixed split" if scores.study.fixed_split else "repeats"
    key = [
        f"Mean ± standard deviation over the {repeats} (n of them, where some lack a score); "
        "the best on each data set in bold."
        if scores.is_repeated
        else "Scores of a single split; the best on each data set in bold."
    ]
    if scores.is_t_tested(metric):
        key.append(
            f"● Significantly worse and ○ significantly better than "
            f"{scores.name(scores.reference)} "
            f"(corrected resampled t-test, Holm-adjusted p < {ALPHA})."
        )
    if len(scores.datasets) > 1:
        key.append("Mean ranks are among the methods with a score on every data set; 1 is best.")
    return key + method_key(scores)


def method_key(scores: Scores) -> list[str]:
    """Returns the sentences that explain the marks after the methods' names."""
    used = "".join(map(scores.marks, scores.methods))
    return [f"{mark} {meaning}" for mark, meaning in _METHOD_MARKS.items() if mark in used]


def score_table(scores: Scores, summary: Summary) -> Table:
    """Returns mean and deviation, with the best and the significant differences marked.

    Each data set is a row, above the mean ranks. A lone data set reads better as a column.
    """
    columns = [(dataset, _score_column(summary, dataset)) for dataset in scores.datasets]
    if ranking := summary.ranking:
        columns.append(("Mean rank", _rank_column(ranking)))
    table = Table(
        file_stem("scores", summary.metric, noise=summary.noise),
        f"{_subject(scores, summary)}.",
        *_by_method(scores, scores.methods, columns),
        key=" ".join(score_key(scores, summary.metric)),
    )
    if len(scores.datasets) == 1:
        return table
    return replace(table.transposed("Data set"), has_footer=ranking is not None)


def paired_table(scores: Scores, summary: Summary) -> Table:
    """Returns each method's difference from the reference, with its adjusted p-value."""
    columns = [(dataset, _paired_column(summary, dataset)) for dataset in scores.datasets]
    table = Table(
        file_stem("paired", summary.metric, noise=summary.noise),
        f"{_subject(scores, summary)}: each method less {scores.name(scores.reference)}, "
        "with the Holm-adjusted p-value.",
        *_by_method(scores, scores.rivals, columns),
        key=" ".join(["Corrected resampled t-test.", *method_key(scores)]),
    )
    return table if len(scores.datasets) == 1 else table.transposed("Data set")


def tally_table(scores: Scores) -> Table:
    """Returns how often the reference wins, draws and loses its tests against each method."""

    def column(metric: str) -> Column:
        by_level = [scores.summary(metric, noise).verdicts for noise in scores.noise_levels]
        verdicts = pd.concat(by_level, axis="columns")
        return lambda method: Entry(
            " / ".join(str((verdicts.loc[method] == verdict).sum()) for verdict in (1, 0, -1))
        )

    return Table(
        file_stem("paired", "tally"),
        f"How often {scores.name(scores.reference)} is significantly better / not significantly "
        "different / significantly worse than each method, over all data sets and noise levels.",
        *_by_method(scores, scores.rivals, [(metric_title(m), column(m)) for m in scores.headline]),
        key=" ".join(
            [f"Corrected resampled t-test, Holm-adjusted p < {ALPHA}.", *method_key(scores)]
        ),
        align_right=True,
    )


def wilcoxon_table(scores: Scores, noise: float) -> Table:
    """Returns the reference's record against each method over the data sets, and its test."""
    tests = {}
    for metric in scores.headline:
        summary = scores.summary(metric, noise)
        tests[metric] = wilcoxon_holm(summary.sign * summary.mean, scores.reference)

    def column(metric: str) -> Column:
        return lambda method: _wilcoxon_cell(tests[metric][method])

    reference = scores.name(scores.reference)
    caption = (
        f"On how many data sets {reference} wins / ties / loses against each method "
        f"{scores.noise_words.at(noise)}, with the Holm-adjusted p-value of Wilcoxon's signed-rank "
        f"test. ● Significantly worse and ○ significantly better than {reference} (p < {ALPHA})."
    )
    return Table(
        file_stem("wilcoxon", noise=noise),
        caption + _power_note(tests),
        *_by_method(scores, scores.rivals, [(metric_title(m), column(m)) for m in tests]),
        key=" ".join(method_key(scores)),
    )


def friedman_table(scores: Scores, rankings: Mapping[tuple[str, float], Ranking]) -> Table:
    """Returns the outcome of Friedman's test for each metric and noise level."""
    rows = [
        [
            metric_title(metric),
            value_text(noise),
            str(len(ranking.mean_ranks)),
            str(ranking.datasets),
            _p_text(ranking.p_value),
            f"{ranking.critical_difference:.2f}",
        ]
        for (metric, noise), ranking in rankings.items()
    ]
    noise = scores.noise_words.quantity.capitalize()
    return Table(
        file_stem("ranks", "friedman"),
        f"Friedman's test over the data sets, and Nemenyi's critical difference at {ALPHA}.",
        ["Metric", noise, "Methods", "Data sets", "p", "Critical difference"],
        [list(map(Entry, row)) for row in rows],
        align_right=True,
    )


def time_table(scores: Scores, step: str) -> Table:
    """Returns the mean seconds that a step takes; `step` is "fit" or "predict"."""
    seconds = scores.mean_seconds(f"{step}_seconds")

    def column(dataset: str) -> Column:
        return lambda method: _seconds_cell(seconds.loc[method, dataset])

    table = Table(
        file_stem("seconds", step),
        f"Mean seconds to {step}.",
        *_by_method(scores, scores.methods, [(name, column(name)) for name in scores.datasets]),
        key=" ".join([timing_key(scores), *method_key(scores)]),
        align_right=True,
    )
    return table if len(scores.datasets) == 1 else table.transposed("Data set")


def timing_key(scores: Scores) -> str:
    """Returns the sentence that says what the times measure."""
    return (
        f"Wall time per fit on {scores.study.device}, with fits running side by side where they "
        "can. Compilation is left out, except for steps that run from the host."
    )


def _subject(scores: Scores, summary: Summary) -> str:
    metric = summary.metric
    return f"{metric_title(metric)} {scores.noise_words.at(summary.noise)} ({direction(metric)})"


def _by_method(
    scores: Scores, methods: Sequence[str], columns: Sequence[tuple[str, Column]]
) -> tuple[list[str], list[list[Entry]]]:
    """Returns the header and the rows of a table with one row for each method."""
    rows = [
        [Entry(scores.label(method)), *(cell(method) for _, cell in columns)] for method in methods
    ]
    return ["Method", *(title for title, _ in columns)], rows


def _score_column(summary: Summary, dataset: str) -> Column:
    frames = summary.mean, summary.deviation, summary.repeats, summary.verdicts, summary.is_best
    methods = summary.mean.index.tolist()
    means, deviations, repeats, verdicts, is_best = (
        dict(zip(methods, frame[dataset].tolist(), strict=True)) for frame in frames
    )
    digits, most_repeats = summary.decimals[dataset], summary.splits[dataset]

    def cell(method: str) -> Entry:
        if math.isnan(means[method]):
            return ABSENT
        mean = f"{means[method]:.{digits}f}"
        deviation = f" ± {deviations[method]:.{digits}f}" if repeats[method] > 1 else ""
        verdict = _VERDICT_MARKS.get(verdicts[method], "")
        count = f" (n = {repeats[method]:.0f})" if repeats[method] < most_repeats else ""
        return Entry(mean + deviation + verdict + count, is_best[method])

    return cell


def _rank_column(ranking: Ranking) -> Column:
    ranks = ranking.mean_ranks
    return lambda method: (
        Entry(f"{ranks[method]:.2f}", ranks[method] == ranks.min()) if method in ranks else ABSENT
    )


def _paired_column(summary: Summary, dataset: str) -> Column:
    differences, p_values = summary.difference[dataset], summary.p_value[dataset]
    digits = summary.decimals[dataset]

    def cell(method: str) -> Entry:
        if math.isnan(differences[method]):
            return ABSENT
        difference = f"{differences[method]:+z.{digits}f}".replace("-", "\N{MINUS SIGN}")
        return Entry(f"{difference} ({_p_text(p_values[method])})")

    return cell


def _wilcoxon_cell(test: SignedRanks) -> Entry:
    if not test.datasets:
        return ABSENT
    mark = _VERDICT_MARKS[1 if test.reference_leads else -1] if test.p_value < ALPHA else ""
    return Entry(f"{test.wins} / {test.ties} / {test.loses} ({_p_text(test.p_value)}){mark}")


def _power_note(tests: Mapping[str, Mapping[str, SignedRanks]]) -> str:
    """Returns a sentence if no outcome at all could have been significant."""
    made = [[t for t in family.values() if t.datasets > 1] for family in tests.values()]
    families = [(max(t.datasets for t in family), len(family)) for family in made if family]
    if not families or any(have >= fewest_datasets(count) for have, count in families):
        return ""
    have, count = max(families)
    return (
        f" With {have} data sets no difference can be significant, whatever the scores: "
        f"{count} comparison{'s need' if count > 1 else ' needs'} at least "
        f"{fewest_datasets(count)}."
    )


def _p_text(p_value: float) -> str:
    if math.isnan(p_value):
        return "no test"
    return "< 0.001" if p_value < 0.001 else f"{p_value:.3f}"


def _seconds_cell(seconds: float) -> Entry:
    if math.isnan(seconds):
        return ABSENT
    return Entry("< 0.001" if seconds < 0.001 else f"{seconds:.3f}")
