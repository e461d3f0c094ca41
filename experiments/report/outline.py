"""The report's sections, in reading order."""

import itertools
from collections.abc import Iterator, Mapping
from functools import partial

from mlgcn.errors import counted

from ..results.ownership import REPORT_TITLE
from . import curves, setup_tables, tables, training
from .comparison_figure import METRICS_ACROSS, comparison_pages, draw_comparison
from .elements import Block, Bullets, Caution, Heading, Link, Paragraph, Picture
from .names import file_stem, metric_title, value_text
from .pages import even_chunks, part_note
from .rank_figure import draw_ranks
from .scores import Scores
from .significance import ALPHA, Ranking

PER_LABEL_FILE = "per_label.csv"
# Drawing takes most of the time, and few readers need every metric's curves on many data sets.
_MAX_FIGURES_OF_OTHER_METRICS = 30
# Beyond this many, dot plots are drawn for the first noise level only. The curves show the others.
_MAX_COMPARISON_FIGURES = 12


def outline(everything: Scores) -> Iterator[Block]:
    """Yields the report: the headline metrics and their tests first, the details after."""
    scores = everything.of(curves.compared_methods(everything))
    yield from _introduction(scores, everything)
    yield from _headline_results(scores)
    yield from _robustness(scores)
    yield from _paired_tests(scores)
    yield from _signed_ranks(scores)
    yield from _ranks(scores)
    yield from curves.sensitivity(everything)
    yield from _setup(scores)
    yield from training.section(scores)
    yield from _times(scores)
    yield from _per_label(scores)
    yield from _other_metrics(scores)
    yield from _p_values(scores)


def _introduction(scores: Scores, everything: Scores) -> Iterator[Block]:
    study = scores.study
    levels = ", ".join(map(value_text, scores.noise_levels))
    yield Heading(1, REPORT_TITLE)
    yield Bullets(
        [
            f"Data sets: {', '.join(scores.datasets)}",
            f"Methods: {', '.join(map(scores.marked_name, scores.methods))}",
            f"{scores.study.noise.quantity.capitalize()}: {levels}",
            f"Protocol: {study.protocol}",
            f"Device: {study.device}",
        ]
    )
    if joined := [
        f"{counted(facts.joined_copies, 'row')} of {name}"
        for name, facts in study.datasets.items()
        if facts.joined_copies
    ]:
        yield Paragraph(
            "Duplicates and near duplicates stay on the same side of each split as the rows that "
            f"they repeat: {', '.join(joined)}."
        )
    yield from map(Caution, study.cautions)
    if variants := [method for method in everything.methods if method not in scores.methods]:
        yield Paragraph(
            "One method stands for each long curve in the comparison. These appear only under "
            f'"Sensitivity to settings": {", ".join(map(everything.name, variants))}.'
        )
    if (wanted := everything.study.presentation.reference) not in (None, scores.reference):
        yield Caution(
            f"The reference, {scores.name(wanted)}, has no results, "
            f"so {scores.name(scores.reference)} takes its place."
        )
    if not scores.is_repeated:
        yield Caution("There is a single repeat, so there is no deviation and no t-test.")
    if study.failures:
        yield Caution("Some methods failed, so their results are missing or incomplete.")
        yield Bullets(
            [
                f"On {dataset}, {everything.name(method)}: {reason}"
                for dataset, method, reason in study.failures
            ]
        )


def _headline_results(scores: Scores) -> Iterator[Block]:
    key = [
        *tables.score_key(scores, scores.headline[0]),
        "A dash is no score: the method failed, or the metric is undefined there.",
    ]
    if {"average_precision", "mean_average_precision"}.intersection(scores.headline):
        key.append(
            "Mean average precision ranks the rows for each label; "
            "average precision ranks the labels of each row."
        )
    yield Heading(2, "Headline results")
    yield Bullets(key)
    metric_chunks = even_chunks(scores.headline, METRICS_ACROSS)
    pages = list(itertools.product(metric_chunks, comparison_pages(scores)))
    drawn_levels = scores.noise_levels
    if len(drawn_levels) > 1 and len(pages) * len(drawn_levels) > _MAX_COMPARISON_FIGURES:
        drawn_levels = drawn_levels[:1]
        yield Paragraph("In a study this large, dot plots show only the first noise level.")
    for noise in scores.noise_levels:
        when = scores.study.noise.at(noise)
        yield Heading(3, when.capitalize())
        for page, (metrics, datasets) in enumerate(pages if noise in drawn_levels else ()):
            summaries = [scores.summary(metric, noise) for metric in metrics]
            yield Picture(
                file_stem("comparison", noise=noise, page=page),
                f"Scores {when}{curves.error_bars(scores)}. The diamond and the dashed line are "
                f"{scores.name(scores.reference)}, a ring marks the best, and an arrow a score off "
                f"the scale.{part_note(page, len(pages))}",
                partial(draw_comparison, scores, summaries, datasets),
            )
        for metric in scores.headline:
            yield tables.score_table(scores, metric, noise)


def _robustness(scores: Scores) -> Iterator[Block]:
    if len(scores.noise_levels) > 1:
        yield Heading(2, f"Against the {scores.study.noise.quantity}")
        for metric in scores.headline:
            yield from curves.noise_pictures(scores, metric)


def _paired_tests(scores: Scores) -> Iterator[Block]:
    yield Heading(2, "Paired tests on each data set")
    if scores.has_t_tests:
        yield Paragraph(
            f"Each method is compared with {scores.name(scores.reference)} on the splits that both "
            "have, by the corrected resampled t-test, which allows for the rows that splits share. "
            "Holm's adjustment covers the comparisons of one data set, metric and noise level. A "
            f"difference that is not significant at {ALPHA} does not show that two methods are "
            "equal. The differences and p-values close this report."
        )
        yield tables.tally_table(scores)
    elif scores.study.fixed_split and scores.is_repeated:
        yield Paragraph(
            "None: every repeat has the same training and test rows, so the deviations show only "
            "what the seeds change. A t-test on them would say nothing about other rows."
        )
    else:
        yield Paragraph("None: a t-test needs at least two methods and two repeats.")


def _signed_ranks(scores: Scores) -> Iterator[Block]:
    yield Heading(2, "Paired tests over the data sets")
    if len(scores.datasets) < 2 or not scores.rivals:
        yield Paragraph("None: Wilcoxon's test needs at least two methods and two data sets.")
        return
    yield Paragraph(
        f"Each method's mean scores are compared with those of {scores.name(scores.reference)}, on "
        "the data sets that both have. Holm's adjustment covers one column of one table."
    )
    for noise in scores.noise_levels:
        yield tables.wilcoxon_table(scores, noise)


def _ranks(scores: Scores) -> Iterator[Block]:
    yield Heading(2, "Ranks over the data sets")
    rankings = {
        (metric, noise): ranking
        for metric in scores.headline
        for noise in scores.noise_levels
        if (ranking := scores.summary(metric, noise).ranking)
    }
    if not rankings:
        yield Paragraph(
            "None: Friedman's test needs at least two data sets, "
            "and two methods with a score on all of them."
        )
        return
    yield from _rank_caveats(scores, rankings)
    yield tables.friedman_table(scores, rankings)
    for (metric, noise), ranking in rankings.items():
        title = f"{metric_title(metric)} {scores.study.noise.at(noise)}"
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
            f"{', '.join(map(scores.name, left_out))}."
        )
    if any(len(ranking.mean_ranks) == 2 for ranking in rankings.values()):
        yield Paragraph("For two methods, p is from the sign test, Friedman's test made exact.")


def _setup(scores: Scores) -> Iterator[Block]:
    study = scores.study
    if study.datasets:
        yield Heading(2, "Data sets")
        yield setup_tables.dataset_table(study.datasets)
    if study.methods:
        yield Heading(2, "Settings")
        yield setup_tables.settings_table(scores)
    yield from _choices(scores)


def _choices(scores: Scores) -> Iterator[Block]:
    by_level: dict[float | None, list[setup_tables.Choices]] = {
        noise: choices
        for noise in scores.noise_levels
        if (choices := setup_tables.choices_at(scores, noise))
    }
    if not by_level:
        return
    first = next(iter(by_level.values()))
    if all(choices == first for choices in by_level.values()):
        by_level = {None: first}
    yield Heading(2, "What tuning chose")
    for noise, choices in by_level.items():
        yield setup_tables.chosen_table(scores, choices, noise)
        if notes := "; ".join(setup_tables.edge_notes(scores, choices)):
            yield Caution(f"Some choices sit at an edge of their grid: {notes}.")


def _times(scores: Scores) -> Iterator[Block]:
    yield Heading(2, "Times")
    yield Paragraph(tables.timing_key(scores))
    yield tables.time_table(scores, "fit")
    if "tune_seconds" in scores.results.dropna(axis="columns", how="all"):
        yield tables.time_table(scores, "tune")
    yield tables.time_table(scores, "predict")


def _per_label(scores: Scores) -> Iterator[Block]:
    if scores.study.per_label is not None:
        yield Heading(2, "Each label")
        yield Link(
            "A spreadsheet has each label's positives, precision, recall, F1, average precision "
            "and AUC on the test rows, as means over the repeats.",
            PER_LABEL_FILE,
        )


def _other_metrics(scores: Scores) -> Iterator[Block]:
    if not scores.other_metrics:
        return
    yield Heading(2, "Other metrics")
    pictures = {}
    if len(scores.noise_levels) > 1 and not scores.study.presentation.metrics:
        pictures = {m: curves.noise_pictures(scores, m) for m in scores.other_metrics}
    if sum(map(len, pictures.values())) > _MAX_FIGURES_OF_OTHER_METRICS:
        pictures = {}
        yield Paragraph("In a study this large, these are drawn only if --metrics names them.")
    for metric in scores.other_metrics:
        yield Heading(3, metric_title(metric))
        yield from pictures.get(metric, ())
        for noise in scores.noise_levels:
            yield tables.score_table(scores, metric, noise)


def _p_values(scores: Scores) -> Iterator[Block]:
    if not scores.has_t_tests:
        return
    yield Heading(2, "Differences and p-values")
    yield Paragraph(
        "There is no test where two methods share one repeat only, "
        "or differ by the same amount in every repeat."
    )
    for metric in scores.headline:
        for noise in scores.noise_levels:
            yield tables.paired_table(scores, metric, noise)
