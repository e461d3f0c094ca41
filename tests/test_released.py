"""What users stored with a release still opens, and new fits give that release's scores."""

import json
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import mlgcn
from experiments.main import main
from tests.add_released import (
    CASES,
    RUNNER_FLAGS,
    current_case,
    problem,
    read_cells,
    write_dataset,
)

EXPECTED = {path.parent.name: json.loads(path.read_text()) for path in CASES.glob("*/*.json")}
ESTIMATORS = sorted(case for case in EXPECTED if "estimator" in EXPECTED[case])
# These still open and predict as they did, but their method has a new design.
REVISED = {
    case
    for case in ESTIMATORS
    if (made := EXPECTED[case]["estimator"]).get("revision", 1)
    < mlgcn.METHODS[made["name"]].revision
}
RUNS = sorted(case for case in EXPECTED.keys() - REVISED if "runner" in EXPECTED[case])
# Many of their scores tie, and rounding ranks those either way.
DECISIONS_ONLY = {"mlknn", "csmlc"}


def assert_as_released(model, case, tolerance):
    expected, new = EXPECTED[case]["estimator"], problem(case)[2]
    np.testing.assert_allclose(model.decision_function(new), expected["scores"], atol=tolerance)
    np.testing.assert_allclose(model.thresholds_, expected["thresholds"], atol=tolerance)
    np.testing.assert_array_equal(model.predict(new), expected["labels"])
    assert model.get_params().items() >= expected["parameters"].items()
    assert model.label_names_ == list("vwxyz")


def state_names(path):
    return {name for name in np.load(path) if name.startswith("state/")}


def test_every_method_has_released_files():
    assert not set(map(current_case, mlgcn.METHODS)) - set(ESTIMATORS), "run tests/add_released.py"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("case", ESTIMATORS)
def test_a_saved_model_and_a_pickle_give_the_released_scores_and_save_again(case, tmp_path):
    assert_as_released(mlgcn.load(CASES / case / "model.npz"), case, 1e-5)
    model = pickle.loads((CASES / case / "estimator.pkl").read_bytes())
    assert_as_released(model, case, 1e-5)
    mlgcn.save(model, tmp_path / "model.npz")
    assert_as_released(mlgcn.load(tmp_path / "model.npz"), case, 1e-5)


@pytest.mark.parametrize("case", sorted(set(ESTIMATORS) - REVISED))
def test_a_new_fit_gives_the_released_scores(case, tmp_path):
    expected, (x, y, _) = EXPECTED[case]["estimator"], problem(case)
    model = mlgcn.make_classifier(expected["name"], **expected["parameters"]).fit(x, y)
    assert_as_released(model, case, 5e-4)

    mlgcn.save(model, tmp_path / "model.npz")
    assert state_names(tmp_path / "model.npz") == state_names(CASES / case / "model.npz")
    loaded = mlgcn.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.decision_function(x), model.decision_function(x))


@pytest.mark.parametrize("case", RUNS)
def test_the_runner_gives_the_released_scores(case, tmp_path):
    expected, out = EXPECTED[case]["runner"], tmp_path / "out"
    flags = [f"--dataset={write_dataset(tmp_path)}", f"--methods={expected['spec']}"]
    assert main([*flags, *RUNNER_FLAGS, f"--out={out}"]) == 0
    old = pd.DataFrame(expected["cells"], dtype=float)
    if case in DECISIONS_ONLY:
        old = old.filter(regex="hamming|subset|_f1")
    new = pd.DataFrame(read_cells(out), dtype=float).reindex(columns=old.columns)
    assert len(old) == 4
    pd.testing.assert_frame_equal(new, old, atol=5e-4)


def test_the_functions_that_the_released_manual_names_work_as_they_did():
    from mlgcn.losses import squared_error
    from mlgcn.networks import TwoLayerNetwork
    from mlgcn.training import train

    from mlgcn.graph.adjacency import propagate, renormalise
    from mlgcn.graph.affinity import support_width, weights_by_beta, weights_by_k

    x, y, key = jnp.array([[0.0], [1], [3], [7]]), jnp.eye(4)[:, :2], jax.random.key(0)
    np.testing.assert_allclose(weights_by_k(jnp.array([1.0, 9, 49])), [6 / 11, 5 / 11], rtol=1e-6)
    np.testing.assert_allclose(weights_by_beta(jnp.array([1.0, 9, 49]), 8), [0.75, 0.25, 0])
    assert support_width(x, x[:1], 8, jnp.arange(1)) == 2

    adjacency, network = renormalise(mlgcn.learn_graph(x, k=2)), TwoLayerNetwork(3, 2, "relu")

    def loss(params, key):
        return squared_error(propagate(adjacency, network.apply(params, x)), y)

    start = network.init(key, x)
    trained = train(key, loss, start, epochs=20, learning_rate=0.05, weight_decay=0)
    as_released = [0.323174, 0.157365]
    np.testing.assert_allclose([loss(start, key), loss(trained, key)], as_released, atol=1e-5)
