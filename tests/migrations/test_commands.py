"""What the commands of release f650a2a stored still opens, and the same flags give it again."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlgcn
from experiments import main as runner
from experiments.results import read_answers
from mlgcn.cli.main import main
from tests.experiments.runs import results, stamps
from tests.released.unsaveable import Unsaveable

RELEASED = Path(__file__).parents[1] / "released"
MODELS = RELEASED / "models_2"
EXPECTED = {path.parent.name: json.loads(path.read_text()) for path in MODELS.glob("*/*.json")}
RUNS = json.loads((RELEASED / "results_2" / "flags.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def cases(pattern):
    names = sorted(path.parent.name for path in MODELS.glob(f"*/{pattern}"))
    return [pytest.param(n, marks=[pytest.mark.slow] * ("encoder" in n)) for n in names]


@pytest.fixture(autouse=True)
def beside_the_data(monkeypatch, request):
    monkeypatch.chdir(MODELS / "data")
    if "encoder" in request.node.name:
        pytest.importorskip("sentence_transformers", reason="needs the extra `encoder`")


def assert_as_released(model, case, tolerance=1e-5):
    expected = EXPECTED[case]
    x = mlgcn.data.load_rows(expected["new"], model.schema_).x
    np.testing.assert_allclose(model.decision_function(x), expected["scores"], atol=tolerance)
    np.testing.assert_allclose(model.thresholds_, expected["thresholds"], atol=tolerance)
    np.testing.assert_array_equal(model.predict(x), expected["labels"])
    assert model.label_names_ == expected["label_names"]
    assert model.best_params_ == expected["best_params"]
    if "heaviest_neighbours" in expected:
        weights = model.explain(x).weights[:, 0]
        np.testing.assert_allclose(weights, expected["heaviest_neighbours"], atol=10 * tolerance)


@pytest.mark.parametrize("case", cases("model.npz"))
def test_a_model_gives_the_released_scores_and_saves_again(case, tmp_path):
    model = mlgcn.load(MODELS / case / "model.npz")
    assert_as_released(model, case)
    mlgcn.save(model, tmp_path / "model.npz")
    assert_as_released(mlgcn.load(tmp_path / "model.npz"), case)


@pytest.mark.parametrize("case", cases("estimator.pkl"))
def test_a_pickle_gives_the_released_scores_and_pickles_again(case):
    model = pickle.loads((MODELS / case / "estimator.pkl").read_bytes())
    assert_as_released(model, case)
    assert_as_released(pickle.loads(pickle.dumps(model)), case)
    assert case.startswith("unsaveable") == isinstance(model._model.method, Unsaveable)


# Since then, `gcn_plus` has a new design, and wild cells such as that of tickets.csv are marked.
@pytest.mark.parametrize("case", ["br_sparse", "deep_mlp_sparse"])
def test_mlgcn_fit_gives_the_released_scores(case, tmp_path):
    flags = ["--threshold=own", *EXPECTED[case]["fit"], f"--model={tmp_path / 'model.npz'}"]
    assert main(["fit", *flags]) == 0
    assert_as_released(mlgcn.load(tmp_path / "model.npz"), case, 5e-4)


@pytest.mark.parametrize("name", RUNS)
def test_a_result_folder_opens_whole(name, tmp_path):
    out = shutil.copytree(RELEASED / "results_2" / name, tmp_path / "out")
    before, table = stamps(out), pd.read_csv(out / "results.csv")
    assert runner.main([*RUNS[name], "--noreport", f"--out={out}"]) == 0
    assert stamps(out) == before
    pd.testing.assert_frame_equal(pd.read_csv(out / "results.csv")[table.columns], table)
    first = table.iloc[0]
    answers = read_answers(out, first["dataset"], first["method"], first["noise"], first["repeat"])
    again = mlgcn.evaluate(answers.y, answers.scores, answers.predicted)
    assert again["average_precision"] == pytest.approx(first["average_precision"])


@pytest.mark.parametrize("name", ["results_1", *(f"results_2/{name}" for name in RUNS)])
def test_a_result_folder_is_reported_without_its_data(name, tmp_path, monkeypatch):
    out = shutil.copytree(RELEASED / name, tmp_path / "out")
    table = pd.read_csv(out / "results.csv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("experiments.report.figure_style.save", lambda *_: None)  # Drawing is slow.
    assert runner.main(["--out=out", "--nocompute"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out / "results.csv")[table.columns], table)
    if table["method"].nunique() > 1:
        page, scores = (out / "report/report.md").read_text(), table.query("noise == 0")
        means = scores.groupby("method")["average_precision"].mean()
        assert all(f"{mean:.3f} ±" in page for mean in means)
        assert ("(with tuning)" in page) == ("chosen" in table)
        assert ("did not keep copies" in page) == (name != "results_1")


@pytest.mark.parametrize("name", ["tuned", "sparse", pytest.param("text", marks=pytest.mark.slow)])
def test_the_runner_fills_a_gap_in_a_result_folder_with_the_released_scores(name, tmp_path):
    out = shutil.copytree(RELEASED / "results_2" / name, tmp_path / "out")
    released = results(out)
    for path in out.rglob("*repeat=1.json"):
        if "gcn_plus" not in path.parts:  # Its results are shown, but are of an earlier design.
            path.unlink()
    assert runner.main([*RUNS[name], "--noreport", f"--out={out}"]) == 0
    smooth = ["hamming_loss", "brier"]  # Rounding may rank tied scores either way.
    pd.testing.assert_frame_equal(results(out)[smooth], released[smooth], atol=5e-4)
