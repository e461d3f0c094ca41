"""What users stored with a release still opens, and new fits give that release's scores."""

import json
import pickle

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


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(c, marks=[pytest.mark.slow] * ("text" in c))
        for c in ESTIMATORS
        if c not in REVISED and c != "br_wild"  # A new fit treats wild cells in another way.
    ],
)
def test_a_new_fit_gives_the_released_scores(case, tmp_path):
    expected, (x, y, _) = EXPECTED[case]["estimator"], problem(case)
    model = mlgcn.make_classifier(expected["name"], **expected["parameters"]).fit(x, y)
    assert_as_released(model, case, 5e-4)

    mlgcn.save(model, tmp_path / "model.npz")
    mlgcn.save(mlgcn.load(CASES / case / "model.npz"), tmp_path / "migrated.npz")
    assert state_names(tmp_path / "model.npz") == state_names(tmp_path / "migrated.npz")
    loaded = mlgcn.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.decision_function(x), model.decision_function(x))


# One engine runs every method, so a few show that the runner's part of it is as released.
QUICK_RUNS = {"gcn", "br", "lp", "mldt", "svm_rbf"}


@pytest.mark.parametrize(
    "case", [pytest.param(c, marks=[pytest.mark.slow] * (c not in QUICK_RUNS)) for c in RUNS]
)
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
