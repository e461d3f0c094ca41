import pytest

from mlgcn.data import load_dataset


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
    [("a;?", "has ? as a tag"), ("[a, b", "not a plain list"), ("{'a': 1}", "not a plain list")],
)
def test_doubtful_tags_are_refused(tagged, refusal, cell, cause):
    assert cause in refusal(tagged(cell), tags="tags")


def test_a_tag_may_have_brackets_of_its_own(write):
    data = load_dataset(write("v,tags\n1,[draft]\n3,[draft];news\n"), tags="tags")
    assert (data.label_names, data.y.tolist()) == (["[draft]", "news"], [[1, 0], [1, 1]])


def test_a_list_of_indicators_is_not_read_as_the_tags_0_and_1(write, refusal):
    assert "row 2" in refusal(write("v\ttags\n1\t[0, 1, 1]\n3\t[1, 0, 0]\n"), tags="tags")
    data = load_dataset(write("v\ttags\n1\t[0, 1]\n3\t[1]\n"), tags="tags")
    assert data.y.tolist() == [[1, 1], [0, 1]]
