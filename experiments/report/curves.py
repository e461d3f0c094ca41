"""The report's curves: methods against noise, and a method against one of its settings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from . import tables
from .curve_figure import Chart, Series, draw_curves
from .elements import Block, Heading, Paragraph, Picture
from .names import file_stem, metric_title
from .pages import part_note
from .scores import Scores, Summary
from .study import Curve
from .value_axis import ValueAxis

# A longer curve would crowd the comparison, skew its ranks and weaken its adjusted tests.
_MOST_COMPARED_VARIANTS = 3


def compared_methods(scores: Scores) -> list[str]:
    """Returns the methods, with one left to stand for each long curve.

    That is the reference, or the method without the setting, or its default value, or else the
    first. The best value would be one chosen on the test rows.
    """
    left_out: set[str] = set()
    for curve in scored_curves(scores):
        if len(curve.values) > _MOST_COMPARED_VARIANTS:
            kept = next(
                m for m in (curve.name, curve.default, *curve.values) if m in scores.methods
            )
            if scores.reference in curve.values:
                kept = scores.reference
            left_out |= curve.values.keys() - {kept}
    return [method for method in scores.methods if method not in left_out]


def scored_curves(scores: Scores) -> list[Curve]:
    """Returns the study's curves that have two values with results, without any that have none."""
    curves = (
        curve._replace(values={m: v for m, v in curve.values.items() if m in scores.methods})
        for curve in scores.study.curves
    )
    return [curve for curve in curves if len(curve.values) > 1]


def noise_pictures(scores: Scores, metric: str) -> list[Picture]:
    """Returns each method's curve against the noise level."""
    levels = sorted(scores.noise_levels)
    summaries = [scores.summary(metric, noise) for noise in levels]
    quantity = scores.noise_words.quantity

    def series(method: str) -> Series:
        return _series(scores.label(method), [(summary, method) for summary in summaries])

    axis = ValueAxis(quantity.capitalize(), levels, least_log_ratio=50)
    rivals = [series(method) for method in scores.rivals]
    chart = Chart(metric, axis, rivals, series(scores.reference), summaries[0].sign)
    caption = (
        f"{metric_title(metric)} against the {quantity}{error_bars(scores)}. The dashed curve is "
        f"{scores.name(scores.reference)}. Above a panel, an arrow gives the mean of a curve that "
        "is off the scale."
    )
    return _pictures(scores, chart, file_stem("noise", metric), caption)


def sensitivity(scores: Scores) -> Iterator[Block]:
    """Yields the figures and the tables of each setting that was given a list of values."""
    curves = scored_curves(scores)
    if curves:
        yield Heading(2, "Sensitivity to settings")
        yield Paragraph(
            "These are scores on the test rows, so a curve's best value is not a tuned result. "
            "Each table's ranks and tests cover its own methods only."
        )
    for number, curve in enumerate(curves, start=1):
        name = scores.study.display_names.get(curve.name, curve.name)
        family = scores.of(curve.values)
        subject = f"{name} against {curve.setting}"
        yield Heading(3, subject)
        for metric in scores.headline:
            stem = file_stem("curve", str(number), metric)
            caption = f"{metric_title(metric)} of {subject}"
            if len(family.noise_levels) == 1:
                caption += f" {scores.noise_words.at(family.noise_levels[0])}"
            chart = _sensitivity_chart(family, curve, name, metric)
            yield from _pictures(family, chart, stem, f"{caption}{error_bars(scores)}.")
            for noise in family.noise_levels:
                table = tables.score_table(family, family.summary(metric, noise))
                yield replace(
                    table,
                    stem=file_stem(stem, noise=noise),
                    caption=f"Sensitivity of {name} to {curve.setting}. {table.caption}",
                )


def error_bars(scores: Scores) -> str:
    """Returns what a caption says of the bars."""
    return ", with one standard deviation either side" if scores.is_repeated else ""


def _sensitivity_chart(scores: Scores, curve: Curve, name: str, metric: str) -> Chart:
    """Returns a line for each noise level or, if there is one level, the reference's beside it."""
    axis = ValueAxis(curve.setting, list(curve.values.values()))
    summaries = [scores.summary(metric, noise) for noise in sorted(scores.noise_levels)]
    name += scores.marks(next(iter(curve.values)))

    def series(title: str, summary: Summary) -> Series:
        return _series(title, [(summary, method) for method in curve.values])

    if len(summaries) > 1:
        lines = [series(f"{name} {scores.noise_words.at(each.noise)}", each) for each in summaries]
        return Chart(metric, axis, lines)
    level = _series(
        scores.label(scores.reference), [(summaries[0], scores.reference)] * len(curve.values)
    )
    reference = None if scores.reference in curve.values else level
    return Chart(metric, axis, [series(f"{name} by {curve.setting}", summaries[0])], reference)


def _series(name: str, points: Sequence[tuple[Summary, str]]) -> Series:
    """Returns the curve through a method's scores in a summary, for each point."""
    datasets = points[0][0].mean.columns
    means = np.column_stack([summary.mean.loc[method] for summary, method in points])
    deviations = np.column_stack([summary.deviation.loc[method] for summary, method in points])
    return Series(
        name, dict(zip(datasets, means, strict=True)), dict(zip(datasets, deviations, strict=True))
    )


def _pictures(scores: Scores, chart: Chart, stem: str, caption: str) -> list[Picture]:
    pages = list(chart.pages(scores.datasets))
    return [
        Picture(
            file_stem(stem, page=page),
            caption + part_note(page, len(pages)),
            partial(draw_curves, chart, datasets, groups),
        )
        for page, (datasets, groups) in enumerate(pages)
    ]
