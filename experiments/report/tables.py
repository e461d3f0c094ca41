"""The tables of scores, tests and times."""

import math
from collections.abc import Mapping, Sequence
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

# A column's title, and its entry for each method.
_Column = tuple[str, Mapping[str, Entry]]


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


def score_table(scores: Scores, metric: str, noise: float) -> Table:
    """Returns the means and deviations, with the best and the significant differences marked."""
    summary = scores.summary(metric, noise)
    columns = [(dataset, _score_column(summary, dataset)) for dataset in scores.datasets]
    if ranking := summary.ranking:
        ranks, best = ranking.mean_ranks, ranking.mean_ranks.min()
        entries = {method: Entry(f"{rank:.2f}", rank == best) for method, rank in ranks.items()}
        columns.append(("Mean rank", entries))
    table = Table(
        file_stem("scores", metric, noise=noise),
        f"{_subject(scores, metric, noise)}.",
        *_by_method(scores, scores.methods, columns),
        key=score_key(scores, metric),
        has_footer=ranking is not None,
    )
    return _datasets_as_rows(scores, table)


def paired_table(scores: Scores, metric: str, noise: float) -> Table:
    """Returns each method's difference from the reference, with its adjusted p-value."""
    summary = scores.summary(metric, noise)
    columns = [(dataset, _paired_column(summary, dataset)) for dataset in scores.datasets]
    table = Table(
        file_stem("paired", metric, noise=noise),
        f"{_subject(scores, metric, noise)}: each method less {scores.name(scores.reference)}, "
        "with the Holm-adjusted p-value.",
        *_by_method(scores, scores.rivals, columns),
        key=["Corrected resampled t-test.", *method_key(scores)],
    )
    return _datasets_as_rows(scores, table)


def tally_table(scores: Scores) -> Table:
    """Returns how often the reference wins, draws and loses its tests against each method."""
    columns = [(metric_title(metric), _tally_column(scores, metric)) for metric in scores.headline]
    return Table(
        file_stem("paired", "tally"),
        f"How often {scores.name(scores.reference)} is significantly better / not significantly "
        "different / significantly worse than each method, over all data sets and noise levels.",
        *_by_method(scores, scores.rivals, columns),
        key=[f"Corrected resampled t-test, Holm-adjusted p < {ALPHA}.", *method_key(scores)],
        align_right=True,
    )


def wilcoxon_table(scores: Scores, noise: float) -> Table:
    """Returns the reference's wins, ties and losses over the data sets, with Wilcoxon's test."""
    summaries = [scores.summary(metric, noise) for metric in scores.headline]
    tests = {s.metric: wilcoxon_holm(s.sign * s.mean, scores.reference) for s in summaries}
    columns = [(metric_title(metric), _wilcoxon_column(tests[metric])) for metric in tests]
    reference = scores.name(scores.reference)
    caption = (
        f"On how many data sets {reference} wins / ties / loses against each method "
        f"{scores.study.noise.at(noise)}, with the Holm-adjusted p-value of Wilcoxon's signed-rank "
        f"test. ● Significantly worse and ○ significantly better than {reference} (p < {ALPHA})."
    )
    return Table(
        file_stem("wilcoxon", noise=noise),
        caption + _power_note(tests),
        *_by_method(scores, scores.rivals, columns),
        key=method_key(scores),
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
    noise = scores.study.noise.quantity.capitalize()
    return Table(
        file_stem("ranks", "friedman"),
        f"Friedman's test over the data sets, and Nemenyi's critical difference at {ALPHA}.",
        ["Metric", noise, "Methods", "Data sets", "p", "Critical difference"],
        [list(map(Entry, row)) for row in rows],
        align_right=True,
    )


def time_table(scores: Scores, step: str) -> Table:
    """Returns the mean seconds of "fit", "tune" or "predict", over all repeats and noise levels."""
    means = scores.results.pivot_table(f"{step}_seconds", index="method", columns="dataset")
    with_tuning = _timed_with_tuning(scores) if step == "fit" else set()
    columns = []
    for dataset, seconds in scores.by_method(means).items():
        entries = {}
        for method, mean in seconds.dropna().items():
            note = " (with tuning)" if (dataset, method) in with_tuning else ""
            entries[method] = Entry(_three_decimals(mean) + note)
        columns.append((dataset, entries))
    caption = f"Mean seconds to {step}."
    if with_tuning:
        caption += " An earlier release timed the entries marked so together with the whole search."
    table = Table(
        file_stem("seconds", step),
        caption,
        *_by_method(scores, scores.methods, columns),
        key=[timing_key(scores), *method_key(scores)],
        align_right=True,
    )
    return _datasets_as_rows(scores, table)


def timing_key(scores: Scores) -> str:
    """Returns the sentences that say what the times measure."""
    key = (
        f"Wall time per fit on {scores.study.device}, with fits running side by side where they "
        "can. Compilation is left out, except for steps that run from the host."
    )
    rules = [each.fixed.get("threshold") for each in scores.study.methods.values()]
    if any(isinstance(rule, str) for rule in rules):
        key += " A fit includes the folds that find its thresholds, where those are fitted."
    return key


def _timed_with_tuning(scores: Scores) -> set[tuple[str, str]]:
    """Returns each data set and method that was tuned, but has no time for the search alone."""
    rows = scores.results.reindex(columns=["dataset", "method", "chosen", "tune_seconds"])
    return {
        (row.dataset, row.method)
        for row in rows.dropna(subset="chosen").itertuples()
        if row.chosen and math.isnan(row.tune_seconds)
    }


def _subject(scores: Scores, metric: str, noise: float) -> str:
    return f"{metric_title(metric)} {scores.study.noise.at(noise)} ({direction(metric)})"


def _by_method(
    scores: Scores, methods: Sequence[str], columns: Sequence[_Column]
) -> tuple[list[str], list[list[Entry]]]:
    """Returns a header, and a row for each method, with a dash where a column has no entry."""
    rows = [
        [Entry(scores.marked_name(method)), *(column.get(method, ABSENT) for _, column in columns)]
        for method in methods
    ]
    return ["Method", *(title for title, _ in columns)], rows


def _datasets_as_rows(scores: Scores, table: Table) -> Table:
    """Transposes a table of methods by data sets, unless there is only one data set."""
    if len(scores.datasets) == 1:
        return table
    names, *columns = zip(*table.rows, strict=True)
    rows = [[Entry(title), *cells] for title, cells in zip(table.header[1:], columns, strict=True)]
    return replace(table, header=["Data set", *(name.text for name in names)], rows=rows)


def _score_column(summary: Summary, dataset: str) -> dict[str, Entry]:
    frames = summary.mean, summary.deviation, summary.repeats, summary.verdicts, summary.is_best
    rows = zip(summary.mean.index, *(frame[dataset] for frame in frames), strict=True)
    digits, entries = summary.decimals[dataset], {}
    for method, mean, deviation, repeats, verdict, is_best in rows:
        if math.isnan(mean):
            continue
        spread = f" ± {deviation:.{digits}f}" if repeats > 1 else ""
        mark = _VERDICT_MARKS.get(verdict, "")
        count = f" (n = {repeats:.0f})" if repeats < summary.splits[dataset] else ""
        entries[method] = Entry(f"{mean:.{digits}f}{spread}{mark}{count}", is_best)
    return entries


def _paired_column(summary: Summary, dataset: str) -> dict[str, Entry]:
    p_values, digits, entries = summary.p_value[dataset], summary.decimals[dataset], {}
    for method, difference in summary.difference[dataset].dropna().items():
        text = f"{difference:+z.{digits}f}".replace("-", "\N{MINUS SIGN}")
        entries[method] = Entry(f"{text} ({_p_text(p_values[method])})")
    return entries


def _tally_column(scores: Scores, metric: str) -> dict[str, Entry]:
    by_level = [scores.summary(metric, noise).verdicts for noise in scores.noise_levels]
    return {
        method: Entry(" / ".join(str((verdicts == outcome).sum()) for outcome in (1, 0, -1)))
        for method, verdicts in pd.concat(by_level, axis="columns").iterrows()
    }


def _wilcoxon_column(tests: Mapping[str, SignedRanks]) -> dict[str, Entry]:
    return {method: _wilcoxon_entry(test) for method, test in tests.items() if test.datasets}


def _wilcoxon_entry(test: SignedRanks) -> Entry:
    mark = _VERDICT_MARKS[1 if test.reference_leads else -1] if test.p_value < ALPHA else ""
    return Entry(f"{test.wins} / {test.ties} / {test.loses} ({_p_text(test.p_value)}){mark}")


def _power_note(tests: Mapping[str, Mapping[str, SignedRanks]]) -> str:
    """Returns a warning if there are too few data sets for any difference to be significant."""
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
    return "no test" if math.isnan(p_value) else _three_decimals(p_value)


def _three_decimals(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"
