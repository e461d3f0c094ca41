"""The runner on wide and sparse data."""

import json

import numpy as np
import pytest
from scipy.sparse import issparse

from experiments.fits import PairFits
from experiments.main import main
from experiments.results.migrations import match_stored_results
from experiments.results.store import Store
from experiments.sweep import Cell, load_sweep
from mlgcn.engine.problem import with_noise
from mlgcn.errors import Notice
from mlgcn.runtime import memory
from mlgcn.selection.fitting import prepare_for
from tests.experiments.runs import config, results

ROWS, WIDTH = 400, 2_500


@pytest.fixture
def words(tmp_path):
    """Each row has the word of its label, with some weight, and a word of its own."""
    weights = np.random.RandomState(0).uniform(2, 3, ROWS)
    rows = "".join(f"{i % 2} {i % 2}:{weights[i]} {6 * i + 2}:1\n" for i in range(ROWS))
    (tmp_path / "words.txt").write_text(f"{ROWS} {WIDTH} 2\n{rows}")
    return [f"--dataset={tmp_path / 'words.txt'}", "--repeats=2", "--noreport"]


def test_methods_and_references_are_tuned_and_scored_under_noise(words, tmp_path):
    methods = "--methods=br:C=1/10,sklearn.naive_bayes.BernoulliNB:binarize=0.5"
    assert main([*words, methods, "--tune", "--noise=0,0.01", f"--out={tmp_path}"]) == 0
    table = results(tmp_path)
    assert (len(table), table["macro_auc"].min()) == (8, 1)


@pytest.mark.parametrize("kind", ["test_features", "train_features"])
def test_feature_noise_reaches_the_zeros_or_is_refused_in_one_line(
    words, kind, tmp_path, monkeypatch, capsys
):
    flags = [*words, "--methods=br,prior", f"--noise_kind={kind}", f"--out={tmp_path / 'out'}"]
    sweep = load_sweep(config(*flags))
    fits, cell = PairFits(sweep, sweep.pairs[0]), Cell(0.12, 0)
    problem = fits.problem(cell)
    test = prepare_for(fits.recipe, problem).preprocessor.apply(problem.x[:9])
    tested = with_noise(test, problem.test_noise)
    assert issparse(fits.data.x)
    noisy = tested.toarray() if kind == "test_features" else problem.features()
    assert noisy[:, :2].all()

    monkeypatch.setattr(memory, "host_bytes", lambda: 7 * ROWS * WIDTH)
    assert main(flags) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "feature noise is dense by definition" in line
    assert f" x {WIDTH:,} cells" in line


def test_a_folder_from_before_the_sparse_path_carries_on_with_its_scaling(words, tmp_path, capsys):
    def run(folder, repeats):
        method = "--methods=sklearn.naive_bayes.MultinomialNB"
        flags = [method, "--noise=0", f"--repeats={repeats}", f"--out={tmp_path / folder}"]
        assert main([*words, *flags]) == 0
        return results(tmp_path / folder)["brier"].to_numpy()

    run("old", 1)
    [path] = tmp_path.rglob("data.json")
    path.write_text(json.dumps({"sha256": json.loads(path.read_text())["sha256"]}))
    resumed = run("old", 2)
    assert "scale each column separately" in capsys.readouterr().err
    anew = run("new", 2)
    assert resumed[0] == anew[0]
    assert resumed[1] != pytest.approx(anew[1], rel=0.01)

    asked = ["--methods=br,br:scaling=sparse", "--noise=0", f"--out={tmp_path / 'old'}"]
    sweep = load_sweep(config(*words, *asked))
    with pytest.warns(Notice, match="scale each column separately"):
        sweep = match_stored_results(sweep, Store(tmp_path / "old"))
    assert [sweep.recipe(pair).preprocessing.scaling for pair in sweep.pairs] == ["dense", "sparse"]
