import json
import re
import signal
import sys
import time
import types

import pandas as pd
import pytest

import mlgcn
from experiments import fits
from experiments.main import main
from mlgcn.metrics import METRICS
from mlgcn.runtime import timing
from mlgcn.selection import fitting
from tests.experiments.runs import GCN, KEYS, results, stamps, start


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


def test_what_cannot_fit_is_refused_before_anything_runs(toy, tmp_path, capsys):
    assert main([*toy, "--methods=prior,gcn:hidden=9999999999", f"--out={tmp_path / 'out'}"]) == 1
    refusal, done = capsys.readouterr().err.splitlines()
    assert re.search(r"needs [\d,.]+ GB of memory .*; use fewer rows", refusal)
    assert done.startswith("[1/1] prior")


def test_more_methods_and_repeats_compute_only_what_is_new(toy, finished, tmp_path):
    assert main([*toy, "--methods=br", "--repeats=3", f"--out={tmp_path}"]) == 0
    before = stamps(tmp_path)
    assert main([*toy, "--methods=br,prior", f"--out={tmp_path}"]) == 0
    assert before.items() < stamps(tmp_path).items()
    pd.testing.assert_frame_equal(results(tmp_path), results(finished))


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_carries_on_to_the_same_results(toy, finished, tmp_path, stop):
    arguments = [*toy, "--methods=prior,br"]
    with start(*arguments, f"--out={tmp_path / 'stopped'}") as process:
        while process.poll() is None and not stamps(tmp_path / "stopped"):
            time.sleep(0.02)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    assert main([*arguments, f"--out={tmp_path / 'stopped'}"]) == 0
    pd.testing.assert_frame_equal(results(tmp_path / "stopped"), results(finished))


def test_a_failing_method_is_reported_and_the_rest_go_on(toy, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("MLGCN_MEMORY_GB", "40e-6")
    monkeypatch.setattr("mlgcn.engine.memory.used_bytes", lambda: 0)
    assert main([*toy, "--methods=mlsvm,sklearn.svm.SVC:C=-1,prior", f"--out={tmp_path}"]) == 1
    assert "kernel matrix" in capsys.readouterr().err
    assert set(results(tmp_path).index.get_level_values("method")) == {"prior"}
    assert len(json.loads((tmp_path / "run.json").read_text())["failures"]) == 2


def test_shards_add_up_to_a_single_run(toy, finished, tmp_path, capsys):
    arguments, out = [*toy, "--methods=prior,br"], f"--out={tmp_path / 'shards'}"
    assert main([*arguments, out, "--shard=0/3"]) == main([*arguments, out, "--shard=2/3"]) == 0
    assert main([*arguments, out, "--nocompute"]) == 1
    assert "results are missing" in capsys.readouterr().err
    assert main([*arguments, out, "--shard=1/3"]) == main([*arguments, out, "--nocompute"]) == 0
    pd.testing.assert_frame_equal(results(tmp_path / "shards"), results(finished))


def test_a_shards_failure_is_kept_until_its_work_is_done(toy, tmp_path, capsys, monkeypatch):
    arguments = [*toy, "--methods=prior", f"--out={tmp_path}"]

    def failures():
        return json.loads((tmp_path / "run.json").read_text())["failures"]

    with monkeypatch.context() as patch:
        patch.setattr(fits, "evaluate", lambda *arrays, **options: 1 / 0)
        assert main([*arguments, "--shard=0/2"]) == 1
    assert main([*arguments, "--shard=1/2"]) == 0
    assert [failure["method"] for failure in failures()] == ["prior"]
    assert main([*arguments, "--nocompute"]) == 1
    assert "4 of 8 results are missing (last error: ZeroDivision" in capsys.readouterr().err
    assert main([*arguments, "--shard=0/2"]) == 0
    assert failures() == list(tmp_path.rglob("failure.json")) == []


@pytest.mark.usefixtures("no_figures")
def test_the_search_is_timed_apart_from_the_fit(toy, tmp_path, capsys, monkeypatch):
    def seconds(step):
        return (tmp_path / f"report/tables/seconds_{step}.tex").read_text()

    def slow_search(*arguments, tune=fitting.tune):
        clock.now += 500
        yield from tune(*arguments)

    clock = types.SimpleNamespace(now=0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(timing, "time", clock)
    monkeypatch.setattr(fitting, "tune", slow_search)
    flags = [*toy, "--methods=br,prior", "--tune", "--noise=0", "--report", f"--out={tmp_path}"]
    assert main([*flags, "--repeats=1"]) == 0
    tuned = pd.read_csv(tmp_path / "results.csv").iloc[0]
    assert (tuned["fit_seconds"], tuned["tune_seconds"]) == (0, 500)
    assert re.search(r"s/fit +s/tuning\n.*\nbr .* 0.00 +500.00", capsys.readouterr().out)
    assert ("500.000" in seconds("fit"), "500.000" in seconds("tune")) == (False, True)

    # An earlier release stored the sum, and this one then adds a repeat.
    path = tmp_path / "cells/toy/br/noise=0.0,repeat=0.json"
    cell = json.loads(path.read_text())
    cell["fit_seconds"] = cell.pop("tune_seconds")
    path.write_text(json.dumps(cell))
    assert main([*flags, "--repeats=2"]) == 0
    assert "500.00 with tuning" in capsys.readouterr().out
    assert "500.000 (with tuning)" in seconds("fit")


def test_the_folder_holds_no_id_text_or_absolute_path(make_tickets, tmp_path):
    tickets, out = make_tickets(40), tmp_path / "out"
    tickets.to_csv(tmp_path / "tickets.csv", index=False)
    flags = ["--dataset", str(tmp_path / "tickets.csv"), "--tags=tags", "--text=text", "--id=id"]
    (tmp_path / "my.flags").write_text("\n".join([*flags, f"--data_dir={tmp_path}"]))
    flagfile = f"--flagfile={tmp_path / 'my.flags'}"
    assert main([flagfile, "--methods=prior", "--repeats=1", f"--out={out}"]) == 0
    held = b"".join(path.read_bytes() for path in out.rglob("*") if path.is_file())
    assert not re.search(f"{tmp_path.parent.name}|t0-|invoice".encode(), held)
    arguments = json.loads((out / "run.json").read_text())["arguments"]
    assert arguments[:3] == ["--dataset", "tickets.csv", "--tags=tags"]


@pytest.mark.usefixtures("no_figures")
@pytest.mark.skipif(sys.platform != "linux", reason="it needs a file name that is not UTF-8")
def test_control_characters_reach_neither_the_console_nor_the_report(toy, tmp_path, capsys):
    odd = "\x1b[2J\x9b\x07"
    data, out = (tmp_path / "toy.npz").rename(tmp_path / f"a{odd}\udcff.npz"), tmp_path / odd
    flags = [f"--dataset={data}", "--methods=prior,prior:top_k=1", f"--names=prior=b{odd}"]
    assert main([*toy, *flags, "--noise=0", "--report", f"--out={out}"]) == 0
    page = (out / "report/report.md").read_text()
    others = [path.read_text() for kind in ("tex", "json") for path in out.rglob(f"*.{kind}")]
    assert not re.search("[\x1b\x9b\x07]", "".join([*capsys.readouterr(), page, *others]))
    assert r"b\[U+001B\]\[2J" in page
