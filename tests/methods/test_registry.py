import dataclasses

import pytest

import mlgcn
from mlgcn import Method, Traits, setting

Prior = mlgcn.METHODS["prior"]
frozen = dataclasses.dataclass(frozen=True, kw_only=True)
pytestmark = pytest.mark.usefixtures("registry")


class Undecorated(Prior):
    alpha: float = setting(0.1, "")


@frozen
class Plain(Prior):
    alpha: float = 0.1


@frozen
class Colliding(Prior):
    threshold: float = setting(0.1, "")


@frozen
class Unfinished(Method):
    def fit(self, key, data): ...


@frozen
class TypedTraits(Prior):
    traits: Traits = dataclasses.field(default_factory=Traits)


@frozen
class WholeDefault(Prior):
    alpha: float = setting(1, "")


class NoHook(Prior):
    traits = Traits(transductive=True)


class NewDefault(mlgcn.METHODS["br"]):
    C = 10.0


@pytest.mark.parametrize(
    ("name", "method", "message"),
    [
        ("mine", Undecorated, "needs @dataclass"),
        ("mine", Plain, r"Plain\.alpha must be declared with mlgcn\.setting"),
        ("mine", Colliding, "called threshold"),
        ("mine", Unfinished, "needs predict"),
        ("mine", TypedTraits, "without a type"),
        ("mine", NewDefault, r"NewDefault\.C must be declared again"),
        ("mine", WholeDefault, r"write its default as 1\.0"),
        ("mine", NoHook, "has predict_fitted, and it has none"),
        ("mine", Prior(), "not a subclass"),
        ("gcn", Prior, "mlgcn's own"),
        ("my.method", Prior, "lower-case"),
    ],
)
def test_what_would_go_wrong_later_is_refused_at_once(name, method, message):
    before = dict(mlgcn.METHODS)
    with pytest.raises(mlgcn.InputError, match=message):
        mlgcn.register(name, method)
    assert before == mlgcn.METHODS


def test_a_name_can_be_registered_again_as_in_a_notebook():
    for default in (1, 2):

        @frozen
        class Mine(Prior):
            level: int = setting(default, "")

        mlgcn.register("mine", Mine)
        assert mlgcn.make_classifier("mine").level == default
