import json

import numpy as np
import pytest

from mlgcn.data import Schema, load_dataset, load_rows
from mlgcn.errors import InputError, Notice

TRAINING = """key,size,colour,sex,wild,tags
a,1.5,red,M,yes,cat
b,2.5,green,F,no,dog
c,3.5,blue,F,no,dog
d,,red,M,no,cat
"""
SAVED = {
    "features": ["size", "colour", "sex", "wild"],
    "yes_no": ["wild"],
    "categories": {"colour": ["blue", "green", "red"], "sex": ["F", "M"]},
    "named": True,
    "id_column": "key",
    "label_columns": ["tags"],
    "decimal_mark": ".",
}
SCHEMA = Schema.from_json(SAVED)


def test_the_saved_form_of_a_schema_is_stable(write):
    schema = load_dataset(write(TRAINING), tags="tags").schema
    assert json.loads(json.dumps(schema.to_json())) == SAVED
    assert schema == SCHEMA


@pytest.mark.parametrize(
    "change",
    [
        {"features": []},
        {"features": [1]},
        {"yes_no": ["z"]},
        {"categories": {"sex": "FM"}},
        {"named": None},
    ],
)
def test_a_malformed_schema_is_refused(change):
    for saved in (SAVED | change, change, None):
        with pytest.raises(InputError, match="malformed"):
            Schema.from_json(saved)


def test_the_training_file_reads_the_same_and_without_notice(write, recwarn):
    data = load_dataset(write(TRAINING), tags="tags")
    recwarn.clear()
    np.testing.assert_array_equal(load_rows(write(TRAINING), SCHEMA).x, data.x)
    assert not [warning for warning in recwarn if warning.category is Notice]


def test_one_row_with_reversed_columns_and_no_labels(write):
    with pytest.warns(Notice, match="does not use: 'note'"):
        rows = load_rows(write("note;WILD;sex;colour;size;key\nhi;TRUE;m;Red;1,5;007"), SCHEMA)
    assert rows.x.tolist() == [[1.5, 0, 0, 1, 1, 1]]
    assert (rows.ids, rows.id_column, rows.row_numbers.tolist()) == (["007"], "key", [2])


def test_blanks_and_unseen_categories(write):
    with pytest.warns(Notice, match="'colour=pink', 'sex=X'"):
        rows = load_rows(write("size,colour,sex,wild\n,pink,X,\n"), SCHEMA)
    np.testing.assert_array_equal(rows.x, [[np.nan, 0, 0, 0, np.nan, np.nan]])
    assert rows.ids is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("size,sex,wild\n1,M,no\n", "lacks 1 column that the model needs: 'colour'"),
        ("size,colour,sex,wild\nbig,red,M,no\n", "row 2, column 'size': 'big'"),
        ("size,colour,sex,wild\nno,red,M,no\n", "row 2, column 'size': 'no'"),
        ("size,colour,sex,wild\n1,red,M,5\n", "row 2, column 'wild': '5' is not yes or no"),
    ],
)
def test_rows_that_do_not_fit_are_refused(write, refusal, text, cause):
    assert cause in refusal(write(text), SCHEMA, load=load_rows)


def test_one_column_does_not_serve_two_features(write, refusal):
    assert "'A'" in refusal(write("a,b\n1,2\n"), Schema.numeric(["a", "A"]), load=load_rows)


def test_names_from_python_may_be_numbers_and_cells_booleans(write):
    rows = load_rows(write("410,400\n1.5,True\n"), Schema.numeric(["400", "410"]))
    assert rows.x.tolist() == [[1, 1.5]]


@pytest.mark.parametrize("text", ["id,b,a\n9,1.5,2\n", "1.5,2\n"])
def test_without_names_columns_match_by_position(write, refusal, text):
    assert load_rows(write(text), Schema.numeric(2)).x.tolist() == [[1.5, 2]]
    assert "has 2 feature columns and the model needs 3" in refusal(
        write(text), Schema.numeric(3), load=load_rows
    )


@pytest.mark.parametrize("text", ["1,7.5,8.5\n", "7.5,8.5\n"])
def test_a_file_without_a_header_may_omit_its_labels(write, text):
    schema = load_dataset(write("1,0.5,2\n0,1.5,3\n"), labels=1).schema
    assert load_rows(write(text), schema).x.tolist() == [[7.5, 8.5]]


@pytest.mark.parametrize(("first", "expected"), [(0, [0, 5, 0, 0]), (1, [5, 0, 0])])
def test_sparse_text_keeps_the_training_files_indices(write, first, expected):
    schema = load_dataset(write(f"0 {first}:1\n1 3:1\n", "train.svm")).schema
    assert load_rows(write("1:5\n", "new.svm"), schema).x.tolist() == [expected]


def test_sparse_text_may_omit_trailing_features(write):
    assert load_rows(write("0 1:5\n", "new.svm"), Schema.numeric(3)).x.tolist() == [[5, 0, 0]]


@pytest.mark.parametrize("turn", [np.asarray, np.transpose])
def test_a_lone_matrix_lies_either_way(tmp_path, turn):
    x = np.arange(6).reshape(2, 3)
    np.savez(tmp_path / "new.npz", turn(x))
    np.testing.assert_array_equal(load_rows(tmp_path / "new.npz", Schema.numeric(3)).x, x)
