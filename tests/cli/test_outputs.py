"""What an output may replace, who may read it, and what it reveals."""

import pickle
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import mlgcn
from mlgcn.cli.main import main
from mlgcn.cli.sheets import write_sheet

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")
COLUMNS = "--tags=tags --id=id --text=text"
WRITERS = {
    "predictions": "predict train.csv --model=m.npz --out={}",
    "audit": f"audit train.csv {COLUMNS} --method=prior --out={{}}",
    "curves": "evaluate train.csv --model=m.npz --curves={}",
    "scores": "evaluate train.csv --model=m.npz --out={}",
    "details": "evaluate train.csv --model=m.npz --details={}",
    "model": f"fit train.csv {COLUMNS} --method=prior --model={{}}",
}


@pytest.fixture
def tickets(make_tickets):
    return make_tickets(30)


@pytest.fixture
def run(tickets, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    tickets.to_csv("train.csv", index=False)

    def run(command, status=0):
        assert main(command.split()) == status
        return "".join(capsys.readouterr())

    run(WRITERS["model"].format("m.npz"))
    return run


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


@pytest.mark.parametrize(
    ("kind", "other", "name"),
    [
        ("predictions", "audit", "a.csv"),
        ("predictions", "curves", "a.xlsx"),
        ("audit", "predictions", "a.tsv"),
        ("scores", "details", "a.json"),
        ("details", "scores", "a.json"),
    ],
)
def test_only_an_earlier_output_of_its_kind_is_replaced_without_force(run, kind, other, name):
    run(WRITERS[other].format(name))
    earlier = Path(name).read_bytes()
    assert "--force" in run(WRITERS[kind].format(name), status=1)
    assert Path(name).read_bytes() == earlier
    run(WRITERS[kind].format(name) + " --force")
    assert Path(name).read_bytes() != earlier
    run(WRITERS[kind].format(name))


@pytest.mark.parametrize(
    ("kind", "name", "content"),
    [
        ("predictions", "labels.csv", b"id,tags\n0,billing\n"),
        ("predictions", "checked.csv", b"id,tags,score_a,my notes\n0,a,0.9,wrong\n"),
        ("predictions", "latin.csv", b"caf\xe9\n"),
        ("audit", "broken.xlsx", b"PK"),
        ("scores", "settings.json", b"{}"),
        ("curves", "photo.png", b"\x89PNG"),
        ("model", "broken.npz", b"PK"),
    ],
)
def test_a_users_file_is_kept(run, kind, name, content):
    Path(name).write_bytes(content)
    [line] = run(WRITERS[kind].format(name), status=1).splitlines()
    assert (name in line, Path(name).read_bytes()) == (True, content)


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_an_earlier_drawing_is_known_by_its_mark(suffix, tmp_path):
    from matplotlib.figure import Figure

    from mlgcn.cli.figures import figure_output, write_figure

    path, kind = tmp_path / f"a.{suffix}", figure_output("drawing of curves")
    write_figure(path, Figure(), kind, dpi=10)
    assert kind.recognises(path)
    assert not figure_output("drawing of the graph").recognises(path)


def test_even_force_does_not_replace_an_input(run):
    assert "would replace" in run(WRITERS["predictions"].format("train.csv --force"), status=1)


def test_save_keeps_a_file_of_data_unless_forced(run):
    model = mlgcn.load("m.npz")
    np.savez("data.npz", x=np.eye(2), header=np.arange(2))
    with pytest.raises(mlgcn.InputError, match="force=True"):
        mlgcn.save(model, "data.npz")
    assert "x" in np.load("data.npz")
    mlgcn.save(model, "data.npz", force=True)
    mlgcn.save(model, "data.npz")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize(("kind", "name"), [("model", "a.npz"), ("predictions", "a.csv")])
@pytest.mark.parametrize("earlier", [0o600, 0o640])
def test_no_output_widens_the_mode_of_the_file_that_it_replaces(run, kind, name, earlier):
    Path(name).touch()
    Path(name).chmod(earlier)
    run(WRITERS[kind].format(name))
    assert mode(name) == earlier


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
@pytest.mark.parametrize("keeps", [False, True])
def test_a_model_holds_ids_and_text_only_on_request_and_says_so(run, tickets, keeps):
    Path("m.npz").chmod(0o644)
    command = f"fit train.csv {COLUMNS} --method=label_propagation --threshold=own --model=m.npz"
    printed = run(command + " --keep_rows" * keeps)
    assert ("id and first 300 characters" in printed) == keeps
    assert "only you can read it" in printed
    model = mlgcn.load("m.npz")
    assert (mode("m.npz"), model.keep_rows) == (0o600, keeps)

    refitted = model.fit(tickets[["text", "days", "plan"]], tickets["tags"])
    text, name = tickets["text"][0].encode(), tickets["id"][29].encode()
    saved = Path("m.npz").read_bytes()
    assert [text in saved, name in saved, text in pickle.dumps(refitted)] == [keeps] * 3

    printed = run("predict train.csv --model=m.npz --out=p.csv --explain=why.csv")
    why = pd.read_csv("why.csv")
    assert (why["training_row"][0], "training_text" in why) == (2, keeps)
    assert ("--keep_rows" in printed, mode("why.csv")) == (not keeps, 0o600)


def test_text_stays_text_in_every_table(tmp_path):
    cells = ["a;=1+1", "a,@b", "\x1b[31mred", "odd \ufffe", "-12"]
    for name in ("a.csv", "a.xlsx"):
        write_sheet(tmp_path / name, ["text"], [[cell] for cell in cells])
    guarded = ["a;'=1+1", "a,'@b", r"\x1b[31mred", r"odd \ufffe", "-12"]
    assert pd.read_csv(tmp_path / "a.csv")["text"].tolist() == guarded
    [_, *rows] = openpyxl.load_workbook(tmp_path / "a.xlsx").active.values
    assert [row[0] for row in rows] == [*cells[:2], *guarded[2:]]


@pytest.mark.skipif(sys.platform != "linux", reason="it uses ulimit")
@pytest.mark.parametrize("rows", [3, 60, 3000])
def test_a_workbook_past_the_limit_on_files_gets_one_line(tmp_path, rows):
    code = f"""
import pathlib, sys
from mlgcn.cli.sheets import write_sheet
from mlgcn.runtime.console import run_command
sys.exit(run_command(lambda: write_sheet(pathlib.Path("a.xlsx"), ["a"], [["b"]] * {rows})))
"""
    command = ["bash", "-c", 'ulimit -f 2; "$0" -c "$1"', sys.executable, code]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "error: cannot write a.xlsx: File too large\n")
    assert not list(tmp_path.iterdir())


def test_a_read_only_output_is_kept(run):
    Path("m.npz").chmod(0o444)
    assert "is read-only" in run(WRITERS["model"].format("m.npz"), status=1)


def test_an_audit_of_text_is_private_and_the_training_file_is_recognised(run):
    run(WRITERS["audit"].format("suspects.csv"))
    assert mode("suspects.csv") == 0o600
    assert "may be the training rows" in run("evaluate train.csv --model=m.npz")


def test_a_model_keeps_no_long_number(tickets, tmp_path):
    texts = (tickets["text"] + " card 4111111111111111").tolist()
    mlgcn.save(mlgcn.make_classifier("prior").fit(texts, tickets["tags"]), tmp_path / "m.npz")
    assert b"card" in (content := (tmp_path / "m.npz").read_bytes())
    assert b"4111111" not in content
