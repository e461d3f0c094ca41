import csv

import pytest

from mlgcn.cli import drawing
from mlgcn.cli.main import main
from mlgcn.runtime import memory

ROWS, WIDTH = 120, 10_000


@pytest.fixture
def words(tmp_path, monkeypatch):
    """Writes words.txt, in which each row has the word of its label and one of its own."""
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{i % 2} {i % 2}:1 {80 * i + 2}:1\n" for i in range(ROWS))
    (tmp_path / "words.txt").write_text(f"{ROWS} {WIDTH} 2\n{rows}")


def test_describe_needs_no_room_for_zeros_and_plot_says_that_it_does(words, monkeypatch, capsys):
    monkeypatch.setattr(memory, "host_bytes", lambda: 12 * ROWS * WIDTH)
    monkeypatch.setattr(drawing, "_MOST_SPARSE_CELLS", 1000)
    assert main(["describe", "words.txt", "--plot=graph.png"]) != 0
    out, err = capsys.readouterr()
    assert "120 rows, 10,000 features, 2 labels" in out
    assert "--plot needs dense features" in err.splitlines()[-1]


def test_a_model_of_sparse_rows_predicts_their_labels(words, tmp_path):
    assert main(["fit", "words.txt", "--method=br", "--model=model.npz"]) == 0
    assert main(["predict", "words.txt", "--model=model.npz", "--out=tags.csv"]) == 0
    rows = csv.DictReader((tmp_path / "tags.csv").read_text().splitlines())
    assert [row["tags"] for row in rows] == ["label0", "label1"] * (ROWS // 2)
