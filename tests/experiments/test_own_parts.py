"""What a researcher brings to the runner: a graph, a method that uses it, a metric and noise."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments.main import main
from experiments.results import read_answers, read_training
from mlgcn import InputError
from mlgcn.testing import check_method
from tests.graphs import N, communities

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")
SIGN = "sign.SIGN:epochs=80:hidden=8:learning_rate=0.1"
MINE = """
import numpy as np

def error(y, scores, predicted):
    return np.mean(abs(y - scores))

error.lower_is_better = True

def undirected(y, scores, predicted):
    return 0

def single_positive(rng, y, level):
    kept = (y * rng.uniform(size=y.shape)).argmax(axis=1)
    return np.where(np.arange(y.shape[1]) == kept[:, None], y, np.nan)

def blank(rng, x, level):
    return 0 * x

blank.corrupts = "test_features"

def broken(rng, y, level):
    return y + 1
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    shutil.copy(Path(__file__).parents[2] / "docs" / "examples" / "sign.py", tmp_path)
    Path("mine.py").write_text(MINE)
    yield
    for name in ("mine", "sign"):
        sys.modules.pop(name, None)


def write_graph(y):
    x, _, pairs = communities()
    part = np.where(np.arange(N) % 4, "train", "test")
    columns = [pd.DataFrame(x).add_prefix("f"), pd.DataFrame(y).add_prefix("is_")]
    pd.concat(columns, axis=1).assign(part=part).to_csv("nodes.csv", index=False)
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv("edges.csv", index=False)
    return ["--dataset=nodes.csv", "--labels=is_*", "--edges=edges.csv", "--noise=0"]


def results(out="out"):
    return pd.read_csv(f"{out}/results.csv")


def edit(old, new):
    Path("mine.py").write_text(MINE.replace(old, new))
    sys.modules.pop("mine", None)


@pytest.mark.parametrize("split", [["--repeats=3"], ["--folds=3", "--stratified", "--tune"]])
def test_edges_follow_their_rows_through_every_split(split, capsys):
    flags = [*write_graph(communities()[1]), "--ignore=part", "--methods=label_propagation,br"]
    assert main([*flags, *split, "--out=out", "--noreport"]) == 0
    means = results().groupby("method")["average_precision"].mean()
    assert means["label_propagation"] > 0.97 > 0.85 > means["br"]
    printed = capsys.readouterr().out
    assert "label_propagation*" in printed
    assert "br*" not in printed


@pytest.mark.parametrize(
    "method",
    [
        "label_propagation:tune=true:threshold=tuned",
        pytest.param("gcn_plus:threshold=tuned", marks=pytest.mark.slow),
        pytest.param("sage:epochs=12:hidden=8:patience=3", marks=pytest.mark.slow),
    ],
)
def test_no_test_label_reaches_any_score(method):
    y, found = communities()[1], []
    for out, labels in {
        "true": y,
        "flipped": np.where(np.arange(N)[:, None] % 4, y, 1 - y),
    }.items():
        flags = [*write_graph(labels), "--split_column=part", "--repeats=1", f"--out={out}"]
        assert main([*flags, f"--methods={method}"]) == 0
        found.append(read_answers(out, "nodes", method))
    np.testing.assert_array_equal(found[0].y, 1 - found[1].y)
    np.testing.assert_array_equal(found[0].scores, found[1].scores)
    np.testing.assert_array_equal(found[0].predicted, found[1].predicted)


def test_the_example_with_edges_runs_and_its_training_is_stored_and_drawn():
    flags = [*write_graph(communities()[1]), "--split_column=part", "--repeats=2", "--out=out"]
    assert main([*flags, f"--methods={SIGN},prior", "--metrics=micro_f1"]) == 0
    info = read_training("out", "nodes", SIGN, repeat=1)
    assert len(info.losses) == len(info.diagnostics["validation_loss"]) == info.steps
    assert info.losses[-1] < info.losses[0]
    assert info.diagnostics["best_step"] == info.diagnostics["validation_loss"].argmin() + 1
    assert "weight_norm" in Path("out/report/report.md").read_text()
    assert Path("out/report/figures/training.png").exists()
    with pytest.raises(InputError, match="but not its training"):
        read_training("out", "nodes", "prior")


@pytest.mark.slow
def test_the_example_with_edges_keeps_the_contract():
    from sign import SIGN

    check_method(SIGN(epochs=12, hidden=8))


@pytest.mark.usefixtures("no_figures")
def test_a_metric_by_import_path_is_stored_reported_and_computed_again_after_an_edit(toy):
    flags = [*toy[:-1], "--methods=prior,br", "--out=out"]
    assert main([*flags, "--metrics=mine.error,micro_f1"]) == 0
    answers, before = read_answers("out", "toy", "br"), results()
    assert before["mine.error"][0] == pytest.approx(np.mean(abs(answers.y - answers.scores)))
    assert "lower is better" in Path("out/report/tables/scores_mine-error_noise_0.tex").read_text()

    edit("np.mean(abs", "-2 * np.mean(abs")
    assert main(["--out=out", "--nocompute", "--metrics=mine.error"]) == 0
    assert main(flags) == 0
    np.testing.assert_allclose(results()["mine.error"], -2 * before["mine.error"], rtol=1e-5)
    assert results()["fit_seconds"].equals(before["fit_seconds"])


def test_noise_by_import_path_corrupts_what_it_says_and_is_part_of_the_protocol(toy, capsys):
    flags = [*toy, "--methods=prior,lp", "--noise_kind=mine.single_positive", "--out=out"]
    assert main([*flags, "--noise=0,1"]) == 0
    assert "lp^" in capsys.readouterr().out
    clean, noisy = (read_answers("out", "toy", "prior", noise=level) for level in (0, 1))
    np.testing.assert_array_equal(clean.y, noisy.y)
    assert noisy.scores.mean() > 0.8 > clean.scores.mean()

    assert main([*toy, "--methods=br", "--noise_kind=mine.blank", "--out=blank"]) == 0
    assert not np.ptp(read_answers("blank", "toy", "br", noise=0.1).scores, axis=0).any()

    edit("argmax", "argmin")
    assert main(flags) != 0
    assert "before the source code of their noise changed" in capsys.readouterr().err
    Path("mine.py").unlink()
    sys.modules.pop("mine")
    assert main(["--out=out", "--nocompute", "--noreport"]) == 0


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--metrics=mine.undirected", "undirected.lower_is_better = True"),
        ("--metrics=mine.absent", "cannot import mine.absent"),
        ("--noise_kind=mine.broken", "the result of mine.broken holds 2"),
    ],
)
def test_a_faulty_function_gets_one_line(toy, flag, message, capsys):
    assert main([*toy, "--methods=prior", "--out=out", flag]) != 0
    assert message in capsys.readouterr().err
