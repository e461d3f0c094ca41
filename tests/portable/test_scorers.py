"""A portable model gives the scores of JAX, without importing JAX."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest

import mlgcn
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from tests.fitting import fit_all, scores_of

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")

SETTINGS = {"br": {}, "deep_mlp": {"epochs": 12, "hidden": 8, "layers": 2}, "gcn_plus": {}}


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("br", ["days", "plan"]),
        ("br", ["text", "days"]),
        ("deep_mlp", ["days", "plan"]),
        ("deep_mlp", ["text"]),
        ("gcn_plus", ["text"]),
        pytest.param("gcn_plus", ["text", "days", "plan"], marks=pytest.mark.slow),
    ],
)
def test_numpy_gives_the_scores_of_jax(make_tickets, name, columns):
    rows = make_tickets(60).iloc[[*range(60), *range(20)]][[*columns, "tags"]]
    text = "text" if "text" in columns else None
    data = mlgcn.load_dataset(rows, tags="tags", text=text, group=None)
    new = make_tickets(30, seed=1).assign(text=lambda new: [None, "", *new["text"][2:]])
    [model] = fit_all(Recipe(mlgcn.METHODS[name](**SETTINGS[name])), [Problem.of_dataset(data, 0)])
    portable = model.as_portable()

    assert portable.is_portable
    assert not model.is_portable
    for x in (data.x, mlgcn.data.load_rows(new, data.schema).x):
        np.testing.assert_allclose(scores_of(portable, x), scores_of(model, x), atol=2e-5)


def test_a_subclass_that_predicts_in_its_own_way_keeps_doing_so(make_problem, registry):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Halved(mlgcn.METHODS["br"]):
        def predict(self, state, x):
            scores, labels = super().predict(state, x)
            return scores / 2, labels

    mlgcn.register("halved", Halved)
    x, y = make_problem()
    halved, whole = (mlgcn.make_classifier(n).fit(x, y).predict_proba(x) for n in ("halved", "br"))
    np.testing.assert_allclose(2 * halved, whole, atol=1e-5)


WITHOUT_JAX = """
import pickle, sys
import mlgcn
from mlgcn.cli.main import main

rows = [{"text": "refund my invoice", "days": 3}]
model, unpickled = mlgcn.load("m.npz"), pickle.load(open("m.pkl", "rb"))
assert model.predict_tags(rows) == unpickled.predict_tags(rows) == [["billing"]]
assert model.with_rule("tuned").explain_tags(rows)[0]["billing"]
for command in ("predict a.csv --out=p.csv", "evaluate a.csv --tags=tags", "export --out=tagger"):
    assert main([*command.split(), "--model=m.npz"]) == 0
assert "jax" not in sys.modules

from sklearn.base import clone
assert type(model) is type(unpickled) is type(mlgcn.make_classifier("br"))
assert repr(clone(model)) == "BinaryRelevanceClassifier(text=['text'], threshold='micro_f1')"
assert "Args:" in model.__doc__
"""


def test_a_portable_model_loads_and_predicts_without_jax(make_tickets, tmp_path):
    (rows := make_tickets()[["text", "days", "tags"]]).to_csv(tmp_path / "a.csv", index=False)
    model = mlgcn.make_classifier("br", text="text", threshold="micro_f1")
    mlgcn.save(model.fit(rows[["text", "days"]], rows["tags"]), tmp_path / "m.npz")
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(model))
    done = subprocess.run([sys.executable, "-c", WITHOUT_JAX], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
