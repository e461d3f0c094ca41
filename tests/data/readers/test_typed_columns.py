import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from mlgcn.data import frames, load_dataset, load_rows
from mlgcn.data.options import Options
from mlgcn.errors import InputError, Notice

Y = [[1, 0], [0, 1], [1, 1]]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_durations_are_seconds_in_any_unit(write, unit):
    x = pd.DataFrame({"wait": pd.to_timedelta([90, None, 5], "s").as_unit(unit), "v": [1.5, 2, 3]})
    expected = [[90, 1.5], [np.nan, 2], [5, 3]]
    rows, schema, *_ = frames.read_training_rows(x, Y, Options())
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_array_equal(frames.read_new_rows(x, schema)[0], expected)
    np.testing.assert_array_equal(load_rows(write(x.to_parquet(), "a.parquet"), schema).x, expected)


@pytest.mark.parametrize("index", [pd.Index([7, 3, 9]), pd.RangeIndex(4, 7)])
def test_parquet_keeps_pandas_index_and_categories(write, index):
    columns = {"zone": pd.Categorical([30, 10, 20]), "tags": ["a", "b", "a"]}
    frame = pd.DataFrame(columns, index.rename("ticket"))
    for source in (frame, write(frame.to_parquet(), "a.parquet")):
        data = load_dataset(source, tags="tags")
        assert data.feature_names == ["zone=10", "zone=20", "zone=30"]
        assert (data.ids, data.x.argmax(axis=1).tolist()) == (list(map(str, index)), [2, 0, 1])


@pytest.fixture
def soils():
    frame = pd.DataFrame({"f": [0.5, 1.5], "soils": [["clay", "sand"], ["sand"]], "t": ["a", "b"]})
    return load_dataset(frame, tags="t").schema


def test_new_lists_may_all_be_empty(write, soils):
    row = {"f": 0.25, "soils": []}
    for source in ([row], pd.DataFrame([row]), write(json.dumps(row), "new.jsonl")):
        assert load_rows(source, soils).x.tolist() == [[0.25, 0, 0]]


@pytest.mark.skipif(int(pa.__version__.split(".")[0]) < 18, reason="casts views from 18 on")
def test_lists_of_string_views(soils):
    lists = pd.array([["clay"]], pd.ArrowDtype(pa.list_(pa.string_view())))
    assert load_rows(pd.DataFrame({"f": [2], "soils": lists}), soils).x.tolist() == [[2, 1, 0]]


def test_a_key_that_every_line_lacks_is_blank(write, refusal, soils):
    with pytest.warns(Notice, match="no row has 'soils'"):
        assert load_rows(write('{"f": 2}', "new.jsonl"), soils).x.tolist() == [[2, 0, 0]]
    assert "lacks 2 columns" in refusal(write('{"g": 2}', "new.jsonl"), soils, load=load_rows)


def test_dictionaries_are_rows():
    rows = [{"title": "a", "body": "b", "days": 1.5}, {"title": "c", "body": "d", "days": 2}]
    _, schema, *_ = frames.read_training_rows(rows, Y[:2], Options(text="title,body"))
    assert schema.columns_beside_text == ("days",)
    assert frames.read_new_rows([{"body": "y", "title": "x"}], schema)[0].texts.tolist() == [
        ["x", "y"]
    ]
    with pytest.raises(InputError, match="'title', 'body'"):
        frames.read_new_rows([{"text": "x", "days": 1}], schema)
    with pytest.raises(InputError, match="fit again with --ignore='days'"):
        frames.read_new_rows(pd.DataFrame(rows).drop(columns="days"), schema)


@pytest.mark.parametrize("spell", [list, tuple, np.array, str])
def test_a_column_of_0_1_lists_is_a_matrix_of_labels(spell):
    column = pd.Series(list(map(spell, Y)))
    for y in (column, column.to_frame(), column.to_numpy()):
        assert frames.read_labels(y)[0].tolist() == Y
        assert frames.known_labels(y, ["ash", "elm"]).tolist() == Y


@pytest.mark.parametrize("depth", [51, 900, 100_000])
def test_deep_nesting_is_refused(write, refusal, depth):
    content = '{"x": 1, "t": "a"}\n{"x": 2, "m": ' + '{"a":' * depth + "1" + "}" * (depth + 1)
    assert "line 2 is nested over the limit of 50" in refusal(write(content, "a.jsonl"), tags="t")
