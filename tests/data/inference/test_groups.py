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
    ids = [form.format(7000 + 13 * (row % 21)) for row in range(40)]
    path = write_columns(v=plots.x[:, 0], **{name: ids}, tags=map(";".join, plots.tags))
    with pytest.warns(Notice, match=f"kept '{name}' out of the features, as identifiers"):
        data = load_dataset(path, tags="tags")
    assert (data.feature_names, data.ids) == (["v"], ids)
    np.testing.assert_array_equal(data.groups, np.arange(40) % 21)
    steered = load_dataset(path, tags="tags", kinds={name: "number"})
    assert (steered.feature_names, steered.groups) == (["v", name], None)


@pytest.fixture
def visits(write_columns):
    """Returns a function that writes 120 rows, given how many values each further column has."""

    def save(form="{}", **counts):
        columns = {name: [form.format(r % n) for r in range(120)] for name, n in counts.items()}
        return write_columns(v=np.arange(120) / 7, **columns, oak=np.arange(120) % 7 % 2)

    return save


@pytest.mark.parametrize("nurses", [15, 25])
def test_the_id_with_the_most_values_is_the_group(visits, nurses):
    path = visits(nurse_id=nurses, patient_id=60)
    with pytest.warns(Notice, match="'patient_id' repeats.*group=.*'nurse_id'.*kinds="):
        assert load_dataset(path, labels="oak").groups.max() == 59
    assert load_dataset(path, labels="oak", id="nurse_id").groups.max() == nurses - 1


@pytest.mark.parametrize("form", ["{}", "P{}"])
def test_numbers_and_words_share_one_threshold(visits, form):
    with pytest.warns(Notice, match="'shop_id'.*group="):
        few = load_dataset(visits(form, shop_id=20), labels="oak")
    assert (few.groups, few.columns[1].role) == (None, "feature")
    many = load_dataset(visits(form, shop_id=21), labels="oak")
    assert (many.groups.max(), many.feature_names) == (20, ["v"])


def test_few_ids_with_leading_zeros_are_groups(visits):
    assert load_dataset(visits("{:05}", plot_id=5), labels="oak").groups.max() == 4


@pytest.mark.parametrize("name", ["Subject", "PATIENT_NBR", "id_visit", "end user"])
def test_a_column_named_for_a_person_gets_a_word_of_groups(visits, name):
    with pytest.warns(Notice, match=f"values repeat in '{name}'.*group="):
        data = load_dataset(visits(**{name: 30}), labels="oak")
    assert (data.groups, data.feature_names) == (None, ["v", name])


@pytest.mark.parametrize("options", [{"group": "site"}, {"kinds": "patient_age:number"}])
def test_a_settled_choice_gets_no_word_of_groups(visits, recwarn, options):
    load_dataset(visits(site=4, patient_age=30, user=2), labels="oak", **options)
    assert not recwarn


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
