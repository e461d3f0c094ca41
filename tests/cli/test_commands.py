import numpy as np
import openpyxl
import pandas as pd
import pytest

import mlgcn
from mlgcn.cli.main import main

TAGS = np.array(["cat", "dog", "NA", "=SUM(1)"])
GCN = "--method=gcn:epochs=40:hidden=8"


@pytest.fixture
def table(make_problem, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = make_problem()
    table = pd.DataFrame(x, columns=list("abcde")).astype(float).round(4)
    table.insert(0, "id", ["=1+1", *(f"{i:03}" for i in range(1, 60))])
    table["tags"] = ["; ".join(TAGS[row == 1]) for row in y]
    table.to_csv("train.csv", index=False)
    return table


def run(capsys, *arguments):
    status = main(arguments)
    return status, *capsys.readouterr()


def fit(capsys, *arguments):
    status, out, err = run(
        capsys, "fit", "train.csv", "--tags=tags", "--id=id", "--model=m.npz", *arguments
    )
    assert status == 0, err
    return out


def predict(capsys, source, *arguments):
    status, _, err = run(capsys, "predict", source, "--model=m.npz", "--out=p.csv", *arguments)
    assert status == 0, err
    return pd.read_csv("p.csv", dtype={"id": str}, keep_default_na=False), err


def test_from_a_file_of_tags_to_explained_predictions(table, capsys):
    out = fit(capsys, GCN, "--keep_rows")
    for word in ("12 held-out rows", "prior", "hamming_loss", "dog", "on 60 rows"):
        assert word in out

    table.drop(columns="tags").iloc[:, ::-1].to_csv("new.csv", index=False)
    predicted, notes = predict(capsys, "new.csv", "--explain=why.csv")
    model = mlgcn.load("m.npz")
    assert list(predicted) == ["id", "tags", *(f"score_{name}" for name in model.label_names_)]
    assert sorted(model.label_names_) == sorted(TAGS)
    assert predicted["id"].tolist() == ["'=1+1", *table["id"][1:]]
    assert "apostrophe" in notes
    assert not predicted["tags"].str.startswith("=").any()
    np.testing.assert_allclose(
        predicted.iloc[:, 2:], model.predict_proba(table[list("abcde")]), atol=1e-6
    )
    expected = [
        ";".join(np.array(model.label_names_)[row == 1])
        for row in model.predict(table[list("abcde")])
    ]
    assert predicted["tags"].str.lstrip("'").tolist() == expected
    assert predict(capsys, "train.csv")[0].equals(predicted)

    why = pd.read_csv("why.csv", dtype={"id": str, "training_id": str}, keep_default_na=False)
    np.testing.assert_allclose(why.groupby("id")["weight"].sum(), 1, atol=1e-5)
    nearest = why[why["id"] == "007"].iloc[0]
    assert (nearest["training_id"], nearest["training_row"]) == ("007", 9)
    assert set(nearest["training_tags"].lstrip("'").split(";")) == set(table["tags"][7].split("; "))


def test_a_workbook_keeps_ids_exactly_and_as_text(table, capsys):
    fit(capsys, "--method=br")
    assert run(capsys, "predict", "train.csv", "--model=m.npz", "--out=p.xlsx")[0] == 0
    cells = openpyxl.load_workbook("p.xlsx").active["A"][1:]
    assert [cell.value for cell in cells] == table["id"].tolist()
    assert {cell.data_type for cell in cells} == {"s"}


def test_decision_rules(table, capsys):
    fit(capsys, "--method=br", "--threshold=0.99")
    assert "60 of 60 rows got no tag" in predict(capsys, "train.csv")[1]
    assert predict(capsys, "train.csv", "--at_least_one")[0]["tags"].str.fullmatch("[^;]+").all()
    assert (predict(capsys, "train.csv", "--top_k=2")[0]["tags"].str.count(";") == 1).all()


def test_the_hold_out_fit_and_the_final_fit_compile_once(make_problem, tmp_path, compilations):
    x, y = make_problem(n=170)  # The 136 training rows would be padded to a smaller size alone.
    np.savez(tmp_path / "data.npz", x=x, y=y)
    command = ["fit", str(tmp_path / "data.npz"), f"--model={tmp_path / 'm.npz'}"]
    with compilations() as compiled:
        assert main([*command, "--method=gcn:epochs=3", "--threshold=tuned"]) == 0
    assert sum("jit(_fit)" in line for line in compiled) == 1


def test_a_blank_cell_gets_one_notice(table, capsys):
    table.loc[3, "b"] = np.nan
    table.to_csv("train.csv", index=False)
    _, _, err = run(
        capsys, "fit", "train.csv", "--tags=tags", "--id=id", "--model=m.npz", "--method=br"
    )
    assert err.count("filled 1 missing feature cell ") == 1
    assert predict(capsys, "train.csv")[1].count("filled 1 missing feature cell ") == 1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict short.csv --model=m.npz --out=p.csv", "'c'"),
        ("predict train.csv --model=m.npz --out=./train.csv", "would replace"),
        ("predict copy.csv --model=m.npz --out=train.csv", "is no table of predictions"),
        ("predict train.csv --model=m.npz --out=p.csv --threshold=30", "0 to 1"),
        ("fit train.csv --tags=tags --model=data.npz", "is no model that mlgcn wrote"),
        ("predict train.csv --model=m.npz --out=link.csv", "would replace"),
        ("predict train.csv --model=m.npz --out=nowhere/p.csv", "folder is missing"),
        ("predict train.csv --model=m.npz --out=p.csv --explain=e.csv", "only graph methods"),
        ("predict train.csv --model=train.csv --out=p.csv", "not an mlgcn model"),
        ("predict train.csv --model=absent.npz --out=p.csv", "absent.npz"),
        ("fit train.csv --model=n.npz", "--tags"),
        ("fit train.csv --tags=tags --model=n.npz --method=gnc", "did you mean 'gcn'"),
        (
            "fit train.csv --tags=tags --model=n.npz --method=gcn:k=99",
            "k=99 is too large for 60 rows",
        ),
        ("fit train.csv --tags=tags", "--model"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(table, capsys, tmp_path, command, message):
    fit(capsys, "--method=prior")
    table.drop(columns="c").to_csv("short.csv", index=False)
    table.to_csv("copy.csv", index=False)
    np.savez("data.npz", x=np.eye(2))
    (tmp_path / "link.csv").symlink_to("train.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, err = run(capsys, *command.split())
    [line] = [line for line in err.splitlines() if not line.startswith("note:")]
    assert status == 1
    assert line.startswith("error:")
    assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_describe_counts_and_draws(table, capsys, tmp_path):
    table["tags"] = ["cat; $rare^$"] * 3 + ["cat"] * 27 + ["dog"] * 30
    table.loc[30:, "a"] += 9
    table[["c", "d", "e"]] = 0
    table.loc[:1, "b"] = np.nan
    table.to_csv("train.csv", index=False)
    status, out, _ = run(
        capsys, "describe", "train.csv", "--tags=tags", "--id=id", "--plot=graph.png"
    )
    assert status == 0
    assert all(
        text in out
        for text in (
            "60 rows, 5 features, 3 labels",
            "1.050 labels",
            "$rare^$ (3)",
            "2: b (2)",
            "0, and 0 partly",
        )
    )
    assert (tmp_path / "graph.png").read_bytes().startswith(b"\x89PNG")


def test_a_file_without_labels_can_be_predicted_but_not_fitted(
    formats_dir, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    unlabelled = str(formats_dir / "Music_missing.arff")
    assert "every label is unknown" in run(capsys, "fit", unlabelled, "--model=m.npz")[2]
    assert (
        run(capsys, "fit", str(formats_dir / "Music-test.arff"), "--model=m.npz", "--method=br")[0]
        == 0
    )
    assert predict(capsys, unlabelled)[0].shape == (592, 8)


def test_tuning_shows_its_choice_and_saves_it(table, capsys):
    out = fit(capsys, "--method=br:C=0.001/30", "--tune", "--tune_metric=micro_f1")
    assert "it tried 2 points" in out
    model = mlgcn.load("m.npz")
    assert (model.C, model.best_params_) == (30, {"C": 30})


@pytest.mark.parametrize("flag", ["--method=br:C=1/2", "--tune_metric=micro_f1"])
def test_a_grid_or_a_metric_without_tuning_is_refused(table, capsys, flag):
    status, _, err = run(capsys, "fit", "train.csv", "--tags=tags", "--model=m.npz", flag)
    assert status
    assert "needs --tune" in err


def test_a_threshold_flag_replaces_thresholds_that_were_set_by_hand(table, capsys):
    fit(capsys, "--method=br", "--threshold=0.5")
    as_fitted, model = predict(capsys, "train.csv")[0], mlgcn.load("m.npz")
    model.thresholds_ = 1
    mlgcn.save(model, "m.npz")
    assert not predict(capsys, "train.csv")[0].equals(as_fitted)
    assert predict(capsys, "train.csv", "--threshold=0.5")[0].equals(as_fitted)
