import numpy as np
import pytest

from mlgcn.data import load_dataset
from mlgcn.errors import Notice


@pytest.fixture
def column(write):
    """Returns a function that writes a file whose first column holds the cells."""

    def save(cells, name="v", other="1"):
        rows = "".join(f"{cell};{other};cat\n" for cell in cells)
        return write(f"{name};other;tags\n{rows}")

    return save


@pytest.mark.parametrize(
    ("cells", "other", "expected"),
    [
        (["1,5", "-2,25", "1,234", "1e-3"], "1", [1.5, -2.25, 1.234, 0.001]),
        (["1,234", "2,345"], "0,5", [1.234, 2.345]),
        (["1,234", "2"], "0.5", [1234, 2]),
        (["1.234", "2"], "1", [1.234, 2]),
        (["1.234,5", "2.000"], "1", [1234.5, 2000]),
        (["1.234", "2"], "1.000,5", [1234, 2]),
        (["1,234.5", "2,000"], "1", [1234.5, 2000]),
        (["1 234,5", "\N{MINUS SIGN}2", "+3"], "1", [1234.5, -2, 3]),
        (["1", "", "NA", "n/a", "?", "NaN"], "1", [1] + [np.nan] * 5),
        (["-", "1.5", "\N{EN DASH}", "-"], "1", [np.nan, 1.5, np.nan, np.nan]),
        (["YES", "no", "NA", "True"], "1", [1, 0, np.nan, 1]),
    ],
)
def test_spellings_of_values(column, cells, other, expected):
    data = load_dataset(column(cells, other=other), tags="tags")
    assert data.feature_names == ["v", "other"]
    np.testing.assert_array_equal(data.x[:, 0], expected)


@pytest.mark.parametrize(
    ("cells", "other", "cause"),
    [
        (["2", "1,234"], "1", "row 3, column 'v': '1,234' may have a decimal mark"),
        (["2", "1.234"], "0,5", "row 3, column 'v': '1.234' may have a decimal mark"),
        (["1", "2", "three"], "1", "row 4, column 'v': 'three' is not a plain number"),
        (["12%", "13%", "14%"], "1", "'12%' is not a plain number"),
        (["1 kg", "2 kg", "3 kg"], "1", "'1 kg' is not a plain number"),
        (["5kg", "6kg", "5kg"], "1", "'5kg' is not a plain number"),
        (["5.5bar", "6.5bar", "5.5bar"], "1", "'5.5bar' is not a plain number"),
        (["[0.1, 0.2]", "[-1e-3, 2.0]"], "1", "column 'v' holds lists of numbers"),
        (["[0.1 0.2]", "[ 1.  2.]"], "1", "column 'v' holds lists of numbers"),
        (["1", "-inf"], "1", "row 3, column 'v': '-inf' is not finite"),
        (["1", "1e999"], "1", "is not finite"),
    ],
)
def test_doubtful_numbers_are_refused(column, refusal, cells, other, cause):
    assert cause in refusal(column(cells, other=other), tags="tags")


def test_categories_are_one_hot_whatever_their_case(column):
    with pytest.warns(Notice, match="encoded the categories of 'v'"):
        data = load_dataset(column(["red", "NA", "Red.", "blue", ""]), tags="tags")
    assert data.feature_names == ["v=blue", "v=NA", "v=red", "other"]
    expected = [[0, 0, 1], [0, 1, 0], [0, 0, 1], [1, 0, 0], [np.nan] * 3]
    np.testing.assert_array_equal(data.x[:, :3], expected)


def test_two_categories_take_one_column(column):
    data = load_dataset(column(["M", "F", "M"]), tags="tags")
    assert data.feature_names == ["v=M", "other"]
    assert data.x[:, 0].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("ID", ["7", "7", "8"]),
        ("user_id", ["5", "9", "2"]),
        ("sku", ["007", "120", "3"]),
        ("key", ["12345678901234567891", "12345678901234567892"]),
        ("", ["0", "1", "2"]),
        ("Unnamed: 0", ["4", "1", "2"]),
        ("name", ["Ann", "Bob", "Zoë"]),
        ("item", [str(i) for i in range(1, 30)]),
    ],
)
def test_identifiers_are_kept_as_written_and_out_of_the_features(column, name, cells):
    with pytest.warns(Notice, match="out of the features"):
        data = load_dataset(column(cells, name), tags="tags")
    assert (data.ids, data.feature_names) == (cells, ["other"])


@pytest.mark.parametrize(
    ("name", "cells"), [("Id", ["0.5", "0.7"]), ("grid", ["1", "2"]), ("shop_id", ["1", "1", "2"])]
)
def test_features_that_resemble_identifiers_stay(column, name, cells):
    assert load_dataset(column(cells, name), tags="tags").feature_names == [name, "other"]


@pytest.mark.parametrize("cell", ["2024-01-15", "15.01.2024", "1/15/24", "15 Jan 2024", ""])
def test_dates_and_empty_columns_are_left_out(column, cell):
    with pytest.warns(Notice, match="kept 'v' out"):
        assert load_dataset(column([cell] * 3), tags="tags").feature_names == ["other"]


@pytest.mark.parametrize("pair", ["1st 2nd", "2B 3B", "4K 8K", "1980s 1990s", "+ -"])
def test_categories_that_resemble_numbers_stay(column, pair):
    data = load_dataset(column(pair.split() * 2), tags="tags")
    assert data.x[:, 0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ([""] * 3, "empty"),
        ([""] * 25 + ["2024-01-15"] * 3, "dates"),
        ([""] * 30 + [f"call back {letter}" for letter in "abcdefghij"], "free text"),
        (["007", "008"], "identifiers"),
    ],
)
def test_the_notice_says_why_a_column_is_left_out(column, cells, reason):
    with pytest.warns(Notice, match=f"kept 'v' out of the features, as {reason}"):
        assert load_dataset(column(cells), tags="tags").feature_names == ["other"]
