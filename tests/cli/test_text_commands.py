import json

import numpy as np
import pandas as pd
import pytest

import mlgcn
from experiments.main import main as experiment
from mlgcn.cli.main import main

COLUMNS = ["--tags=tags", "--id=id", "--text=text"]


@pytest.fixture
def run(make_tickets, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make_tickets().to_csv("train.csv", index=False)
    make_tickets(50, seed=1).to_csv("test.csv", index=False)

    def run(*arguments, status=0):
        assert main(arguments) == status
        return "".join(capsys.readouterr())

    return run


def test_the_best_method_is_saved_and_evaluated(run, tmp_path):
    methods = "--method=prior,br:C=100:threshold=precision:0.9"
    printed = run("fit", "train.csv", *COLUMNS, "--model=m.npz", methods)
    assert "br:C=100:threshold=precision:0.9 has the best average_precision" in printed
    assert "What each --threshold would give" in printed
    assert mlgcn.load("m.npz").threshold == "precision:0.9"

    outputs = ["--out=s.json", "--details=d.json", "--curves=c.csv"]
    assert "Scores on 50 rows" in run("evaluate", "test.csv", "--model=m.npz", *outputs)
    scores, details = (json.loads((tmp_path / f"{name}.json").read_text()) for name in "sd")
    assert (
        scores
        == details["metrics"]
        == mlgcn.evaluate_model(mlgcn.load("m.npz"), "test.csv").metrics
    )
    assert scores["micro_precision"] > 0.88 > details["prior"]["micro_precision"]
    assert set(pd.read_csv("c.csv")["tag"]) == details["per_label"].keys()
    run("evaluate", "test.csv", "--model=m.npz", "--curves=c.png")
    assert (tmp_path / "c.png").read_bytes().startswith(b"\x89PNG")
    assert "is no file of curves" in run(
        "evaluate", "test.csv", "--model=m.npz", "--curves=train.csv", status=1
    )


def test_evaluate_splits_tags_as_fit_was_told_to(run, tmp_path):
    for name in ("train.csv", "test.csv"):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace(";", "/"))
    run("fit", "train.csv", *COLUMNS, "--tag_delimiter=/", "--method=prior", "--model=m.npz")
    assert "never saw" not in run("evaluate", "test.csv", "--model=m.npz")


def test_curves_say_when_the_font_lacks_a_tags_letters(run, tmp_path):
    path = tmp_path / "train.csv"
    path.write_text(path.read_text().replace("billing", "請求"), "utf-8")
    run("fit", "train.csv", *COLUMNS, "--method=prior", "--model=m.npz")
    assert "font lacks" in run("evaluate", "train.csv", "--model=m.npz", "--curves=c.png")


def test_an_audit_by_gcn_plus_shows_the_neighbours_that_disagree(run):
    frame = pd.read_csv("train.csv", keep_default_na=False).set_index("id")
    wrong = frame.index[frame["tags"] == "billing"][0]
    frame.loc[wrong, ["text", "tags"]] = "=" + frame.loc[wrong, "text"], ""
    frame.to_csv("train.csv")
    run("audit", "train.csv", *COLUMNS, "--out=suspects.csv", "--top=5")
    suspects = pd.read_csv("suspects.csv")
    assert np.all(np.diff(abs(suspects["given"] - suspects["score"])) <= 0)
    first = suspects.iloc[0]
    assert first[:3].tolist() == [wrong, "billing", 0]
    assert first["row_text"].startswith("'=")
    neighbours = frame.loc[first["neighbours"].split("; ")]
    assert neighbours["tags"].str.contains("billing").all()
    assert first["neighbour_text"] == neighbours["text"].iloc[0]


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--threshold=precision:90", "precision:0.9"),
        ("--metric=micro_f1", "give several"),
        ("--method=br,nothing", "unknown method"),
        ("--text=txet", "no column 'txet'"),
    ],
)
def test_a_wrong_flag_is_one_line(run, flag, cause):
    [line] = run("fit", "train.csv", *COLUMNS, "--model=m.npz", flag, status=1).splitlines()
    assert cause in line


def test_the_runner_takes_text_without_feature_noise(run, capsys):
    flags = ["--dataset=train.csv", *COLUMNS, "--methods=br:C=100", "--repeats=2", "--out=out"]
    assert experiment(flags) == 0
    results = pd.read_csv("out/results.csv")
    assert results["noise"].tolist() == [0, 0]
    assert results["micro_f1"].min() > 0.9
    assert experiment([*flags, "--noise=0.1"]) == 1
    assert "only numbers take feature noise" in capsys.readouterr().err
    assert "text" in run("describe", "train.csv", *COLUMNS, "--plot=graph.png")
