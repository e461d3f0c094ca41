import numpy as np
import pytest

from mlgcn.data import load_dataset
from mlgcn.errors import Notice

TEXT = "id,is_cat,is_dog,size,wild\n1,1,0,2.5,0\n2,0,1,3.5,1\n"


@pytest.mark.parametrize(
    "labels", [["is_cat", "is_dog"], "is_cat, is_dog", "IS_CAT,Is_Dog", "is_*", 2, "2", np.int64(2)]
)
def test_ways_to_choose_labels(write, labels):
    data = load_dataset(write(TEXT), labels=labels)
    assert (data.label_names, data.feature_names) == (["is_cat", "is_dog"], ["size", "wild"])
    assert data.y.tolist() == [[1, 0], [0, 1]]


def test_a_negative_count_takes_the_last_columns(write):
    assert load_dataset(write(TEXT), labels="-1").label_names == ["wild"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "perhaps labels=2 or labels=-1"),
        ({"labels": "is_bird"}, "no column 'is_bird'"),
        ({"labels": 0}, "at least one label"),
        ({"labels": 4}, "one feature"),
        ({"labels": "*"}, "'2.5' is not a label"),
        ({"labels": 2, "tags": "wild"}, "not both"),
        ({"labels": "wild", "id": "wild"}, "both the id and a label"),
    ],
)
def test_unclear_choices_are_refused(write, refusal, options, cause):
    assert cause in refusal(write(TEXT), **options)


@pytest.mark.parametrize(
    ("no", "yes"), [("0", "1"), ("-1", "+1"), ("FALSE", "True"), ("no", " Yes"), ("0,0", "1,0")]
)
def test_spellings_of_labels(write, no, yes):
    data = load_dataset(write(f"x;a\n1;{no}\n2;{yes}\n3;\n4;?\n"), labels="a")
    np.testing.assert_array_equal(data.y[:, 0], [0, 1, np.nan, np.nan])


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("0,1 1,2", "row 3, column 'b': '2' is not a label"),
        ("0,1 -1,1", "row 3, column 'a': '-1' may mean no or unknown"),
        ("1, ,1", "no label is ever 0"),
    ],
)
def test_doubtful_label_values_are_refused(write, refusal, cells, cause):
    text = "x,a,b\n" + "".join(f"5,{row}\n" for row in cells.split())
    assert cause in refusal(write(text), labels=-2)


def test_tags_blanks_and_unlabelled_rows(write):
    with pytest.warns(Notice, match="1 row with a blank 'tags' as having no tags"):
        data = load_dataset(write("x,tags\n1,cat; dog\n2,dog\n3,\n4,NA\n5,?\n"), tags="tags")
    assert data.label_names == ["cat", "dog", "NA"]
    np.testing.assert_array_equal(
        data.y, [[1, 1, 0], [0, 1, 0], [0, 0, 0], [0, 0, 1], [np.nan] * 3]
    )


@pytest.mark.parametrize(
    ("cell", "delimiter"),
    [("a b|c", None), ('"a  b, c,"', None), ("\"['a b', 'c']\"", None), ("a b/c", "/")],
)
def test_tag_delimiters(write, cell, delimiter):
    data = load_dataset(write(f"x,tags\n1,{cell}\n2,c\n"), tags="tags", tag_delimiter=delimiter)
    assert data.label_names == ["a b", "c"]
    assert data.y.tolist() == [[1, 1], [0, 1]]


def test_numeric_tags_are_names(write):
    data = load_dataset(write('x,tags\n1.234,"1,20"\n2.345,007\n'), tags="tags")
    assert data.label_names == ["007", "1", "20"]
    assert data.x.tolist() == [[1.234], [2.345]]


def test_tags_that_differ_in_case_take_the_commonest_spelling(write):
    with pytest.warns(Notice, match="differ only in case"):
        data = load_dataset(write("x,tags\n1,cat\n2,Cat\n3,Cat\n"), tags="tags")
    assert data.label_names == ["Cat"]
    assert data.y.all()


def test_a_column_without_tags_is_refused(write, refusal):
    assert "holds 0 different tags" in refusal(write("x,tags\n1,\n2,?\n"), tags="tags")


@pytest.mark.parametrize("unknown", ["-1", -1, [-1.0], "9, -1"])
def test_values_that_mean_unknown(write, refusal, unknown):
    path = write("x,a,b\n-1,1,-1\n2,0,\n3,-1.0,1\n")
    assert "unknown= (--unknown)" in refusal(path, labels=-2)
    data = load_dataset(path, labels=-2, unknown=unknown)
    np.testing.assert_array_equal(data.y, [[1, np.nan], [0, np.nan], [np.nan, 1]])
    assert data.x[0, 0] == -1


def test_zero_may_be_the_value_that_means_unknown(write):
    data = load_dataset(write("x,a\n5,1\n6,0\n7,-1\n"), labels="a", unknown="0")
    np.testing.assert_array_equal(data.y[:, 0], [1, np.nan, 0])


def test_an_unknown_value_that_no_label_has_gets_a_notice(write, recwarn):
    load_dataset(write("v,oak\n-9999,1\n2.5,0\n3.5,9.0\n"), labels="oak", unknown=[9, -9999])
    (notice,) = [str(n.message) for n in recwarn if "unknown=" in str(n.message)]
    assert "no label is '-9999'" in notice
