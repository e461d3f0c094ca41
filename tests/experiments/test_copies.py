"""The runner on a user's file that holds copies of its rows."""

import json

import numpy as np
import pandas as pd
import pytest

from experiments.main import main
from experiments.protocol import Protocol
from experiments.results import read_answers
from experiments.sweep import load_sweep
from tests.experiments.runs import config, results

ROWS = 30


@pytest.fixture
def twice(make_problem, tmp_path):
    """The flags of a file in which row i + ROWS is nearly row i."""
    x, y = make_problem(ROWS)
    np.savez(tmp_path / "twice.npz", x=np.vstack([x, x.round(3)]), y=np.vstack([y, y]))
    return [f"--dataset={tmp_path / 'twice.npz'}", "--noise=0", f"--out={tmp_path / 'out'}"]


def separates_copies(test_rows):
    return 2 * len(set(test_rows % ROWS)) != len(test_rows)


@pytest.mark.parametrize(
    "flags", ["", "--stratified", "--test_share=0.5", "--folds=4", "--folds=3 --stratified"]
)
def test_no_drawn_split_separates_copies(twice, flags):
    splits = load_sweep(config(*twice, *flags.split())).splits["twice"]
    assert not any(separates_copies(split.test) for split in splits)


def test_a_file_without_copies_is_split_as_the_protocol_says(toy):
    for repeat, split in enumerate(load_sweep(config(*toy)).splits["toy"]):
        order = np.random.RandomState(repeat).permutation(60)
        assert [*split.train, *split.test] == list(order)


def test_the_catalogue_is_not_searched_for_copies(monkeypatch):
    monkeypatch.delattr("experiments.sweep.find_groups")
    sweep = load_sweep(config("--dataset=synthetic:rows=60", "--repeats=1"))
    [[split]] = sweep.splits.values()
    assert list(split.test) == list(Protocol().splits(np.zeros((60, 1)), 1)[0].test)


@pytest.mark.usefixtures("no_figures")
def test_the_report_says_that_copies_stay_together(twice, tmp_path, capsys):
    assert main([*twice, "--methods=prior,prior:top_k=1", "--repeats=1"]) == 0
    page = (tmp_path / "out/report/report.md").read_text()
    assert "with copies kept together" in capsys.readouterr().out
    assert ("30 rows of twice" in page, "too good" in page) == (True, False)


@pytest.mark.usefixtures("no_figures")
def test_a_given_split_is_kept_and_its_leak_is_counted(make_problem, tmp_path, capsys):
    x, y = make_problem()
    x[-5:] = x[:5]
    np.savez(tmp_path / "train.npz", x=x[:48], y=y[:48])
    np.savez(tmp_path / "test.npz", x=x[48:], y=y[48:])
    flags = [f"--dataset={tmp_path / 'train.npz'}", f"--test_file={tmp_path / 'test.npz'}"]
    flags += ["--methods=prior,prior:top_k=1", "--repeats=1", "--noise=0"]
    assert main([*flags, f"--out={tmp_path}"]) == 0
    assert list(read_answers(tmp_path, "train", "prior").rows) == list(range(48, 60))
    for text in (capsys.readouterr().out, (tmp_path / "report/report.md").read_text()):
        assert "the given split has 5 test rows with a duplicate" in text


def test_a_given_split_that_divides_groups_says_so(make_problem, tmp_path, capsys):
    table = pd.DataFrame(np.hstack(make_problem())).add_prefix("c")
    table.insert(0, "patient", np.arange(60) // 5)
    table.insert(0, "part", ["train"] * 47 + ["test"] * 13)
    table.to_csv(tmp_path / "own.csv", index=False)
    flags = [f"--dataset={tmp_path / 'own.csv'}", "--labels=-4", "--split_column=part"]
    flags += ["--group=patient", "--methods=prior", "--repeats=1", "--noise=0"]
    assert main([*flags, f"--out={tmp_path}"]) == 0
    printed = capsys.readouterr().out
    assert ("3 test rows whose group" in printed, "duplicate" in printed) == (True, False)


def test_an_older_folder_keeps_its_splits_and_says_what_they_leak(twice, tmp_path, capsys):
    flags, out = [*twice, "--methods=prior"], tmp_path / "out"
    assert main([*flags, "--repeats=1", "--nogroup_copies"]) == 0
    (out / "cells/contents.json").unlink()
    manifest = json.loads((out / "cells/twice/data.json").read_text())
    del manifest["copies_sha256"]
    (out / "cells/twice/data.json").write_text(json.dumps(manifest))
    capsys.readouterr()

    assert main([*flags, "--repeats=2"]) == 0
    printed = capsys.readouterr()
    assert ("split copies of a row" in printed.err, "too good" in printed.out) == (True, True)
    tested = read_answers(out, "twice", "prior", repeat=1).rows
    assert list(tested) == list(np.random.RandomState(1).permutation(60)[48:])


def test_a_folder_keeps_its_groups_when_others_would_be_found(twice, tmp_path, monkeypatch, capsys):
    flags, out = [*twice, "--methods=prior"], tmp_path / "out"
    assert main([*flags, "--repeats=1"]) == 0
    monkeypatch.setattr("experiments.sweep.find_groups", lambda *_, **__: np.arange(60) // 2)
    assert main([*flags, "--repeats=2"]) == 0
    assert not separates_copies(read_answers(out, "twice", "prior", repeat=1).rows)

    assert main([*flags, "--repeats=3", "--nogroup_copies"]) == 1
    np.save(out / "cells/twice/copies.npy", np.arange(60) // 3)
    assert main([*flags, "--repeats=3"]) == 1
    assert capsys.readouterr().err.count("this run would split them otherwise") == 2
    assert len(results(out)) == 2


def test_too_few_different_rows_are_refused_with_a_way_out(twice, capsys):
    flags = [*twice, "--methods=prior", "--folds=31", "--shard=0/31"]
    assert main(flags) == 1
    assert "30 groups of rows, too few for 31 parts" in capsys.readouterr().err
    assert main([*flags, "--nogroup_copies"]) == 0
