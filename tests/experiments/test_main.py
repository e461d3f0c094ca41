import json
import logging
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.svm import SVC

import mlgcn
from experiments import fitting
from experiments import main as main_module
from experiments.devices import slurm_gpus
from experiments.main import main
from experiments.protocol import Protocol, make_trial
from experiments.store import Store
from mlgcn.metrics import METRICS
from mlgcn.pipeline import preprocessing as preparation
from mlgcn.runtime import memory
from mlgcn.runtime import sharding as spreading

KEYS = ["dataset", "method", "noise", "repeat"]
RELEASED = Path(__file__).parents[1] / "released"
GCN = "gcn:epochs=15:hidden=8"


@pytest.fixture
def toy(make_problem, tmp_path):
    x, y = make_problem()
    np.savez(tmp_path / "toy.npz", x=x, y=y)
    return [f"--dataset={tmp_path / 'toy.npz'}", "--repeats=4", "--noise=0,0.1", "--noreport"]


def results(folder):
    return pd.read_csv(folder / "results.csv").set_index(KEYS)[list(METRICS)]


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("noise=*.json")}


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "experiments.main", *arguments],
        cwd=Path(__file__).parents[2],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "1"},
    )


def test_a_comparison_writes_a_table_results_a_record_and_a_report(toy, tmp_path, capsys):
    out = tmp_path / "out"
    assert main([*toy, "--noise=0", "--report", f"--methods={GCN},prior", f"--out={out}"]) == 0
    table = pd.read_csv(out / "results.csv")
    assert list(table) == [*KEYS, *METRICS, "fit_seconds", "predict_seconds"]
    losses = table[table["method"] == GCN]["hamming_loss"]
    printed = capsys.readouterr().out
    assert printed.startswith("Devices: 3 x cpu\n")
    assert f"{losses.mean():.3f} ± {losses.std():.3f}" in printed
    record = json.loads((out / "run.json").read_text())
    assert (record["device_count"], record["methods"][GCN]["epochs"]) == (3, 15)
    assert record["datasets"]["toy"]["sha256"] == mlgcn.load_dataset(tmp_path / "toy.npz").sha256()
    assert "prior" in (out / "report" / "report.md").read_text()


def test_results_do_not_depend_on_batching_and_each_shape_compiles_once(toy, tmp_path, caplog):
    methods = f"--methods={GCN},gcn_inductive:epochs=15:beta=0.3,lp"
    assert main([*toy, methods, f"--out={tmp_path / 'narrow'}"]) == 0
    assert main([*toy, methods, "--batch_size=3", f"--out={tmp_path / 'wide'}"]) == 0
    pd.testing.assert_frame_equal(
        results(tmp_path / "narrow"), results(tmp_path / "wide"), atol=1e-5
    )

    with jax.log_compiles(), caplog.at_level(logging.WARNING):
        main([*toy, "--methods=gcn:epochs=16", f"--out={tmp_path / 'narrow'}"])
    assert caplog.text.count("Finished XLA compilation") == 2  # The fit and the prediction.


def test_large_fits_that_spread_their_rows_equal_batched_fits(toy, tmp_path, monkeypatch):
    flags = [*toy, "--repeats=2", f"--methods={GCN},mlknn"]
    assert main([*flags, f"--out={tmp_path / 'batched'}"]) == 0
    for module in (fitting, spreading):
        monkeypatch.setattr(module, "LEAST_ROWS_TO_SPREAD", 10)
    monkeypatch.delattr(fitting, "_run_together")
    assert main([*flags, f"--out={tmp_path / 'spread'}"]) == 0
    pd.testing.assert_frame_equal(results(tmp_path / "spread"), results(tmp_path / "batched"))


def test_the_search_flag_reaches_each_searching_method_outside_a_batch(toy, tmp_path, monkeypatch):
    monkeypatch.delattr(fitting, "_run_together")
    flags = [f"--methods={GCN},mlknn", "--search=approximate", "--batch_size=2", "--repeats=2"]
    assert main([*toy, *flags, f"--out={tmp_path}"]) == 0
    methods = json.loads((tmp_path / "run.json").read_text())["methods"]
    assert [settings["search"] for settings in methods.values()] == ["approximate"] * 2


def test_what_cannot_fit_is_refused_before_anything_runs(toy, tmp_path, capsys):
    assert main([*toy, "--methods=prior,gcn:hidden=9999999999", f"--out={tmp_path / 'out'}"]) == 1
    refusal, done = capsys.readouterr().err.splitlines()
    assert re.search(r"needs [\d,.]+ GB of memory .*; use fewer rows", refusal)
    assert done.startswith("[1/1] prior")


def test_no_method_sees_a_test_label(toy, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        fitting,
        "evaluate",
        lambda y, scores, labels: seen.append(scores) or dict.fromkeys(METRICS, 0),
    )
    arguments = [*toy, "--repeats=1", "--noise=0", f"--methods={GCN},br"]
    main([*arguments, f"--out={tmp_path / 'a'}"])
    data = dict(np.load(tmp_path / "toy.npz"))
    test = Protocol().splits(data["y"], 1)[0].test
    data["y"][test] = 1 - data["y"][test]
    np.savez(tmp_path / "toy.npz", **data)
    main([*arguments, f"--out={tmp_path / 'b'}"])
    np.testing.assert_array_equal(seen[:2], seen[2:])


def test_scikit_learn_estimators_get_the_same_rows_and_noise(toy, tmp_path):
    imported = [
        "sklearn.svm.SVC",
        "sklearn.linear_model.LogisticRegression:tol=1e-8",
        "sklearn.neighbors.KNeighborsClassifier",
    ]
    assert (
        main(
            [
                *toy,
                f"--methods=svm_rbf,svm_rbf:shared_kernel=true,br,extra_trees:trees=5:blur=0.1,{','.join(imported)}",
                f"--out={tmp_path}",
            ]
        )
        == 0
    )
    table, data = results(tmp_path).loc["toy"], mlgcn.load_dataset(tmp_path / "toy.npz")
    trial = make_trial(data.x, data.y, Protocol().splits(data.y, 4)[3])
    scores = np.column_stack(
        [
            SVC().fit(trial.x_train, y).decision_function(trial.noisy_test(0.1))
            for y in trial.y_train.T
        ]
    )
    assert dict(table.loc["svm_rbf", 0.1, 3]) == pytest.approx(
        mlgcn.evaluate(trial.y_test, scores, scores > 0)
    )
    pd.testing.assert_frame_equal(table.loc["svm_rbf"], table.loc[imported[0]])
    pd.testing.assert_frame_equal(table.loc["br"], table.loc[imported[1]])
    pd.testing.assert_frame_equal(table.loc["svm_rbf"], table.loc["svm_rbf:shared_kernel=true"])
    assert table.loc[imported[2]]["macro_auc"].mean() > 0.7


def test_more_methods_and_repeats_compute_only_what_is_new(toy, tmp_path):
    main([*toy, "--methods=br", "--repeats=3", f"--out={tmp_path / 'grown'}"])
    before = stamps(tmp_path / "grown")
    for name in ("grown", "whole"):
        assert main([*toy, "--methods=br,prior", f"--out={tmp_path / name}"]) == 0
    assert before.items() < stamps(tmp_path / "grown").items()
    pd.testing.assert_frame_equal(results(tmp_path / "grown"), results(tmp_path / "whole"))


@pytest.mark.parametrize("change", ["--seed=1", "--stratified", "--hidden=4", "data"])
def test_other_settings_or_data_are_never_mixed_in(toy, tmp_path, capsys, make_problem, change):
    arguments = [*toy, "--methods=mlp:epochs=2", f"--out={tmp_path / 'out'}"]
    main(arguments)
    before = {path: path.read_bytes() for path in (tmp_path / "out").rglob("*.*") if path.is_file()}
    if change == "data":
        np.savez(tmp_path / "toy.npz", x=make_problem(seed=1)[0], y=make_problem()[1])
    assert main(arguments if change == "data" else [*arguments, change]) == 1
    assert "choose another --out" in capsys.readouterr().err
    assert all(path.read_bytes() == content for path, content in before.items())


def test_a_run_stores_nothing_once_another_has_claimed_its_folder(toy, tmp_path, monkeypatch):
    def evaluate_while_a_rival_starts(*arrays):
        main([*toy, "--methods=prior", "--seed=7", "--nocompute", f"--out={tmp_path / 'out'}"])
        return mlgcn.evaluate(*arrays)

    monkeypatch.setattr(fitting, "evaluate", evaluate_while_a_rival_starts)
    assert main([*toy, "--methods=prior", f"--out={tmp_path / 'out'}"]) == 1
    assert not stamps(tmp_path / "out")


def test_a_changed_estimator_does_not_get_the_old_results(toy, tmp_path, monkeypatch, capsys):
    statuses = []
    for weight in (1, 1, 50):
        mine = types.SimpleNamespace(model=SVC(class_weight={0: 1, 1: weight}))
        monkeypatch.setitem(sys.modules, "mine", mine)
        statuses.append(main([*toy, "--methods=mine.model", f"--out={tmp_path / 'out'}"]))
    assert statuses == [0, 0, 1]
    assert "class_weight" in capsys.readouterr().err


def test_someone_elses_results_file_is_not_overwritten(toy, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    assert main([*toy, f"--out={tmp_path}"]) == 1
    assert (tmp_path / "results.csv").read_text() == "mine"


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_carries_on_to_the_same_results(toy, tmp_path, stop):
    arguments = [*toy, "--methods=prior,br"]
    with start(*arguments, f"--out={tmp_path / 'stopped'}") as process:
        while process.poll() is None and not stamps(tmp_path / "stopped"):
            time.sleep(0.02)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode != 0
    for name in ("stopped", "whole"):
        assert main([*arguments, f"--out={tmp_path / name}"]) == 0
    pd.testing.assert_frame_equal(results(tmp_path / "stopped"), results(tmp_path / "whole"))


def test_a_failing_method_is_reported_and_the_rest_go_on(toy, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(memory, "host_bytes", lambda: 50_000)
    monkeypatch.setattr(preparation, "used_bytes", lambda: 0)
    assert main([*toy, "--methods=mlsvm,sklearn.svm.SVC:C=-1,prior", f"--out={tmp_path}"]) == 1
    assert "kernel matrix" in capsys.readouterr().err
    assert set(results(tmp_path).index.get_level_values("method")) == {"prior"}
    assert len(json.loads((tmp_path / "run.json").read_text())["failures"]) == 2


def test_shards_add_up_to_a_single_run(toy, tmp_path, capsys):
    arguments, out = [*toy, "--methods=prior,br"], f"--out={tmp_path / 'shards'}"
    assert main([*arguments, out, "--shard=0/3"]) == main([*arguments, out, "--shard=2/3"]) == 0
    assert main([*arguments, out, "--nocompute"]) == 1
    assert "results are missing" in capsys.readouterr().err
    assert main([*arguments, out, "--shard=1/3"]) == main([*arguments, out, "--nocompute"]) == 0
    main([*arguments, f"--out={tmp_path / 'whole'}"])
    pd.testing.assert_frame_equal(results(tmp_path / "shards"), results(tmp_path / "whole"))


def test_a_shards_failure_is_kept_until_its_work_is_done(toy, tmp_path, capsys, monkeypatch):
    arguments = [*toy, "--methods=prior", f"--out={tmp_path}"]

    def failures():
        return json.loads((tmp_path / "run.json").read_text())["failures"]

    with monkeypatch.context() as patch:
        patch.setattr(fitting, "evaluate", lambda *arrays: 1 / 0)
        assert main([*arguments, "--shard=0/2"]) == 1
    assert main([*arguments, "--shard=1/2"]) == 0
    assert [failure["method"] for failure in failures()] == ["prior"]
    assert main([*arguments, "--nocompute"]) == 1
    assert "4 of 8 results are missing (last error: ZeroDivision" in capsys.readouterr().err
    assert main([*arguments, "--shard=0/2"]) == 0
    assert failures() == list(tmp_path.rglob("failure.json")) == []


def test_the_report_waits_for_another_process_that_is_writing(toy, tmp_path, monkeypatch):
    def write_while_a_rival_waits(*_):
        rivals.append(pool.submit(take_a_turn))
        with pytest.raises(TimeoutError):
            rivals[0].result(timeout=0.2)

    def take_a_turn():
        with Store(tmp_path).turn():
            return "had its turn"

    rivals = []
    monkeypatch.setattr(main_module, "write_comparison", write_while_a_rival_waits)
    with ThreadPoolExecutor(1) as pool:
        assert main([*toy, "--methods=prior,br", "--report", f"--out={tmp_path}"]) == 0
    assert rivals[0].result() == "had its turn"


def test_a_later_shard_keeps_claims_and_removes_only_abandoned_files(toy, tmp_path):
    arguments = [*toy, "--methods=prior", f"--out={tmp_path}"]
    main([*arguments, "--shard=0/2"])
    claim, name = tmp_path / "cells/protocol.json", f".{'a' * 32}.partial"
    abandoned = [tmp_path / name, tmp_path / "cells/toy/prior" / name]
    mine, recent = tmp_path / ".mine.partial", tmp_path / "cells" / name
    for path in [*abandoned, mine, claim]:
        path.touch()
        os.utime(path, (0, 0))
    recent.touch()
    assert main([*arguments, "--shard=1/2"]) == 0
    assert set(tmp_path.rglob("*.partial")) == {mine, recent}
    assert claim.stat().st_mtime == 0


@pytest.mark.parametrize(
    ("visible", "tasks", "chosen", "expected"),
    [
        ("3", "8", "", [0]),
        ("0,1,2,3", "2", "", [0, 1, 2, 3]),
        ("0,1,2,3", "8", "", None),
        ("0,1,2,3", "2", "1", None),
        ("", "2", "", None),
    ],
)
def test_a_slurm_task_takes_the_gpus_that_are_its_own(visible, tasks, chosen, expected):
    variables = {"CUDA_VISIBLE_DEVICES": visible, "JAX_LOCAL_DEVICE_IDS": chosen}
    assert slurm_gpus(variables) is None
    assert slurm_gpus(variables | {"SLURM_STEP_NUM_NODES": "2", "SLURM_NTASKS": tasks}) == expected


def test_two_hosts_each_take_their_share(toy, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    arguments = [*toy, "--methods=br"]
    hosts = [
        start(
            *arguments,
            f"--out={tmp_path / 'hosts'}",
            "--distributed",
            f"--coordinator={address}",
            f"--process={i}/2",
        )
        for i in range(2)
    ]
    logs = [host.communicate(timeout=200)[1] for host in hosts]
    assert [host.returncode for host in hosts] == [0, 0], logs
    assert all("br on toy: 4 results" in log for log in logs)
    main([*arguments, f"--out={tmp_path / 'whole'}"])
    pd.testing.assert_frame_equal(results(tmp_path / "hosts"), results(tmp_path / "whole"))


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--dataset=yest", "yeast"),
        ("--methods=gnc", "valid: gcn, "),
        ("--methods=gcn:kk=3", "valid: hidden, "),
        ("--methods=gcn:k", "as in gcn:k=30"),
        ("--methods=no.such.Class", "No module named"),
        ("--k=59", "k=59 is too large for 60 rows; valid: 1 to 58"),
        ("--methods=gcn:k=3:beta=1", "not both"),
        ("--k=two", "a whole number"),
        ("--learning_rate=1e38", "diverged"),
        ("--noise=-1", "at least 0"),
        ("--repeats=0", "at least 1"),
        ("--folds=61", "60 rows are too few"),
        ("--epoch=3", "did you mean '--epochs'"),
        ("--shard=3/3", "from 0 to N - 1"),
        ("--accelerator=tpu", "no tpu device"),
    ],
)
def test_a_mistake_gets_one_clear_line(toy, tmp_path, capsys, argument, message):
    assert main([*toy, argument, f"--out={tmp_path / 'out'}"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_a_platform_that_jax_cannot_start_gets_one_line(monkeypatch, capsys):
    def fail():
        raise AssertionError

    monkeypatch.setattr(jax, "default_backend", fail)
    assert main(["--accelerator=cuda"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "no cuda device" in line


def test_help_lists_flags_and_methods(capsys):
    assert main(["--help"]) == 0
    out = capsys.readouterr().out
    assert all(
        word in out
        for word in ("--learning_rate", "--[no]symmetric", "rethinknet", "water_quality")
    )


def test_a_released_result_folder_opens_whole(tmp_path):
    out = shutil.copytree(RELEASED / "results_1", tmp_path / "out")
    before, old = stamps(out), results(out)
    assert (
        main(
            [
                "--dataset=yeast",
                "--methods=gcn,br",
                "--noise=0,0.06",
                "--repeats=2",
                "--noreport",
                f"--out={out}",
            ]
        )
        == 0
    )
    assert stamps(out) == before
    pd.testing.assert_frame_equal(results(out), old)
