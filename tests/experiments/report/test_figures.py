import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from experiments.config import Curve
from experiments.noise import NOISE_KINDS
from experiments.report.comparison_figure import draw_comparison
from experiments.report.curves import noise_pictures, sensitivity
from experiments.report.elements import Picture
from experiments.report.figure_style import FONT_SIZE, drawable, off_scale
from experiments.report.rank_figure import draw_ranks
from experiments.report.scores import Scores
from experiments.report.significance import friedman
from experiments.report.value_axis import ValueAxis

LOSSES = {"gcn": 0.20, "br": 0.21, "cc": 0.22, "prior": 0.60}


def points(axes, marker):
    lines = (line.get_xydata() for line in axes.lines if line.get_marker() == marker)
    drawn = np.concatenate(list(lines))
    return drawn[~np.isnan(drawn).any(axis=1)]


@pytest.mark.parametrize(
    ("losses", "deviation", "expected"),
    [
        ([0.20, 0.60, 0.21, np.nan, 0.22], 0.01, [1]),
        ([0.20, 0.21, 0.22, 0.24], 0.01, []),
        ([0.20, 0.60], 0.01, []),
        ([0.20, 0.20, 0.21], np.nan, []),
    ],
)
def test_only_methods_far_behind_the_pack_are_off_the_scale(losses, deviation, expected):
    column = np.array(losses)[:, None]
    assert list(np.flatnonzero(off_scale(column, np.full_like(column, deviation)))) == expected


def test_names_break_at_their_joints_and_show_what_the_font_lacks():
    assert drawable("sklearn.ensemble.RandomForestClassifier:max_features=0.5", 1.3).split() == [
        "sklearn.ensemble.",
        "RandomForestClassifier:",
        "max_features=0.5",
    ]
    assert drawable("RandomForestClassifier", 0.8).split() == ["RandomForest", "Classifier"]
    assert drawable("é情", 1) == "é[U+60C5]"


def test_comparison_puts_each_score_by_its_name_and_notes_the_straggler(make_run):
    scores = Scores(*make_run({("d", method): loss for method, loss in LOSSES.items()}))
    (axes,) = draw_comparison(scores, [scores.summary("hamming_loss", 0)], ["d"]).axes
    note, *labels = axes.texts
    names = {label.get_position()[1]: label.get_text() for label in labels}
    drawn = {names[y]: x for marker in "Do" for x, y in points(axes, marker)}
    assert drawn == {"gcn": 0.20, "br": 0.21, "cc": 0.22}
    assert axes.get_xlim()[1] < 0.3
    assert note.get_text() == "0.600 →"


def test_uneven_noise_levels_lie_on_a_numeric_axis_named_after_their_kind(make_run):
    losses = {("d", method): loss for method, loss in LOSSES.items()}
    scores = Scores(*make_run(losses, (0.04, 0.0, 0.01), noise=NOISE_KINDS["unlabelled"]))
    figure = noise_pictures(scores, "hamming_loss")[0].draw()
    (axes,) = figure.axes
    np.testing.assert_allclose(points(axes, "D"), [(0, 0.20), (0.01, 0.21), (0.04, 0.24)])
    assert axes.get_xscale() == "linear"
    assert {"Share of training rows unlabelled", "▲ mean 0.617 ↑"} <= {
        t.get_text() for t in figure.texts
    }


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([5, 10, 20], "linear"),
        ([1, 10, 20, 30], "linear"),
        ([-1, 1, 10, 100], "linear"),
        ([16, 2, 64, 4], "log"),
        ([0, 1e-4, 1e-3, 1e-2], "symlog"),
        ([1, 10, None], "names"),
        ([True, False], "names"),
        ([1, 10, np.inf], "names"),
    ],
)
def test_the_scale_follows_the_values(values, scale):
    assert ValueAxis("x", values).scale == scale


@pytest.mark.parametrize(
    ("values", "expected", "ticks"),
    [
        ([100, 1, 10], [(1, 0.2), (10, 0.3), (100, 0.1)], {"1", "10", "100"}),
        (["relu", None], [(0, 0.1), (1, 0.2)], {"relu", "none"}),
    ],
)
def test_a_sensitivity_curve_puts_each_score_at_its_value(make_run, values, expected, ticks):
    curve = Curve("gcn", "s", {f"gcn:s={value}": value for value in values})
    losses = {("d", method): (1 + i) / 10 for i, method in enumerate(curve.values)}
    blocks = sensitivity(Scores(*make_run(losses, curves=[curve], metrics=["one_error"])))
    (axes,) = next(block for block in blocks if isinstance(block, Picture)).draw().axes
    np.testing.assert_allclose(points(axes, "o"), expected)
    assert {label.get_text() for label in axes.get_xticklabels()} == ticks


def test_twenty_long_names_neither_overlap_nor_leave_the_figure_nor_share_a_pen(make_run):
    losses = {("W" * 40, f"{'Wide_name:' * (m % 5)}{m}"): m / 100 for m in range(20)}
    with matplotlib.rc_context({"font.size": FONT_SIZE}):
        figure = noise_pictures(Scores(*make_run(losses, (0, 0.1))), "one_error")[0].draw()
    for axes in figure.axes:
        pens = [line.get_color() for line in axes.lines if line.get_marker() != "None"]
        assert len(set(pens)) == len(pens)
    assert sum(len(points(axes, "o")) > 0 for axes in figure.axes) == 4
    texts = [text for text in figure.texts if text.get_text()]
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [part.get_window_extent(renderer).padded(-1) for part in (*texts, *figure.axes)]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_metric_without_any_score_is_drawn_as_such(make_run):
    scores = Scores(*make_run({("d", "a"): 0.1}, (0, 0.1), metrics=["brier"]))
    (axes,) = draw_comparison(scores, [scores.summary("brier", 0)], ["d"]).axes
    assert axes.texts[0].get_text() == "no score"
    figure = noise_pictures(scores, "brier")[0].draw()
    assert "◆ no score" in {text.get_text() for text in figure.texts}


def test_bars_join_the_methods_within_the_critical_difference(make_run):
    # On six data sets the critical difference of four methods is 1.91: only neighbours are joined.
    scores = Scores(*make_run({(d, m): loss for d in "abcdef" for m, loss in LOSSES.items()}))
    (axes,) = draw_ranks(scores, friedman(scores.summary("one_error", 0).mean), "Title").axes
    bars = [sorted(line.get_xdata()) for line in axes.lines if line.get_marker() == "s"]
    assert sorted(bars) == [[1, 2], [2, 3], [3, 4]]
