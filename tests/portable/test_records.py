"""An exported tagger reads a dictionary as the library does, or refuses it in one line."""

import numpy as np
import pandas as pd
import pytest

from mlgcn import InputError
from mlgcn.data import Schema, load_rows
from mlgcn.portable.columns import Feature
from mlgcn.portable.records import RecordReader

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")

FEATURES = (
    Feature("age"),
    Feature("mass", unit="kg"),
    Feature("member", "yes_no"),
    Feature("sex", "category", ("f", "m")),
    Feature("plan", "category", ("1", "NA", "pro")),
    Feature("soils", "list", ("clay", "sand")),
    Feature("note", "text"),
)
USUAL = {"age": 3, "mass": "2 kg", "member": "no", "sex": "m", "plan": "pro", "soils": "clay"}
USUAL["note"] = "hello"


def read(*rows, features=FEATURES, named=True, mark=None):
    return RecordReader(features, named, ["id", "tags"], mark).read(rows, 0)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        (
            "age",
            [
                2.5,
                "1e3",
                " -4 ",
                "2,500.00",
                None,
                float("nan"),
                "n/a",
                "",
                "-",
                True,
                np.float32(2),
            ],
        ),
        ("mass", ["2.5kg", "3 kg", "-1,200.5 kg", None]),
        ("member", [True, False, 1, 0.0, "YES", "n", None, "?"]),
        ("sex", ["F", " m ", "other", None, ""]),
        ("plan", [1, 1.0, "1.0", "NA", "Pro.", "unseen", None, "?"]),
        (
            "soils",
            [
                ["Sand", "clay"],
                [],
                "clay;sand",
                "['sand']",
                r"[{'name': 'c\d'}]",
                ["loam"],
                None,
                "?",
            ],
        ),
        ("note", ["  two  words ", "?", "#N/A", None, 42, ["a", "b"], "", pd.NA]),
    ],
)
def test_each_spelling_is_read_as_the_library_reads_it(name, cells):
    for row in (USUAL | {name: cell} for cell in cells):
        expected, found = load_rows([row], Schema(FEATURES)).x, read(row)
        np.testing.assert_array_equal(found["numbers"], expected.numbers, str(row))
        assert found["texts"].tolist() == expected.texts.tolist()


def test_keys_match_in_any_case_and_an_absent_one_is_missing():
    found = read({"AGE": 7, " Note": "hi", "id": 3})
    np.testing.assert_array_equal(found["numbers"], [[7, *[np.nan] * 6, 0, 0]])
    assert found["texts"].tolist() == [["hi"]]


def test_vectors_nested_fields_lone_texts_and_unnamed_columns():
    features = Feature("x_0"), Feature("x_1"), Feature("data.text", "text")
    found = read({"x": [1, 2], "data": {"text": "hi"}}, features=features)
    assert (found["numbers"].tolist(), found["texts"].tolist()) == ([[1, 2]], [["hi"]])
    assert read("hi", features=features[2:])["texts"].tolist() == [["hi"]]
    assert read([3, 4], features=features[:2], named=False)["numbers"].tolist() == [[3, 4]]


def test_a_decimal_comma_is_read_if_the_training_file_had_them():
    assert read(USUAL | {"age": "1,5"}, mark=",")["numbers"][0, 0] == 1.5
    with pytest.raises(InputError, match="thousands separator"):
        read(USUAL | {"age": "1.250"}, mark=",")


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (USUAL | {"age": "old"}, "has 'old' for 'age', which is not a plain number"),
        (USUAL | {"age": "1,250"}, "has '1,250' for 'age', which is not a plain number"),
        (USUAL | {"age": float("inf")}, "has 'inf' for 'age', which is not finite"),
        (USUAL | {"age": 10**400}, "has 'inf' for 'age', which is not finite"),
        (USUAL | {"age": [1]}, "has a value of type list for 'age'"),
        (USUAL | {"mass": 2}, "has '2' for 'mass', which is not a number in the unit 'kg'"),
        (USUAL | {"mass": "1kg80"}, "has '1kg80' for 'mass', which is not a number in the unit"),
        (USUAL | {"mass": "1 KG"}, "has '1 KG' for 'mass', which is not a number in the unit"),
        (USUAL | {"member": 2}, "has '2' for 'member', which is not yes or no"),
        (USUAL | {"note": b"hi"}, "has a value of type bytes for 'note'"),
        ({"note": "hi", "agee": 3}, "lacks 'age', .* and has 'agee'"),
        ({"age": 3}, "lacks .*'note'"),
        ({}, "lacks 'age'"),
        ("hi", "is of type str; give a dictionary"),
        (None, "is of type NoneType; give a dictionary"),
    ],
)
def test_a_bad_row_is_named_in_one_line(row, problem):
    with pytest.raises(InputError, match=rf"^row 1 \(counting from 0\) {problem}[^\n]*$"):
        read(USUAL, row)
