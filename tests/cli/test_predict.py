import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlgcn
from experiments.benchmarks.timing.measure import run_module
from mlgcn.cli.main import main
from mlgcn.runtime import console

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")

COLUMNS = ["--tags=tags", "--id=id", "--text=text", "--method=br"]


@pytest.fixture(scope="module")
def saved(make_tickets, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    make_tickets().to_csv(folder / "train.csv", index=False)
    flags = [*COLUMNS, "--threshold=0.9", f"--model={folder}/m.npz"]
    assert main(["fit", f"{folder}/train.csv", *flags]) == 0
    return folder / "m.npz"


@pytest.fixture
def new(make_tickets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mlgcn.data.readers.delimited.PART_ROWS", 60)
    rows = make_tickets(200, seed=1).drop(columns="tags")
    rows["days"] = rows["days"].mask(rows.index % 10 == 0)
    rows.to_csv("new.csv", index=False)
    return rows


@pytest.fixture
def predict(saved, new, capsys):
    def predict(*flags, status=0):
        assert main(["predict", "new.csv", f"--model={saved}", *flags]) == status
        return "".join(capsys.readouterr())

    return predict


def test_parquet_and_json_lines_hold_lists_of_tags_and_the_scores(predict, saved, new):
    model = mlgcn.load(saved)
    for _ in range(2):  # The second time replaces the first.
        printed = predict("--out=p.parquet") + predict("--out=p.jsonl")
    assert printed.count("filled 20 missing feature cells") == 2
    for table in (pd.read_parquet("p.parquet"), pd.read_json("p.jsonl", lines=True)):
        assert table["id"].tolist() == new["id"].tolist()
        assert list(map(list, table["tags"])) == model.predict_tags(new)
        scores = table[[f"score_{name}" for name in model.label_names_]]
        np.testing.assert_allclose(scores, model.predict_proba(new), atol=1e-6)


def test_a_table_without_scores_is_never_taken_for_an_earlier_output(predict):
    predict("--out=p.jsonl", "--noscores")
    assert list(json.loads(Path("p.jsonl").read_text().splitlines()[0])) == ["id", "tags"]
    assert "--force" in predict("--out=p.jsonl", "--noscores", status=1)


def test_the_words_are_those_of_the_estimator(predict, saved, new):
    predict("--out=p.csv", "--words=why.csv", "--top=2")
    reasons = zip(new["id"], mlgcn.load(saved).explain_tags(new, top=2), strict=True)
    expected = [[id, tag, *term] for id, of in reasons for tag in of for term in of[tag]]
    expected = pd.DataFrame(expected, columns=["id", "tag", "term", "weight"])
    pd.testing.assert_frame_equal(pd.read_csv("why.csv"), expected, atol=1e-4)
    predict("--out=p.csv", "--words=why.parquet", "--threshold=1")
    assert pd.read_parquet("why.parquet").shape == (0, 4)


@pytest.mark.parametrize("rule", ["precision:0.9", "Tuned"])
def test_a_rule_gives_the_tags_of_a_fit_with_that_rule(predict, saved, rule):
    flags = [*COLUMNS, f"--threshold={rule}", "--model=again.npz"]
    assert main(["fit", str(saved.with_name("train.csv")), *flags]) == 0
    assert main(["predict", "new.csv", "--model=again.npz", "--out=fitted.csv"]) == 0
    predict("--out=switched.csv", f"--threshold={rule}")
    predict("--out=saved.csv")
    fitted, switched, own = (Path(f"{n}.csv").read_text() for n in ("fitted", "switched", "saved"))
    assert fitted == switched != own


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "parquet"])
def test_a_bad_last_row_leaves_every_output_as_it_was(predict, suffix):
    flags = [f"--out=p.{suffix}", f"--words=why.{suffix}"]
    predict(*flags)
    with Path("new.csv").open("a") as file:
        file.write("last,hi,many,pro\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    printed = predict(*flags, status=1)
    assert printed.startswith("error: new.csv: row 202, column 'days'")
    assert printed.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_log_shows_how_much_of_the_file_is_done(predict, monkeypatch):
    monkeypatch.setattr(console, "_SECONDS_BETWEEN_LINES", 0)
    assert "Tagging new.csv: scoring rows, " in predict("--out=p.csv")


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_ten_times_the_rows_take_hardly_more_memory(saved, new, suffix):
    peaks = []
    for n in (8_000, 80_000):
        rows, path = new.iloc[np.arange(n) % len(new)], f"{n}.{suffix}"
        rows = rows.assign(id=range(n), unused=[f"{i:0400}" for i in range(n)])
        if suffix == "jsonl":
            rows.to_json(path, orient="records", lines=True)
        else:
            getattr(rows, f"to_{suffix}")(path, index=False)
        usage = run_module("mlgcn", "predict", path, f"--model={saved}", f"--out=p.{suffix}")
        peaks.append(usage.gigabytes)
    assert peaks[1] < 1.3 * peaks[0]
