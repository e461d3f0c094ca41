import numpy as np
import pytest

from experiments.report.comparison_figure import draw_comparison
from experiments.report.figure_style import drawable, off_scale
from experiments.report.noise_figure import draw_noise
from experiments.report.rank_figure import draw_ranks
from experiments.report.scores import Scores
from experiments.report.significance import friedman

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
    assert drawable("sklearn.ensemble.RandomForestClassifier:max_features=0.5").splitlines() == [
        "sklearn.ensemble.",
        "RandomForestClassifier:",
        "max_features=0.5",
    ]
    assert drawable("synthetic:rows=30303:features=1024:labels=6", width=16).splitlines() == [
        "synthetic:",
        "rows=30303:",
        "features=1024:",
        "labels=6",
    ]
    assert drawable("é情") == "é[U+60C5]"


def test_comparison_puts_each_score_by_its_name_and_notes_the_straggler(make_run):
    scores = Scores(*make_run({("d", method): loss for method, loss in LOSSES.items()}))
    (axes,) = draw_comparison(scores, [scores.summary("hamming_loss", 0)], ["d"]).axes
    names = {label.get_position()[1]: label.get_text() for label in axes.get_yticklabels()}
    drawn = {names[y]: x for marker in "Do" for x, y in points(axes, marker)}
    assert drawn == {"gcn": 0.20, "br": 0.21, "cc": 0.22}
    assert axes.get_xlim()[1] < 0.3
    assert [note.get_text() for note in axes.texts] == ["0.600 →"]


def test_noise_rises_to_scale_across_a_strip(make_run):
    losses = {("d", method): loss for method, loss in LOSSES.items()}
    scores = Scores(*make_run(losses, noise_levels=(0.04, 0.0, 0.01)))
    (axes,) = draw_noise(scores, "hamming_loss", ["d"]).axes
    x, y = points(axes, "D").T
    np.testing.assert_allclose(y, [0.20, 0.21, 0.24])
    np.testing.assert_allclose((x - x[0]) / np.ptp(x), [0, 0.25, 1])


def test_bars_join_the_methods_within_the_critical_difference(make_run):
    # On six data sets the critical difference of four methods is 1.91: only neighbours are joined.
    scores = Scores(*make_run({(d, m): loss for d in "abcdef" for m, loss in LOSSES.items()}))
    (axes,) = draw_ranks(scores, friedman(scores.summary("one_error", 0).mean), "Title").axes
    bars = [sorted(line.get_xdata()) for line in axes.lines if line.get_marker() == "s"]
    assert sorted(bars) == [[1, 2], [2, 3], [3, 4]]
