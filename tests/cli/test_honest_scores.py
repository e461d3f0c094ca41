"""Files on which a careless hold-out prints a good score for a bad model."""

import re

import numpy as np
import pandas as pd
import pytest

from experiments.main import main as experiment
from mlgcn.cli.main import main

RNG = np.random.RandomState(0)
PLOTS, COINS = RNG.uniform(size=(120, 6)), RNG.randint(2, size=(120, 3))


@pytest.fixture
def fit(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(x, y, *flags, **columns):
        parts = [pd.DataFrame(x).add_prefix("f"), pd.DataFrame(y).add_prefix("is_")]
        pd.concat(parts, axis=1).assign(**columns).to_csv("data.csv", index=False)
        assert main(["fit", "data.csv", "--labels=is_*", "--model=m.npz", *flags]) == 0
        out, err = capsys.readouterr()
        rows = re.findall(r"^(\w+) +([\d.]+) +([\d.]+) +(?:lower|higher)", out, re.MULTILINE)
        return {name: (float(ours), float(prior)) for name, ours, prior in rows}, out + err

    return run


def test_near_copies_stay_on_one_side(fit, capsys):
    x, y = np.vstack([PLOTS, PLOTS.round(2)]), np.vstack([COINS, COINS])
    scores, printed = fit(x, y, "--method=mlknn:k=1")
    assert scores["hamming_loss"][0] > 0.35
    assert "found 120 duplicate or near-duplicate rows" in printed
    assert experiment(["--dataset=data.csv", "--labels=is_*", "--methods=prior"]) == 0
    assert "found 120 duplicate or near-duplicate rows" in capsys.readouterr().err


@pytest.mark.parametrize(("flag", "is_honest"), [("id", True), ("group", True), ("ignore", False)])
def test_a_subjects_rows_stay_on_one_side_in_the_command_and_the_runner(fit, flag, is_honest):
    plots = np.arange(600) // 5
    x, flags = PLOTS[plots] + 0.06 * RNG.standard_normal((600, 6)), [f"--{flag}=plot"]
    scores, _ = fit(x, COINS[plots], "--method=mlknn:k=3", *flags, plot=[f"p{p}" for p in plots])
    flags += ["--dataset=data.csv", "--labels=is_*", "--methods=mlknn:k=3", "--noise=0"]
    assert experiment([*flags, "--repeats=3", "--out=out"]) == 0
    losses = scores["hamming_loss"][0], pd.read_csv("out/results.csv")["hamming_loss"].mean()
    assert min(losses) > 0.35 if is_honest else max(losses) < 0.15


def test_grouped_and_ungrouped_results_are_never_mixed(fit, capsys):
    fit(PLOTS, COINS, "--method=prior", plot=np.arange(120) // 3)
    flags = ["--dataset=data.csv", "--labels=is_*", "--methods=prior", "--out=out"]
    assert [experiment([*flags, f"--{flag}=plot"]) for flag in ("ignore", "group")] == [0, 1]
    assert "grouped in another way" in capsys.readouterr().err


def test_a_folder_that_was_made_without_implied_groups_carries_on_with_a_notice(fit, capsys):
    fit(PLOTS, COINS, "--method=prior", plot=np.arange(120) // 3)
    flags = ["--dataset=data.csv", "--labels=is_*", "--methods=prior", "--noise=0"]
    assert experiment([*flags, "--ignore=plot", "--out=old", "--repeats=1"]) == 0
    assert experiment([*flags, "--id=plot", "--out=old"]) == 0
    assert "split rows that share an id" in capsys.readouterr().err
    assert experiment([*flags, "--ignore=plot", "--out=whole"]) == 0
    losses = [pd.read_csv(f"{name}/results.csv")["hamming_loss"] for name in ("old", "whole")]
    pd.testing.assert_series_equal(*losses)


def test_absent_labels_earn_nothing_and_are_counted(fit):
    scores, printed = fit(PLOTS[:40], np.eye(40, dtype=int), "--method=br")
    assert scores["macro_f1_present"][0] == 0
    assert "over the 8 of 40 labels with a positive" in printed


def test_the_prior_is_not_weakened_by_the_decision_rule(fit):
    y = (RNG.uniform(size=(120, 3)) < 0.2).astype(int)
    plain, tuned = (fit(PLOTS, y, "--method=br", *flags) for flags in ([], ["--threshold=tuned"]))
    assert [prior for _, prior in plain[0].values()] == [prior for _, prior in tuned[0].values()]
    assert tuned[0]["hamming_loss"][1] < 0.3 < tuned[0]["micro_f1"][1] + 0.05


def test_constant_labels_and_wild_cells_get_one_notice_each(fit, capsys):
    x, y = PLOTS.copy(), np.column_stack([PLOTS[:, 0] > 0.5, [[0, 1]] * 120]).astype(int)
    x[7, 2] = -9999
    printed = fit(x, y, "--method=br")[1]
    assert printed.count("only one value") == printed.count("range of 'f2'") == 1
    assert "given that value: 'is_1', 'is_2'\n" in printed
    assert main(["predict", "data.csv", "--model=m.npz", "--out=p.csv"]) == 0
    assert "range of 'f2'" in capsys.readouterr().err
    assert "range of" not in fit(x, y, "--method=br", "--norobust")[1]
