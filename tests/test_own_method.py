"""A researcher's way through the product, with a copy of the worked example."""

import importlib
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import mlgcn
from experiments.main import main as experiment
from mlgcn import functional as F
from mlgcn.cli.main import main as command
from mlgcn.testing import check_method

DOCS = Path(__file__).parents[1] / "docs"
QUICK = {"epochs": 12, "hidden": 8}
SPEC = "appnp.APPNP:epochs=12:hidden=8"


@pytest.fixture
def folder(tmp_path, monkeypatch, make_problem, registry):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(DOCS / "examples" / "appnp.py", tmp_path)
    x, y = make_problem()
    np.savez("toy.npz", x=x, y=y)
    yield tmp_path
    sys.modules.pop("appnp", None)


@pytest.fixture
def APPNP(folder):
    return importlib.import_module("appnp").APPNP


def edit(old, new):
    path = Path("appnp.py")
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    sys.modules.pop("appnp", None)


def test_the_example_keeps_the_contract(APPNP):
    check_method(APPNP(**QUICK))


def test_the_example_is_personalised_pagerank(APPNP, make_problem):
    x, y = make_problem()
    method = APPNP(**QUICK, steps=80)
    state, _ = jax.jit(F.fit)(method, jax.random.key(0), x, y)
    a = (mlgcn.learn_graph(x).to_scipy().toarray() + np.eye(60)) / 2
    own = method.network(4).apply(state.params, x - x.mean(axis=0))
    expected = expit(0.2 * np.linalg.solve(np.eye(60) - 0.8 * a, own))
    np.testing.assert_allclose(method.predict_fitted(state)[0], expected, atol=1e-5)


def test_it_is_resumed_and_an_edit_never_brings_back_stale_results(folder, capsys):
    flags = ["--dataset=toy.npz", f"--methods={SPEC},prior", "--noise=0", "--noreport", "--out=o"]

    def run(*more):
        status = experiment([*flags, *more])
        return status, capsys.readouterr().err, pd.read_csv("o/results.csv")["brier"]

    assert run("--repeats=3")[0] == 0
    status, log, first = run("--repeats=6")
    assert (status, f"{SPEC} on toy: 3 results" in log) == (0, True)

    edit("nn.relu", "nn.sigmoid")
    status, log, kept = run("--repeats=6")
    assert (status, kept.equals(first)) == (1, True)
    assert "from before its source code changed; replace those results with --force" in log

    status, log, fresh = run("--repeats=6", "--force")
    assert (status, (fresh != first).tolist()) == (0, [True] * 6 + [False] * 6)


def test_an_edit_to_the_module_that_is_named_counts_though_the_class_is_elsewhere(folder, capsys):
    flags = ["--dataset=toy.npz", "--noise=0", "--repeats=1", "--noreport", "--out=o"]

    def run(parent, *more):
        Path("chosen.py").write_text(f"import mlgcn\nBest = mlgcn.METHODS['{parent}']\n")
        sys.modules.pop("chosen", None)
        return experiment([*flags, *more]), capsys.readouterr().err

    assert run("prior", "--methods=chosen.Best,chosen.Best:top_k=1")[0] == 0
    status, log = run("br", "--methods=chosen.Best", "--force", "--nocompute")
    assert (status, "does not go with --nocompute" in log) == (1, True)
    status, log = run("br", "--methods=chosen.Best", "--force")
    assert (status, "discarded 1 stale" in log) == (0, True)
    assert "from before the source changed: 'chosen.Best:top_k=1 on toy'" in log


def test_an_edit_during_the_import_is_noticed(folder, capsys):
    edit("class State(", "with open(__file__, 'a') as file:\n    file.write('#')\nclass State(")
    assert experiment(["--dataset=toy.npz", f"--methods={SPEC}"]) == 1
    assert "changed while it was imported" in capsys.readouterr().err


def test_an_error_in_it_is_one_line_with_its_place(folder, capsys):
    edit("k=self.k))\n        network", "k=self.kk))\n        network")
    assert experiment(["--dataset=toy.npz", "--methods=appnp.APPNP"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert re.search(r"AttributeError: .*'kk' \(appnp\.py, line \d+\)$", line)


def test_once_registered_it_is_an_estimator_that_can_be_saved(APPNP, make_problem):
    x, y = make_problem()
    mlgcn.register("appnp", APPNP)
    model = mlgcn.make_classifier("appnp", **QUICK, alpha=0.5).fit(x, y)
    mlgcn.save(model, "m.npz")
    loaded = mlgcn.load("m.npz")
    assert (type(loaded).__name__, loaded.alpha, len(loaded.loss_curve_)) == (
        "APPNPClassifier",
        0.5,
        12,
    )
    np.testing.assert_array_equal(loaded.predict_proba(x), model.predict_proba(x))

    del mlgcn.METHODS["appnp"]
    with pytest.raises(mlgcn.InputError, match=r"call mlgcn\.register first"):
        mlgcn.load("m.npz")
    # As in a worker of GridSearchCV, where nothing is registered.
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).predict_proba([[0] * 5])[0, 0])"
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(model))
    assert float(printed) == pytest.approx(model.predict_proba([[0] * 5])[0, 0], abs=1e-5)


def test_the_commands_take_its_import_path(folder, capsys):
    assert command(["fit", "toy.npz", f"--method={SPEC}", "--model=m.npz"]) == 0
    predict = ["predict", "toy.npz", "--model=m.npz", "--out=p.csv"]
    assert command(predict) == 1
    assert "'appnp' is not registered" in capsys.readouterr().err
    assert command([*predict, "--method=br"]) == 1
    assert "a model of 'APPNP', and not of BinaryRelevance" in capsys.readouterr().err
    assert command([*predict, f"--method={SPEC}"]) == 0
    assert len(pd.read_csv("p.csv")) == 60

    edit("degrees: jax.Array", "sums: jax.Array")
    assert command([*predict, "--method=appnp.APPNP"]) == 1
    assert "does not suit APPNP" in capsys.readouterr().err


def test_the_python_in_the_guide_runs(folder):
    blocks = re.findall(
        r"```python\n(.*?)```", (DOCS / "guides/own_method.md").read_text("utf-8"), re.DOTALL
    )
    names = {"__name__": __name__}
    for code in blocks:
        exec(code, names)
    assert names["model"].loss_curve_[-1] < names["model"].loss_curve_[0]
