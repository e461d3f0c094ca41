import json
import pickle

import numpy as np
import pytest

from mlgcn.data import DATA_FLAGS, Schema, load_dataset, load_rows
from mlgcn.data.schema import Feature
from mlgcn.errors import InputError, Notice


@pytest.fixture
def beside(write_columns):
    """Returns a function that writes a file with the cells in a column `v`."""
    return lambda cells: write_columns(v=cells, w=[0.5] * len(cells), tags="a" * len(cells))


def saved(schema):
    return Schema.from_json(json.loads(json.dumps(schema.to_json())))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("w,visit,tags\n1,2 days,a\n2,96 min,b\n3,71 min,a\n", "visit"),
        ('w,e,tags\n1,"[0.5, 1]",a\n2,"[1.5, 2]",b\n3,"[2.5, 3]",a\n', "e"),
        ("w,n,n,tags\n1,4,4,a\n2,5,5,b\n3,6,6,a\n", "n"),
        ("w,,tags\n1,4,a\n2,5,b\n3,6,a\n", "column2"),
    ],
)
def test_a_refusal_names_the_column_and_the_way_past(write, refusal, text, name):
    line = refusal(write(text), tags="tags")
    assert name in line.partition(".csv")[2]
    assert "--ignore" in line
    data = load_dataset(write(text), tags="tags", ignore=name)
    assert data.x.tolist() == [[1], [2], [3]]
    for new in (text, "w\n1\n2\n3\n"):
        assert load_rows(write(new), saved(data.schema)).x.tolist() == [[1], [2], [3]]


@pytest.mark.parametrize("ignore", ["n_*,z", ["N_1", "n_2", "z"], "n_?, z"])
def test_counts_and_globs_pass_over_ignored_columns(write, ignore):
    path = write("w,n_1,is_a,n_2,z\n1.5,4,1,6,1\n2.5,5,0,7,0\n")
    data = load_dataset(path, labels=-1, ignore=ignore)
    assert (data.feature_names, data.label_names) == (["w"], ["is_a"])


def test_without_a_header_new_rows_are_never_shifted(write, refusal):
    schema = load_dataset(write("1,2.5,3,9\n0,4.5,5,8\n"), labels=1, ignore="column4").schema
    for text in ("1,2.5,3,9\n", "2.5,3\n"):
        assert load_rows(write(text), schema).x.tolist() == [[2.5, 3]]
    assert "matched by position" in refusal(write("2.5,3,9\n"), schema, load=load_rows)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ignore": "q*"}, "no column 'q*' for ignore="),
        ({"group": "q"}, "no column 'q' for group="),
        ({"kinds": "q:number"}, "no column 'q' for kinds="),
        ({"kinds": "v:colour"}, "one of number, category, list"),
        ({"kinds": {"v": "colour"}}, "one of number, category, list"),
        ({"kinds": "v:number"}, "row 2, column 'v': 'red'"),
        ({"ignore": "v,w"}, "no feature columns"),
    ],
)
def test_options_that_cannot_be_followed(beside, refusal, options, cause):
    assert cause in refusal(beside(["red", "red"]), tags="tags", **options)


@pytest.mark.parametrize("name", sorted(DATA_FLAGS.keys() - {"tag_delimiter", "edges"}))
def test_options_for_files_are_not_silently_lost_on_the_catalogue(refusal, name):
    assert f"--{name}" in refusal("yeast", **{name: "a"})


@pytest.mark.parametrize(
    ("cells", "kinds", "names"),
    [
        ([1, 2, 3], "v:category", ["v=1", "v=2", "v=3", "w"]),
        (["al", "bo", "cy"], {"v": "category"}, ["v=al", "v=bo", "v=cy", "w"]),
        (["00501", "00544", "00501"], "V: Number", ["v", "w"]),
        (["1,2", "2", "1"], "v:list", ["v=1", "v=2", "w"]),
        (["a b", "b", "a"], "*:number,v:list", ["v=a", "v=b", "w"]),
        (["a;b", "b", "a"], "v:category", ["v=a", "v=a;b", "v=b", "w"]),
    ],
)
def test_a_kind_replaces_the_guess(beside, cells, kinds, names):
    data = load_dataset(beside(cells), tags="tags", kinds=kinds)
    assert data.feature_names == names
    np.testing.assert_array_equal(load_rows(beside(cells), saved(data.schema)).x, data.x)


@pytest.mark.parametrize("form", ["{:03}Y", "{} years", "{}%", "${}", "{}bpm"])
def test_numbers_with_a_unit_are_refused_with_advice_that_works(beside, write, refusal, form):
    ages = [20 + 3 * (row % 14) for row in range(40)]
    path = beside([form.format(age) for age in ages])
    assert "--kinds='v:number'" in refusal(path, tags="tags")
    data = load_dataset(path, tags="tags", kinds="v:number")
    assert data.x[:, 0].tolist() == ages
    new = write(f"v,w\n{form.format(90)},1\n,1\n")
    np.testing.assert_array_equal(load_rows(new, saved(data.schema)).x[:, 0], [90, np.nan])
    for cell in ("011M", "0.9"):
        assert "unit" in refusal(write(f"v,w\n{cell},1\n"), data.schema, load=load_rows)


def test_seats_are_categories_and_not_amounts(beside):
    seats = [f"{number}{letter}" for number in range(1, 13) for letter in "AB"] * 3
    assert len(load_dataset(beside(seats), tags="tags").feature_names) == 25


def test_codes_that_look_like_amounts_may_be_categories(beside, refusal):
    path = beside([f"{number}A" for number in range(1, 13)] * 3)
    assert "--kinds='v:category'" in refusal(path, tags="tags")
    assert len(load_dataset(path, tags="tags", kinds="v:category").feature_names) == 13


def test_units_that_differ_are_never_dropped(beside, refusal):
    path = beside(["5 kg", "7 kg", "900 g"])
    assert ":number" not in refusal(path, tags="tags")
    assert "row 4, column 'v': '900 g'" in refusal(path, tags="tags", kinds="v:number")


def test_a_doubtful_number_gets_a_notice(write):
    with pytest.warns(Notice, match="read 'shop_id', 'area' as amounts"):
        load_dataset(write("shop_id,area,tags\n1,020,a\n1,020,b\n2,113,a\n"), tags="tags")


@pytest.mark.parametrize("join", [", ".join, "|".join, repr])
def test_a_column_of_lists_gives_an_indicator_for_each_item(beside, write, plots, join):
    data = load_dataset(beside(list(map(join, plots.tags))), tags="tags")
    assert data.feature_names == ["v=fern", "v=oak", "v=pine", "w"]
    np.testing.assert_array_equal(data.x[:, :3], plots.y)
    with pytest.warns(Notice, match="'v=elm'"):
        rows = load_rows(write("v,w\nPine;elm,1\n,1\n?,1\n"), saved(data.schema))
    np.testing.assert_array_equal(rows.x[:, :3], [[0, 0, 1], [0, 0, 0], [np.nan] * 3])
    assert rows.missing_cells == 1


def test_categories_that_hold_commas_are_no_lists(beside):
    cells = [f"{size}, {colour}" for size in ("big", "small") for colour in ("red", "tan", "blue")]
    assert len(load_dataset(beside(cells * 3), tags="tags").feature_names) == 7


def test_missing_cells_are_counted_as_the_file_has_them(write):
    text = "colour,sex,w,tags\nred,M,,a\n,F,1,a\nblue,,2,b\ntan,M,3,a\nred,M,3,b\n"
    data = load_dataset(write(text), tags="tags")
    assert (data.missing_cells, np.isnan(data.x).sum()) == (3, 5)
    assert load_rows(write(text.replace("tan,M", "tan,X")), data.schema).missing_cells == 3


@pytest.mark.parametrize("feature", [Feature("v", "list", ("a",)), Feature("v", unit="kg")])
def test_a_new_kind_is_not_saved_as_a_name_that_an_old_release_would_misread(feature):
    written = Schema((feature,)).to_json()
    assert isinstance(written["features"][0], dict)
    assert Schema.from_json(written) == Schema((feature,))
    written["features"][0]["language"] = "en"
    with pytest.raises(InputError, match="malformed"):
        Schema.from_json(written)


def test_a_released_pickle_lacks_the_newer_fields(write):
    schema = Schema((Feature("v"), Feature("c", "category", ("#N/A", "a"))))
    del vars(schema)["unused_columns"]
    for feature in schema.features:
        del vars(feature)["unit"], vars(feature)["delimiter"]
    rows = load_rows(write("c,v\n#N/A,1.5\na,2\n"), pickle.loads(pickle.dumps(schema)))
    assert rows.x.tolist() == [[1.5, 0], [2, 1]]


@pytest.mark.parametrize(("kind", "cell"), [("list", "rare {};star"), ("category", "rare {}")])
def test_of_too_many_values_the_commonest_are_kept(beside, kind, cell):
    with pytest.warns(Notice) as notices:
        data = load_dataset(
            beside([*map(cell.format, range(1200)), "star", "star"]), tags="tags", kinds={"v": kind}
        )
    assert "kept the 1,000 commonest of the 1,201" in str(notices[0].message)
    assert not any("not seen" in str(notice.message) for notice in notices)
    assert (data.x.shape[1], data.feature_names[-2]) == (1001, "v=star")
