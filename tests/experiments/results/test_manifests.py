import sys
import types

import numpy as np
import pytest
from sklearn.svm import SVC

import mlgcn
from experiments import fits
from experiments.main import main
from tests.experiments.runs import GCN, results, stamps


@pytest.mark.parametrize(
    "change",
    [
        "--seed=1",
        "--stratified",
        "--hidden=4",
        "--tune",
        "--test_share=0.3",
        "--noise_kind=label_flips",
        "data",
    ],
)
def test_other_settings_or_data_are_never_mixed_in(toy, tmp_path, capsys, make_problem, change):
    arguments = [*toy, "--methods=mlp:epochs=2", "--repeats=1", f"--out={tmp_path / 'out'}"]
    assert main(arguments) == 0
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*") if path.is_file()}
    if change == "data":
        np.savez(tmp_path / "toy.npz", x=make_problem(seed=1)[0], y=make_problem()[1])
    assert main(arguments if change == "data" else [*arguments, change]) == 1
    assert "choose another --out" in capsys.readouterr().err
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_changed_estimator_does_not_get_the_old_results(toy, tmp_path, monkeypatch, capsys):
    statuses = []
    for weight in (1, 1, 50):
        mine = types.SimpleNamespace(model=SVC(class_weight={0: 1, 1: weight}))
        monkeypatch.setitem(sys.modules, "mine", mine)
        statuses.append(main([*toy, "--methods=mine.model", "--repeats=1", f"--out={tmp_path}"]))
    assert statuses == [0, 0, 1]
    assert "class_weight" in capsys.readouterr().err


def test_a_run_stores_and_shows_nothing_once_another_has_taken_its_folder(
    toy, tmp_path, monkeypatch, capsys
):
    arguments = [*toy, "--methods=prior", f"--out={tmp_path / 'out'}"]

    def evaluate_while_a_rival_runs(*arrays, **options):
        monkeypatch.undo()
        assert main([*arguments, "--seed=7"]) == 0
        rivals.update(stamps(tmp_path / "out"))
        capsys.readouterr()
        return mlgcn.evaluate(*arrays, **options)

    rivals = {}
    monkeypatch.setattr(fits, "evaluate", evaluate_while_a_rival_runs)
    assert main(arguments) == 1
    out, err = capsys.readouterr()
    assert (out, stamps(tmp_path / "out")) == ("", rivals)
    assert "with seed=7, and this run has seed=0" in err


@pytest.mark.parametrize("name", ["results.csv", "cells/toy/data.json"])
def test_someone_elses_file_is_not_overwritten(toy, tmp_path, capsys, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert main([*toy, "--force", f"--out={tmp_path}"]) == 1
    assert "was not written by this runner" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"


def test_force_replaces_only_the_stale_method_and_never_another_protocol(toy, tmp_path, capsys):
    arguments = [*toy, "--methods=mlp:epochs=2,prior", f"--out={tmp_path}", "--force"]
    assert main(arguments) == 0
    before = stamps(tmp_path)
    assert (main(arguments), main([*arguments, "--seed=1"]), stamps(tmp_path)) == (0, 1, before)
    assert main([*arguments, "--learning_rate=0.1", "--repeats=2"]) == 0
    assert "discarded 8 stale results of mlp:epochs=2 on toy" in capsys.readouterr().err
    kept = before.items() & stamps(tmp_path).items()
    assert ([path.parent.name for path, _ in kept], len(results(tmp_path))) == (["prior"] * 8, 12)


@pytest.mark.parametrize("name", ["settings.json", "data.json", "protocol.json"])
@pytest.mark.parametrize("state", ["damaged", "missing"])
def test_results_without_their_manifest_are_never_taken_for_this_runs(
    toy, stored, capsys, name, state
):
    arguments = [*toy, "--methods=prior", f"--out={stored}"]
    [path] = (path for path in stored.rglob(name) if path.parent.name != "br")
    path.write_text("{") if state == "damaged" else path.unlink()
    assert main(arguments) == 1
    assert f"{path} is {state}" in capsys.readouterr().err
    assert main([*arguments, "--force"]) == (0 if name == "settings.json" else 1)


def test_an_earlier_designs_results_are_shown_but_never_added_to(
    toy, tmp_path, monkeypatch, capsys
):
    out, kind = tmp_path / "out", mlgcn.METHODS["br"]
    flags = [*toy, "--methods=br", f"--out={out}"]
    assert main([*flags, "--repeats=2"]) == 0
    before = stamps(out)
    monkeypatch.setattr(kind, "revision", 2)

    assert main([*flags, "--repeats=2"]) == 0
    assert "from an earlier design" in capsys.readouterr().err
    assert main([*flags, "--repeats=3"]) != 0
    assert "from another design of that method" in capsys.readouterr().err
    assert main([*flags, "--repeats=2", "--tune"]) != 0
    assert stamps(out) == before

    assert main([*flags, "--repeats=2", "--force"]) == 0
    assert main([*flags, "--repeats=3"]) == 0
    assert not stamps(out).items() & before.items()


def test_force_keeps_the_results_of_a_method_whose_new_settings_cannot_run(toy, tmp_path, capsys):
    flags = [*toy, f"--methods={GCN}", "--noise=0", f"--out={tmp_path}"]
    assert main(flags) == 0
    before = stamps(tmp_path)
    assert (main([*flags, "--k=1000", "--force"]), stamps(tmp_path)) == (1, before)
    assert "its stored results are kept" in capsys.readouterr().err
