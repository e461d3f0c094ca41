"""Accelerators round the operands of any product that does not ask for the highest precision."""

import contextlib
import re

import pytest

import mlgcn
from mlgcn.runtime import compilation
from tests.add_released import CASES, problem


@pytest.fixture
def full_precision(monkeypatch):
    """Returns a context that checks every product that would be compiled in it for a GPU."""
    jit, precisions = compilation._jit, []

    class Watched:
        def __init__(self, *signature):
            self.program = jit(*signature)
            self.lower = self.program.lower

        def __call__(self, *arguments):
            text = self.program.trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
            precisions.extend(
                "HIGHEST" in product for product in re.findall("dot_general .*", text)
            )
            return self.program(*arguments)

    @contextlib.contextmanager
    def check():
        precisions.clear()
        with monkeypatch.context() as patch:
            patch.setattr(compilation, "_jit", Watched)
            yield
        assert set(precisions) == {True}

    return check


@pytest.mark.parametrize("case", ["gcn", "mlp", "bpmll", "rethinknet"])
def test_networks_predict_at_full_precision(case, full_precision):
    model = mlgcn.load(CASES / case / "model.npz")
    with full_precision():
        model.decision_function(problem()[2])


@pytest.mark.parametrize("name", ["gcn", "deep_mlp"])
def test_a_network_trains_at_full_precision(name, full_precision, make_problem):
    with full_precision():
        mlgcn.make_classifier(name, epochs=12, hidden=8).fit(*make_problem())


@pytest.mark.slow
@pytest.mark.parametrize("case", ["gcn_plus_4", "gcn_plus_text_4"])
def test_gcn_plus_loads_predicts_and_explains_at_full_precision(case, full_precision):
    with full_precision():
        model = mlgcn.load(CASES / case / "model.npz")
    for use in (model.decision_function, model.explain):
        with full_precision():
            use(problem(case)[2])
