"""A finished model changes its rule without a fit, and compiles only for its first prediction."""

from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array, random_array, vstack

import mlgcn

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")

RELEASED = Path(__file__).parents[1] / "released"


@pytest.mark.parametrize(
    ("name", "parameters"), [("br", {"threshold": "micro_f1"}), ("gcn_plus", {"steps": 20})]
)
def test_another_rule_gets_the_cuts_of_a_fit_with_that_rule(
    name, parameters, make_problem, tmp_path
):
    x, y = make_problem(150, c=5)
    mlgcn.save(mlgcn.make_classifier(name, **parameters).fit(x, y), tmp_path / "m.npz")
    model = mlgcn.load(tmp_path / "m.npz")
    before = model.predict(x)
    for rule in ("tuned", "micro_f1", "precision:0.8", 0.3, "own"):
        refitted = mlgcn.make_classifier(name, **parameters | {"threshold": rule}).fit(x, y)
        switched = model.with_rule(rule)
        np.testing.assert_array_equal(switched.thresholds_, refitted.thresholds_)
        np.testing.assert_array_equal(switched.predict(x), refitted.predict(x))
    assert np.isfinite(model.with_rule("precision:0.8").thresholds_).any()
    assert model.with_rule("tuned").threshold == "tuned"
    np.testing.assert_array_equal(model.predict(x), before)


def test_an_older_model_says_that_it_needs_a_new_fit_and_keeps_its_own_rule():
    model = mlgcn.load(RELEASED / "cases" / "br_tuned" / "model.npz")
    with pytest.raises(mlgcn.InputError, match=r"precision:0\.9 needs a new fit"):
        model.with_rule("precision:0.9")
    np.testing.assert_array_equal(model.with_rule("tuned").thresholds_, model.thresholds_)


@pytest.mark.parametrize("name", ["gcn", "gcn_plus", "mlknn"])
def test_nothing_is_compiled_after_the_first_prediction(name, make_problem, compilations):
    x, y = make_problem(c=5)
    settings = {"gcn": {"epochs": 12, "hidden": 8}, "gcn_plus": {"steps": 20}}.get(name, {})
    model = mlgcn.make_classifier(name, **settings).fit(x, y)
    first = model.predict_proba(x[:1])
    with compilations() as compiled:
        for m in (2, 16, 17, 256, 257, 700):
            np.testing.assert_allclose(
                model.predict_proba(x[np.arange(m) % 60])[:1], first, atol=1e-5
            )
    assert compiled == []


def test_sparse_rows_of_any_length_compile_nothing_either(compilations, registry):
    class Sums(mlgcn.METHODS["prior"]):
        traits = mlgcn.Traits(sparse=True, probabilistic=False, learning_advice=None)

        def predict(self, state, x):
            sums = x @ np.ones((x.shape[1], 2), np.float32)
            return sums, sums > 0

    mlgcn.register("sums", Sums)
    short = csr_array(random_array((300, 5000), density=0.002, rng=0) > 0, dtype=float)
    mixed = vstack([csr_array(np.ones((40, 5000))), short], format="csr")
    model = mlgcn.make_classifier("sums").fit(short, np.eye(2)[np.arange(300) % 2])
    model.predict(short[:1])
    with compilations() as compiled:
        for x in (short[:3], short, mixed[:1], mixed):
            np.testing.assert_array_equal(model.decision_function(x)[:, 0], x.sum(axis=1))
    assert compiled == []
