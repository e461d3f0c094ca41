import numpy as np
import pytest

from mlgcn.data import load_dataset, load_rows
from mlgcn.errors import Notice

FEATURES = "key,size\n007,1.5\n7,2.5\nb,3.5\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("key,cat,dog\nb,1,1\n007,1,0\n7,0,1\n", {}),
        ("cat,dog,KEY\n1,1,b\n1,0,007\n0,1,7\n1,1,b\n", {"labels": 2, "id": "key"}),
        (",key,cat,dog,by\n0,b,1,1,Al\n1,007,1,0,Al\n2,7,0,1,Bo\n", {"ignore": "by"}),
        ("key,tags\nb,cat;dog\n007,cat\n7,dog\n", {"tags": "tags"}),
        ("key,tag\nb,cat\n007,cat\n7,dog\nb,dog\n", {"tags": "tag"}),
    ],
)
def test_labels_are_joined_on_the_id_and_not_by_position(write, text, options):
    data = load_dataset(write(FEATURES), labels_file=write(text, "labels.csv"), **options)
    assert (data.ids, data.label_names) == (["007", "7", "b"], ["cat", "dog"])
    assert (data.x.tolist(), data.y.tolist()) == ([[1.5], [2.5], [3.5]], [[1, 0], [0, 1], [1, 1]])
    np.testing.assert_array_equal(load_rows(write(FEATURES), data.schema).x, data.x)


def test_ids_that_only_one_file_has_are_named(write):
    labels = write("key,cat\n7,1\nb,0\nc,1\n", "labels.csv")
    with pytest.warns(Notice) as notices:
        data = load_dataset(write(FEATURES), labels_file=labels)
    np.testing.assert_array_equal(data.y[:, 0], [np.nan, 1, 0])
    assert [str(n.message).rpartition(" ")[2] for n in notices] == ["'007'", "'c'"]


def test_a_copy_of_a_label_is_no_feature(write):
    labels = write("id,cat\na,1\nb,0\n", "labels.csv")
    data = load_dataset(write("id,size,Cat\na,1.5,1\nb,2.5,0\n"), labels_file=labels)
    assert data.feature_names == ["size"]


def test_a_copy_of_a_label_that_is_not_chosen_is_no_feature(write):
    path = write("id,size,Pine\na,1.5,1\nb,2.5,0\n")
    options = {"labels_file": write("id,oak,pine\na,1,1\nb,0,0\n", "labels.csv"), "labels": "oak"}
    with pytest.warns(Notice, match="kept 'Pine' out of the features, as a copy of the labels"):
        data = load_dataset(path, **options)
    assert data.feature_names == ["size"]
    assert ("Pine", "left out", "a copy of the labels") in data.columns
    assert load_dataset(path, **options, kinds="pine:number").feature_names == ["size", "Pine"]


def test_the_other_columns_of_a_labels_file_are_named(write):
    labels = write("key,tag,Confidence,by\nb,cat,1,Al\n007,cat,0,Al\n7,dog,1,Bo\n", "labels.csv")
    with pytest.warns(Notice, match="labels.csv: .* and not 'Confidence'$"):
        data = load_dataset(write(FEATURES), labels_file=labels, tags="tag", ignore="by")
    assert ("Confidence", "left out", "in the labels file, but no label") in data.columns
    assert ("by", "left out", "ignored") in data.columns


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("name,cat\nb,1\n", {}, "name the column that joins it"),
        ("name,cat\nb,1\n", {"id": "key"}, "no column 'key'"),
        ("key,cat\nx,1\ny,0\n", {}, "none of its ids"),
        ("key,cat\nb,1\nb,0\n", {}, "row 3, column 'key': 'b' has other labels"),
        ("key,cat\nb,1\n", {"labels": "key"}, "both the id and a label"),
    ],
)
def test_files_that_cannot_be_joined(write, refusal, text, options, cause):
    labels = write(text, "data_labels.csv")
    assert cause in refusal(write(FEATURES), labels_file=labels, **options)
