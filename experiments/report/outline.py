"""What the report says, in reading order."""

from collections.abc import Iterator, Mapping
from functools import partial

from mlgcn.metrics import HEADLINE_METRICS

from . import tables
from .comparison_figure import draw_comparison
from .elements import Block, Bullets, Caution, Heading, Paragraph, Picture
from .names import file_stem, metric_title, noise_phrase, noise_text
from .noise_figure import draw_noise
from .rank_figure import draw_ranks
from .scores import Scores
from .significance import ALPHA, Ranking, friedman

# Panels (a) to (c) are the chapter's. Its "mean average precision" may mean either of the last two.
_HEADLINE = sorted(HEADLINE_METRICS, key=lambda metric: metric == "average_precision")


def outline(scores: Scores) -> Iterator[Block]:
    """Yields the report: the headline metrics and their tests first, the details after."""
    yield from _setting(scores)
    yield from _headline_results(scores)
    yield from _robustness(scores)
    yield from _paired_tests(scores)
    yield from _ranks(scores)
    yield from _times(scores)
    yield from _other_metrics(scores)
    yield from _p_values(scores)


def _setting(scores: Scores) -> Iterator[Block]:
    study = scores.study
    yield Heading(1, "Comparison of multilabel methods")
    yield Bullets(
        [
            f"Data sets: {', '.join(scores.datasets)}",
            f"Methods: {', '.join(map(scores.label, scores.methods))}",
            f"Noise levels: {', '.join(map(noise_text, scores.noise_levels))}",
            f"Protocol: {study.protocol}",
            f"Device: {study.device}",
        ]
    )
    if not scores.is_repeated:
        yield Caution("There is a single repeat, so there is no deviation and no t-test.")
    if study.failures:
        yield Caution("Some methods failed, so their results are missing or incomplete.")
        yield Bullets(
            [f"On {dataset}, {method}: {reason}" for dataset, method, reason in study.failures]
        )


def _headline_results(scores: Scores) -> Iterator[Block]:
    yield Heading(2, "Headline results")
    yield Bullets(
        [
            *tables.score_key(scores),
            "A dash is no score: the method failed, or the metric is undefined there.",
            "Mean average precision ranks the rows for each label; "
            "average precision ranks the labels of each row.",
        ]
    )
    bars = _error_bars(scores)
    for noise in scores.noise_levels:
        summaries = [scores.summary(metric, noise) for metric in _HEADLINE]
        yield Heading(3, noise_phrase(noise).capitalize())
        for page, datasets in enumerate(scores.pages):
            yield Picture(
                file_stem("comparison", noise=noise, page=page),
                f"Scores {noise_phrase(noise)}{bars}. The diamond and the dashed line are "
                f"{scores.reference}, a ring marks the best, and an arrow a score off the scale.",
                partial(draw_comparison, scores, summaries, datasets),
            )
        for summary in summaries:
            yield from tables.score_tables(scores, summary)


def _error_bars(scores: Scores) -> str:
    return ", with one standard deviation either side" if scores.is_repeated else ""


def _robustness(scores: Scores) -> Iterator[Block]:
    if len(scores.noise_levels) > 1:
        yield Heading(2, "Against noise")
        for metric in _HEADLINE:
            yield from _noise_pictures(scores, metric)


def _noise_pictures(scores: Scores, metric: str) -> Iterator[Picture]:
    levels = ", ".join(map(noise_text, sorted(scores.noise_levels)))
    bars = _error_bars(scores)
    for page, datasets in enumerate(scores.pages):
        yield Picture(
            file_stem("noise", metric, page=page),
            f"{metric_title(metric)} at noise {levels}{bars}. The dashed curves repeat "
            f"{scores.reference}. An arrow gives the mean of a curve that is off the scale.",
            partial(draw_noise, scores, metric, datasets),
        )


def _paired_tests(scores: Scores) -> Iterator[Block]:
    yield Heading(2, "Paired tests on each data set")
    if not _has_paired_tests(scores):
        yield Paragraph("None: a t-test needs at least two methods and two repeats.")
        return
    yield Paragraph(
        f"Each method is compared with {scores.reference} on the splits that both have, by the "
        "corrected resampled t-test, which allows for the rows that splits share. Holm's "
        "adjustment covers the comparisons of one data set, metric and noise level. A difference "
        f"that is not significant at {ALPHA} does not show that two methods are equal. "
        "The differences and p-values close this report."
    )
    yield tables.tally_table(scores, _HEADLINE)


def _ranks(scores: Scores) -> Iterator[Block]:
    yield Heading(2, "Ranks over the data sets")
    summaries = [scores.summary(m, noise) for m in _HEADLINE for noise in scores.noise_levels]
    rankings = {
        (summary.metric, summary.noise): ranking
        for summary in summaries
        if (ranking := friedman(summary.sign * summary.mean))
    }
    if not rankings:
        yield Paragraph(
            "None: Friedman's test needs at least two data sets, "
            "and two methods with a score on all of them."
        )
        return
    yield from _rank_caveats(scores, rankings)
    yield tables.friedman_table(rankings)
    for (metric, noise), ranking in rankings.items():
        title = f"{metric_title(metric)} {noise_phrase(noise)}"
        verdict = (
            "A bar joins methods that Nemenyi's test does not tell apart."
            if ranking.p_value < ALPHA
            else "Friedman's test finds no difference, so one bar joins all methods."
        )
        yield Picture(
            file_stem("ranks", metric, noise=noise),
            f"{title}: mean ranks over {ranking.datasets} data sets, where 1 is best. {verdict}",
            partial(draw_ranks, scores, ranking, title),
        )


def _rank_caveats(scores: Scores, rankings: Mapping[tuple[str, float], Ranking]) -> Iterator[Block]:
    weak = [ranking for ranking in rankings.values() if ranking.has_too_few_datasets]
    if weak:
        yield Caution(
            f"So few data sets can separate almost nothing: with {len(weak[0].mean_ranks)} methods "
            f"on {weak[0].datasets} data sets, the critical difference is "
            f"{weak[0].critical_difference:.1f} ranks. Read the ranks as a description, and do "
            "not take methods that a bar joins to be equal."
        )
    left_out = [
        method
        for method in scores.methods
        if any(method not in ranking.mean_ranks for ranking in rankings.values())
    ]
    if left_out:
        yield Paragraph(
            "A method that lacks a score on a data set is left out of that ranking and its test: "
            f"{', '.join(left_out)}."
        )
    if any(len(ranking.mean_ranks) == 2 for ranking in rankings.values()):
        yield Paragraph("For two methods, p is from the sign test, Friedman's test made exact.")


def _times(scores: Scores) -> Iterator[Block]:
    yield Heading(2, "Times")
    yield Paragraph(tables.timing_key(scores))
    yield from tables.time_tables(scores, "fit")
    yield from tables.time_tables(scores, "predict")


def _other_metrics(scores: Scores) -> Iterator[Block]:
    others = [metric for metric in scores.metrics if metric not in _HEADLINE]
    if others:
        yield Heading(2, "Other metrics")
    for metric in others:
        yield Heading(3, metric_title(metric))
        if len(scores.noise_levels) > 1:
            yield from _noise_pictures(scores, metric)
        for noise in scores.noise_levels:
            yield from tables.score_tables(scores, scores.summary(metric, noise))


def _p_values(scores: Scores) -> Iterator[Block]:
    if not _has_paired_tests(scores):
        return
    yield Heading(2, "Differences and p-values")
    yield Paragraph(
        "There is no test where two methods share one repeat only, "
        "or differ by the same amount in every repeat."
    )
    for metric in _HEADLINE:
        for noise in scores.noise_levels:
            yield from tables.paired_tables(scores, scores.summary(metric, noise))


def _has_paired_tests(scores: Scores) -> bool:
    return scores.is_repeated and len(scores.methods) > 1
