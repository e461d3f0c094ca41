"""`--nocompute`, which reports on a folder without its data or its methods' source."""

import shutil
import sys
from pathlib import Path

import pytest

from experiments import sweep
from experiments.main import main

pytestmark = pytest.mark.usefixtures("no_figures")

MINE = "import mlgcn\nclass Mine(mlgcn.METHODS['prior']): pass\n"


def report_of(folder):
    files = (path for path in (folder / "report").rglob("*.*"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_the_folder_alone_gives_the_report_of_the_run(toy, tmp_path, capsys, monkeypatch):
    out, methods = tmp_path / "out", "--methods=prior,br:C=1/2"
    assert main([*toy, methods, "--noise=0.1,0", "--report", f"--out={out}"]) == 0
    printed, report = capsys.readouterr().out, report_of(out)
    assert Path("report/tables/curve_1_one_error_noise_0.tex") in report
    shutil.rmtree(out / "report")
    monkeypatch.delattr(sweep, "load_dataset")
    assert main([f"--out={out}", "--nocompute"]) == 0
    assert capsys.readouterr().out == printed.partition("\n")[2]
    assert report_of(out) == report


def test_flags_select_among_the_stored_results(stored, capsys):
    flags = ["--dataset=gone/toy.npz", "--methods=br", "--noise=0.1", "--repeats=2"]
    assert main([*flags, f"--out={stored}", "--nocompute"]) == 0
    printed = capsys.readouterr().out
    assert ("2 random" in printed, "prior" in printed) == (True, False)
    assert [line.split()[1] for line in printed.splitlines() if line.startswith("br")] == ["0.1"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--seed=1", "with seed=0, and this run has seed=1"),
        ("--methods=br --tune", "with no tuning"),
        ("--methods=br,cc", "cc on toy: all results are missing"),
        ("--dataset=scene", "holds no such results"),
        ("--repeats=5", "2 of 10 results are missing"),
    ],
)
def test_what_the_folder_does_not_hold_is_an_error(stored, capsys, flags, message):
    assert main([*flags.split(), f"--out={stored}", "--nocompute", "--noreport"]) == 1
    assert message in capsys.readouterr().err


def test_a_folder_without_results_is_left_as_it_is(tmp_path, capsys):
    assert main([f"--out={tmp_path}", "--nocompute"]) == 1
    assert "is not a result folder" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_method_that_was_edited_or_is_gone_is_still_reported(
    toy, tmp_path, monkeypatch, capsys, is_gone
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (source := tmp_path / "reviewed.py").write_text(MINE)
    flags = [*toy, "--methods=reviewed.Mine:top_k=1,prior", f"--out={tmp_path / 'out'}"]
    assert main(flags) == 0
    del sys.modules["reviewed"]
    source.unlink() if is_gone else source.write_text(f"{MINE}# A comment.\n")
    capsys.readouterr()
    for given in (flags[-1:], flags):
        assert main([*given, "--nocompute", "--noreport"]) == 0
        assert "reviewed.Mine:top_k=1 " in capsys.readouterr().out
    sys.modules.pop("reviewed", None)


def test_one_name_with_two_meanings_gets_a_warning(toy, stored, tmp_path, capsys):
    shutil.copy(tmp_path / "toy.npz", tmp_path / "other.npz")
    other = [f"--dataset={tmp_path / 'other.npz'}", "--methods=br", "--tune", "--repeats=1"]
    assert main([*toy, *other, "--noise=0", f"--out={stored}"]) == 0
    assert "Warning" not in capsys.readouterr().out
    assert main([f"--out={stored}", "--nocompute"]) == 0
    assert "br differs in tune between toy and other" in (stored / "report/report.md").read_text()
