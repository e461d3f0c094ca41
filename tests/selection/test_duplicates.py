import numpy as np
import pytest

import mlgcn
from mlgcn.selection.duplicates import find_groups, group_numbers

RNG = np.random.RandomState(0)


@pytest.mark.parametrize("d", [3, 6, 200])
@pytest.mark.parametrize("times", [2, 5, 20])
@pytest.mark.parametrize("jitter", [0, 1e-4])
def test_copies_and_near_copies_are_joined(d, times, jitter):
    x = np.tile(RNG.uniform(size=(300, d)), (times, 1))
    x += jitter * RNG.standard_normal(x.shape)
    np.testing.assert_array_equal(find_groups(x.astype(np.float32)), np.arange(len(x)) % 300)


def test_a_few_rounded_copies_are_found_among_many_rows():
    x = RNG.uniform(size=(5000, 30))
    x[-20:] = x[:20].round(2)
    np.testing.assert_array_equal(find_groups(x), np.arange(5000) % 4980)


@pytest.mark.parametrize(
    "x",
    [
        RNG.uniform(size=(2000, 1)),
        RNG.uniform(size=(2000, 2)),
        RNG.standard_normal((2000, 20)),
        np.column_stack([RNG.uniform(size=2000), RNG.randint(2, size=(2000, 3))]),
        RNG.randint(2, size=(2000, 6)),
        np.eye(5)[RNG.randint(5, size=(2000, 3))].reshape(2000, 15),
        np.ones((2000, 4)),
    ],
)
def test_rows_that_are_close_or_equal_by_chance_stay_apart(x):
    np.testing.assert_array_equal(find_groups(x.astype(np.float32)), np.arange(2000))


def test_a_table_of_few_values_that_was_given_twice_is_copies():
    x = np.tile(RNG.randint(2, size=(300, 12)), (2, 1)).astype(np.float32)
    groups = find_groups(x)
    np.testing.assert_array_equal(groups[:300], groups[300:])


def test_a_copy_joins_two_named_groups():
    x = RNG.uniform(size=(6, 8))
    x[3] = x[1]
    named = group_numbers(["a", "a", "b", "b", None, np.nan], 6)
    assert find_groups(x, named).tolist() == [0, 0, 0, 0, 4, 5]


@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
def test_tuning_never_scores_a_row_by_its_twin(monkeypatch):
    def keep(y, scores):
        matches.append(np.mean((scores > 0.5) == y))
        return 0.5

    monkeypatch.setattr("mlgcn.model.decisions.best_f1_threshold", keep)
    copies, y = (
        RNG.uniform(size=(50, 5)).repeat(3, axis=0),
        RNG.randint(2, size=(50, 5)).repeat(3, axis=0),
    )
    visits, found = copies + 0.05 * RNG.standard_normal(copies.shape), []
    for x, groups in [(copies, None), (visits, np.arange(150) // 3), (visits, None)]:
        matches = []
        mlgcn.make_classifier("mlknn", k=1, threshold="tuned").fit(x, y, groups=groups)
        found.append(np.mean(matches))
    assert max(found[:2]) < 0.6 < 0.85 < found[2]


@pytest.mark.parametrize(
    ("groups", "message"), [([1] * 5, "all one group"), ([1], "each of the 5")]
)
def test_groups_that_cannot_be_split_are_refused(groups, message):
    with pytest.raises(mlgcn.InputError, match=message):
        mlgcn.make_classifier("br", threshold="tuned").fit(np.eye(5), np.eye(5), groups=groups)
