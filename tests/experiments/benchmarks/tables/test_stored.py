import json

import pandas as pd
import pytest

from experiments.benchmarks.tables import league, stored
from experiments.benchmarks.tables.comparisons import HEADLINE
from experiments.benchmarks.tables.pages import fill_tables
from experiments.results.store import Result, Store
from experiments.sweep import Cell, Pair
from mlgcn import InputError


def test_the_pages_show_the_stored_runs():
    pages = "".join(page.read_text("utf-8") for page in stored.PAGES)
    assert all(f"<!-- {name} -->" in pages for name in [*stored.TABLES, *league.TABLES])
    assert fill_tables(pages, stored.table) == pages, f"run python -m {stored.__name__} write"


def test_a_folder_is_stored_and_tabled_only_under_its_protocol(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(stored, "STORED", tmp_path)
    folder = Store(tmp_path)
    for method, noise, score in [("gcn_plus", 0.0, 0.3), ("br", 0.0, 0.2), ("br", 0.1, 0.9)]:
        pair = Pair("yeast", method)
        folder.folder_of(*pair).mkdir(parents=True, exist_ok=True)
        folder.put(Result(pair, Cell(noise, 0), dict.fromkeys(HEADLINE, score), 1, 1))
    (folder.cells / "protocol.json").write_text(json.dumps({"seed": 0, "test_share": 0.2}))
    for run in ("rivals", "league"):
        stored.store(run, [tmp_path])

    row = "| All | 2 of 4 (50.0%) | 0.1000 (yeast, `hamming_loss`) |"
    page = fill_tables("Text\n<!-- league summary -->\nstale\n<!-- end -->\n", stored.table)
    assert page.startswith("Text\n")
    assert row in page
    assert "stale" not in page
    stored.compare([tmp_path], "gcn_plus")
    assert row in capsys.readouterr().out
    with pytest.raises(InputError, match=r"test_share=0\.2, and not 0\.4"):
        stored.store("f1", [tmp_path])


def test_a_tuned_run_keeps_its_choices_and_loses_the_grid_in_its_label(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "STORED", tmp_path)
    folder, pair = Store(tmp_path), Pair("yeast", "gcn:weights=uniform:k=5/10/20")
    folder.folder_of(*pair).mkdir(parents=True)
    result = Result(pair, Cell(0.0, 0), dict.fromkeys(HEADLINE, 0.5), 1, 1)
    folder.put(result._replace(chosen={"k": 5}, validation_scores=[0.3, 0.2, 0.1]))
    (folder.cells / "protocol.json").write_text("{}")
    stored.store("graph", [tmp_path])
    [row] = pd.read_csv(tmp_path / "graph.csv").itertuples()
    assert (row.method, row.chosen) == ("gcn:weights=uniform", "k=5")
