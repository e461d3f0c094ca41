import dataclasses

import pytest

import mlgcn
from mlgcn.settings import Settings, setting, split_variant


@dataclasses.dataclass(frozen=True, kw_only=True)
class Every(Settings):
    rows: int = setting(1, "", at_least=1)
    rate: float | None = setting(None, "", float, above=0, below=1)
    flag: bool = setting(False, "")
    kind: str = setting("a", "", choices=("a", "b"))
    encoder: str = setting("minilm", "")
    order: tuple | None = setting(None, "", tuple)


def test_typed_values_are_read_and_free_text_keeps_its_case():
    _, typed = split_variant("x:rows=1e3: rate=.5:flag=Yes:kind=B:encoder=Org/Model:order=2/0")
    assert Every.from_text(typed) == Every(
        rows=1000, rate=0.5, flag=True, kind="b", encoder="Org/Model", order=(2, 0)
    )


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("rows", "1.5", "a whole number of at least 1, not 1.5"),
        ("rows", "true", "not True"),
        ("rows", "none", "not None"),
        ("rate", "nan", "above 0 and below 1"),
        ("flag", "2", "true or false"),
        ("kind", "c", "one of a, b"),
        ("order", "1/x", "a list of whole numbers"),
        ("row", "1", "did you mean 'rows'"),
    ],
)
def test_a_bad_value_is_named(name, text, message):
    with pytest.raises(mlgcn.InputError, match=message):
        Every.from_text({name: text})


@pytest.mark.parametrize("default", [None, [1], len])
def test_a_setting_of_another_kind_is_refused_where_it_is_declared(default):
    with pytest.raises(mlgcn.InputError, match="a setting is a bool"):
        setting(default, "")
