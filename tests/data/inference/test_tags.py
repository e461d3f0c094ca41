import json
import re

import numpy as np
import pytest

from mlgcn.data import load_dataset
from mlgcn.errors import Notice


@pytest.fixture
def tagged(write):
    """Returns a function that writes a file whose first row has the cell as its tags."""
    return lambda cell: write(f"v\ttags\n1\t{cell}\n2\ta\n4\tb\n")


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("{'a', 'b'}", [1, 1]),
        ("('a',)", [1, 0]),
        ("[a, b]", [1, 1]),
        ("{a,b}", [1, 1]),
        ('{a,"b"}', [1, 1]),
        ("set()", [0, 0]),
        ("{}", [0, 0]),
    ],
)
def test_tags_in_brackets(tagged, cell, expected):
    data = load_dataset(tagged(cell), tags="tags")
    assert (data.label_names, data.y[0].tolist()) == (["a", "b"], expected)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("a;?", "has ? as a tag"), ("[a, b", "not a plain list"), ("{'a': 2.5}", "not a plain list")],
)
def test_doubtful_tags_are_refused(tagged, refusal, cell, cause):
    assert cause in refusal(tagged(cell), tags="tags")


def test_a_tag_may_have_brackets_of_its_own(write):
    data = load_dataset(write("v,tags\n1,[draft]\n3,[draft];news\n"), tags="tags")
    assert (data.label_names, data.y.tolist()) == (["[draft]", "news"], [[1, 0], [1, 1]])


def test_a_list_of_indicators_is_not_read_as_the_tags_0_and_1(write, refusal):
    data = load_dataset(write("v\ttags\n1\t[0, 1, 1]\n3\t[1, 0, 0]\n"), tags="tags")
    assert data.y.tolist() == [[0, 1, 1], [1, 0, 0]]
    assert "row 2" in refusal(write("v\ttags\n1\t[0, 1, 1]\n3\t[1, 0]\n"), tags="tags")
    data = load_dataset(write("v\ttags\n1\t[0, 1]\n3\t[1]\n"), tags="tags")
    assert data.y.tolist() == [[1, 1], [0, 1]]


WRITTEN = {
    "angle brackets": lambda tags: "".join(f"<{tag}>" for tag in tags),
    "square brackets": lambda tags: " ".join(f"[{tag}]" for tag in tags),
    "JSON records": lambda tags: json.dumps([{"code": 3, "name": tag} for tag in tags]),
    "Python records": lambda tags: repr([{"id": None, "Name": tag} for tag in tags]),
    "JSON escapes": lambda tags: json.dumps(tags).replace("o", "\\u006f"),
    "R": lambda tags: f"c({json.dumps(tags)[1:-1]})",
    "tabs": "\t".join,
}


@pytest.mark.parametrize("form", WRITTEN)
def test_lists_as_other_programs_write_them(write_columns, plots, form):
    data = load_dataset(
        write_columns(v=plots.x[:, 0], tags=map(WRITTEN[form], plots.tags)), tags="tags"
    )
    assert data.label_names == ["fern", "oak", "pine"]
    np.testing.assert_array_equal(data.y, plots.y)


@pytest.mark.parametrize("delimiter", [None, ";", ",", " "])
@pytest.mark.parametrize(
    "cell",
    [
        '[{"id": 3, "x": "a"}]',
        '{"x": "a", "y": "b"}',
        "[['a', 1]]",
        "[{id: 1, name: a}]",
        '[{"name": "a", "applies": false}]',
    ],
)
def test_no_delimiter_makes_tags_of_other_records(write_columns, refusal, cell, delimiter):
    path = write_columns(v=[1, 2], tags=[cell, "[]"])
    assert "not a plain list" in refusal(path, tags="tags", tag_delimiter=delimiter)


@pytest.mark.parametrize("mark", [" ", "/", " / ", "+", "_", "::", " & ", " and ", "、", " #"])
def test_tags_joined_by_any_mark_are_refused_with_advice_that_works(
    write_columns, refusal, plots, mark
):
    path = write_columns(v=plots.x[:, 0], tags=map(mark.join, plots.tags))
    advised = re.search("--tag_delimiter='(.+?)',", refusal(path, tags="tags"))[1]
    data = load_dataset(path, tags="tags", tag_delimiter=advised)
    assert data.label_names == ["fern", "oak", "pine"]
    np.testing.assert_array_equal(data.y, plots.y)
    assert len(load_dataset(path, tags="tags", tag_delimiter=";").label_names) == 7


@pytest.mark.parametrize("names", [("c++", "go", "java"), ("c", "c++", "java")])
def test_the_advised_mark_cuts_through_no_tag(write_columns, refusal, plots, names):
    cells = [" + ".join(np.compress(row, names)) for row in plots.y]
    path = write_columns(v=plots.x[:, 0], tags=cells)
    assert "give --tag_delimiter=' + '" in refusal(path, tags="tags")
    assert load_dataset(path, tags="tags", tag_delimiter=" + ").label_names == list(names)


@pytest.mark.parametrize(
    ("join", "delimiter", "mark"),
    [
        (lambda row, tags: (" " if row % 5 else ",").join(tags), None, " "),
        (lambda row, tags: (" " if row % 5 else ",").join(tags), " ", ","),
        (lambda row, tags: " and ".join([", ".join(tags[:-1]), tags[-1]]), None, " and "),
    ],
)
def test_tags_that_are_still_joined_after_splitting(write_columns, join, delimiter, mark):
    rng = np.random.RandomState(0)
    names = ["ash", "elm", "fern", "oak", "pine"]
    cells = [join(row, rng.choice(names, rng.randint(2, 4), False)) for row in range(200)]
    path = write_columns(v=rng.uniform(size=200), tags=cells)
    with pytest.warns(Notice, match=f"many tags look like others joined by '{mark}'"):
        load_dataset(path, tags="tags", tag_delimiter=delimiter)


@pytest.mark.parametrize("rows", [60, 3000])
def test_joins_of_many_rare_tags_with_marks_of_their_own(write_columns, refusal, rows):
    rng = np.random.RandomState(0)
    names = [f"topic-{j}" if j % 3 else f"t{j}" for j in range(400)]
    weights = 1 / np.arange(1, 401)
    cells = [
        " ".join(rng.choice(names, rng.randint(1, 5), False, weights / weights.sum()))
        for _ in range(rows)
    ]
    path = write_columns(v=rng.uniform(size=rows), tags=cells)
    assert "give --tag_delimiter=' '" in refusal(path, tags="tags")


@pytest.mark.parametrize(
    "names",
    [
        "red oak,white oak,red pine,white pine,red fir,white fir",
        "oak,red oak,white oak,pine,scots pine",
        "science,fiction,science fiction,romance,horror,drama",
        "card_arrival,card_not_working,top_up_failed,pending_top_up,lost_card,pending_card_payment",
        "mood-sad,mood-calm,mood-wild,not-mood-sad,not-mood-calm,not-mood-wild",
        "tree,tree/oak,tree/pine,herb,herb/fern",
    ],
)
def test_single_tags_of_several_words_load(write_columns, names):
    cells = names.split(",") * 4
    data = load_dataset(write_columns(v=[0.5] * len(cells), tags=cells), tags="tags")
    assert data.label_names == sorted(set(cells))


def test_a_comma_inside_brackets_needs_the_delimiter(tagged, refusal):
    path = tagged("cancer (lung, breast);a")
    assert "split inside brackets" in refusal(path, tags="tags")
    data = load_dataset(path, tags="tags", tag_delimiter=";")
    assert data.label_names == ["a", "b", "cancer (lung, breast)"]


@pytest.mark.parametrize(
    ("cell", "unknown"), [("#N/A", None), (r"\N", None), ("TODO", "todo"), ("", [""])]
)
def test_cells_that_mark_an_unlabelled_row(tagged, cell, unknown):
    data = load_dataset(tagged(cell), tags="tags", unknown=unknown)
    np.testing.assert_array_equal(data.y, [[np.nan, np.nan], [1, 0], [0, 1]])


def test_commas_beside_another_delimiter_are_refused_with_advice_that_works(write_columns, refusal):
    path = write_columns(v=[1, 2, 3], tags=["Account, billing; Post", "Account, login", "Post"])
    advised = re.findall("--tag_delimiter='(.+?)'", refusal(path, tags="tags"))
    assert [
        load_dataset(path, tags="tags", tag_delimiter=mark).label_names for mark in advised
    ] == [
        ["Account, billing", "Account, login", "Post"],
        ["Account", "billing", "login", "Post"],
    ]


def test_commas_that_are_seen_to_separate_tags_may_stand_beside_semicolons(write_columns):
    path = write_columns(v=[1, 2, 3], tags=["ash, elm; oak", "ash", "elm;oak"])
    assert load_dataset(path, tags="tags").label_names == ["ash", "elm", "oak"]


def test_a_stray_mark_makes_no_new_tag(write_columns):
    path = write_columns(v=range(7), tags=["net", "net.", '"net', "net", ".net", "c", "c++"])
    with pytest.warns(Notice, match="net/net\\."):
        assert load_dataset(path, tags="tags").label_names == [".net", "c", "c++", "net"]
