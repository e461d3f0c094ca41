import pytest
from markdown_it import MarkdownIt

from experiments.report import markdown
from experiments.report.elements import Entry, Table


@pytest.mark.parametrize(
    "name", ["a|b", "a\\|b", "*a* __b__ ~~c~~", "<b>a</b> &amp;", "![a](b) `c`", "_a_b_", "a\\"]
)
def test_a_name_stays_text_in_its_own_cell(name):
    page = markdown.document([Table("stem", "Caption", [name, "next"], [[Entry("a"), Entry("b")]])])
    tokens = MarkdownIt("js-default", {"html": True}).parse(page)
    _, header, neighbour, *_ = (token.children for token in tokens if token.type == "inline")
    assert [(token.type, token.content) for token in header] == [("text", name)]
    assert neighbour[0].content == "next"


def test_ordinary_names_stay_readable_in_the_source():
    assert markdown.escape("gcn_inductive:k=30") == "gcn_inductive:k=30"
