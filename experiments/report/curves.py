"""Which curves the report draws: scores against noise, and against one setting of a method."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from ..config import Curve
from . import tables
from .curve_figure import Chart, Line, draw_curves
from .elements import Block, Heading, Paragraph, Picture
from .names import file_stem, metric_title
from .pages import part_note
from .scores import Scores, Summary
from .value_axis import ValueAxis

# More variants of one method would crowd the comparison, skew the ranks and weaken Holm's tests.
_MAX_COMPARED_VARIANTS = 3


def compared_methods(scores: Scores) -> list[str]:
    """Returns the methods of the main comparison, in which a long curve has one representative.

    That is the first available of: the reference, the method without the setting, the default
    value, and the first value. Taking the best value would be selecting on the test rows.
    """
    left_out: set[str] = set()
    for curve in scored_curves(scores):
        if len(curve.values) > _MAX_COMPARED_VARIANTS:
            kept = next(
                m for m in (curve.name, curve.default, *curve.values) if m in scores.methods
            )
            if scores.reference in curve.values:
                kept = scores.reference
            left_out |= curve.values.keys() - {kept}
    return [method for method in scores.methods if method not in left_out]


def scored_curves(scores: Scores) -> list[Curve]:
    """Returns the curves without their failed variants, if at least two variants remain."""
    curves = (
        curve._replace(values={m: v for m, v in curve.values.items() if m in scores.methods})
        for curve in scores.study.presentation.curves
    )
    return [curve for curve in curves if len(curve.values) > 1]


def noise_pictures(scores: Scores, metric: str) -> list[Picture]:
    """Returns each method's curve against the noise level."""
    levels = sorted(scores.noise_levels)
    summaries = [scores.summary(metric, noise) for noise in levels]
    quantity = scores.study.noise.quantity

    def line(method: str) -> Line:
        return _line(scores.marked_name(method), [(summary, method) for summary in summaries])

    axis = ValueAxis(quantity.capitalize(), levels, min_log_ratio=50)
    rivals = [line(method) for method in scores.rivals]
    chart = Chart(metric, axis, rivals, line(scores.reference), summaries[0].sign)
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
        name = scores.name(curve.name)
        family = scores.of(curve.values)
        subject = f"{name} against {curve.setting}"
        yield Heading(3, subject)
        for metric in scores.headline:
            stem = file_stem("curve", str(number), metric)
            caption = f"{metric_title(metric)} of {subject}"
            if len(family.noise_levels) == 1:
                caption += f" {scores.study.noise.at(family.noise_levels[0])}"
            chart = _sensitivity_chart(family, curve, name, metric)
            yield from _pictures(family, chart, stem, f"{caption}{error_bars(scores)}.")
            for noise in family.noise_levels:
                table = tables.score_table(family, metric, noise)
                yield replace(
                    table,
                    stem=file_stem(stem, noise=noise),
                    caption=f"Sensitivity of {name} to {curve.setting}. {table.caption}",
                )


def error_bars(scores: Scores) -> str:
    """Returns the part of a caption that explains the error bars, if there are any."""
    return ", with one standard deviation either side" if scores.is_repeated else ""


def _sensitivity_chart(scores: Scores, curve: Curve, name: str, metric: str) -> Chart:
    """Returns a line for each noise level. With one level, the reference is a horizontal line."""
    axis = ValueAxis(curve.setting, list(curve.values.values()))
    summaries = [scores.summary(metric, noise) for noise in sorted(scores.noise_levels)]
    name += scores.marks(next(iter(curve.values)))

    def line(title: str, summary: Summary) -> Line:
        return _line(title, [(summary, method) for method in curve.values])

    if len(summaries) > 1:
        lines = [line(f"{name} {scores.study.noise.at(each.noise)}", each) for each in summaries]
        return Chart(metric, axis, lines)
    points = [(summaries[0], scores.reference)] * len(curve.values)
    horizontal = _line(scores.marked_name(scores.reference), points)
    reference = None if scores.reference in curve.values else horizontal
    return Chart(metric, axis, [line(f"{name} by {curve.setting}", summaries[0])], reference)


def _line(name: str, points: Sequence[tuple[Summary, str]]) -> Line:
    """Returns a line through these points, each of which is a method's score in a summary."""
    means = pd.DataFrame([summary.mean.loc[method] for summary, method in points])
    deviations = pd.DataFrame([summary.deviation.loc[method] for summary, method in points])
    return Line(name, means, deviations)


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
