import numpy as np
import pytest

from mlgcn.data import load_dataset, load_rows
from mlgcn.errors import Notice

VISITS = "patient,size,tags\nzed,1.5,a\n,2.5,b\nann,3.5,a\nzed,4.5,b\n,5.5,a\n"


def test_a_named_group_is_no_feature_and_blanks_stand_alone(write):
    data = load_dataset(write(VISITS), tags="tags", group="Patient")
    assert (data.groups.tolist(), data.named_group) == ([0, 1, 2, 0, 3], True)
    assert data.feature_names == ["size"]
    assert load_rows(write("size\n9.5\n"), data.schema).x.tolist() == [[9.5]]


def test_ids_that_repeat_imply_groups(write):
    with pytest.warns(Notice, match="'patient' repeats, so its 5 rows are taken as 4 groups"):
        data = load_dataset(write(VISITS), tags="tags", id="patient")
    assert (data.groups.tolist(), data.named_group) == ([0, 1, 2, 0, 3], False)


@pytest.mark.parametrize("text", ["id,v,t\na,1,x\nb,2,y\nc,3,y\n", ",v,t\n0,1,x\n1,2,y\n0,3,y\n"])
def test_unique_ids_and_a_pandas_index_imply_none(write, text):
    data = load_dataset(write(text), tags="t")
    assert (data.groups, data.named_group) == (None, False)


def test_a_label_cannot_be_the_group(write, refusal):
    assert "both the group and a label" in refusal(write(VISITS), tags="tags", group="tags")


@pytest.mark.parametrize(("name", "form"), [("Plot ID", "{:08}"), ("plotId", "{}")])
def test_an_id_that_repeats_is_no_feature(write_columns, plots, name, form):
    ids = [form.format(7000 + 13 * (row // 2)) for row in range(40)]
    path = write_columns(v=plots.x[:, 0], **{name: ids}, tags=map(";".join, plots.tags))
    with pytest.warns(Notice, match=f"kept '{name}' out of the features, as identifiers"):
        data = load_dataset(path, tags="tags")
    assert (data.feature_names, data.ids) == (["v"], ids)
    np.testing.assert_array_equal(data.groups, np.arange(40) // 2)
    steered = load_dataset(path, tags="tags", kinds={name: "number"})
    assert (steered.feature_names, steered.groups) == (["v", name], None)


@pytest.fixture
def long_format(plots):
    rows = [(row, tag) for row, tags in enumerate(plots.tags) for tag in tags]
    rows.sort(key=lambda pair: pair[1])
    return {
        "plot_id": [f"p{row}" for row, _ in rows],
        "title": [f"The plot {row} story" for row, _ in rows],
        "v": [plots.x[row, 0] for row, _ in rows],
        "tag": [tag for _, tag in rows],
    }


@pytest.mark.parametrize("id", ["plot_id", None])
def test_a_row_for_each_id_and_tag_is_merged(write_columns, plots, long_format, id):
    with pytest.warns(Notice, match=f"{plots.y.sum()} rows were merged into 40"):
        data = load_dataset(write_columns(**long_format), tags="tag", id=id)
    rows = [int(name[1:]) for name in data.ids]
    assert sorted(rows) == list(range(40))
    np.testing.assert_array_equal(data.x, plots.x[rows, :1])
    np.testing.assert_array_equal(data.y, plots.y[rows])
    assert data.groups is None
    assert [long_format["plot_id"][number - 2] for number in data.row_numbers] == data.ids


def test_naming_the_id_as_the_group_keeps_its_rows_apart(write_columns, plots, long_format):
    data = load_dataset(write_columns(**long_format), tags="tag", id="plot_id", group="plot_id")
    assert (len(data.x), data.groups.max()) == (plots.y.sum(), 39)


def test_a_column_that_varies_with_the_tag_is_named(write_columns, plots, long_format):
    path = write_columns(**long_format, votes=np.arange(plots.y.sum()) % 7)
    with pytest.warns(Notice, match="differ in 'votes'"):
        assert len(load_dataset(path, tags="tag").x) == plots.y.sum()
    assert len(load_dataset(path, tags="tag", ignore="votes").x) == 40
