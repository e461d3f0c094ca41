import pytest

from experiments.report import latex_text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a_b & 5%", r"a\_b \& 5\%"),
        (r"\emph{a}", r"\textbackslash{}emph\{a\}"),
        ("é e\N{COMBINING ACUTE ACCENT} ß", r"\'{e} \'{e} \ss{}"),
        ("情", "{[}U+60C5{]}"),
        ("a\n\nb", "a b"),
    ],
)
def test_escape(text, expected):
    assert latex_text.escape(text) == expected
