import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments.cluster.sbatch import divide_options, log_option, quoted
from experiments.main import main
from mlgcn.data import loading
from mlgcn.features.encoder import Encoder
from mlgcn.metrics import METRICS
from tests.experiments.runs import config

AWKWARD = "a b'c\"$HOME `id` %j;*\n#SBATCH x"
SWEEP = ["--dataset=toy $x.npz", "--methods=prior", "--repeats=2", "--noise=0"]
# Queues the job in a file. `run` below plays the compute node.
SBATCH = """\
import json, os, pathlib, sys
queue = pathlib.Path(sys.argv[0]).parent
number = len(list(queue.glob("*.json"))) + 1
if "--partition=closed" in sys.argv:
    sys.exit("sbatch: error: invalid partition\\nsbatch: error: submission failed")
job = {"options": sys.argv[1:], "script": sys.stdin.read(), "gres": os.getenv("SBATCH_GRES")}
(queue / f"{number}.json").write_text(json.dumps(job))
print(f"Welcome to the cluster\\n{number};west")
sys.exit("--wait" in sys.argv)
"""


@pytest.fixture
def queue(tmp_path, monkeypatch, make_problem):
    """Puts a mock sbatch on the PATH, and returns a reader of what it was given."""
    tools, work = tmp_path / "bin", tmp_path / "work dir"
    tools.mkdir()
    work.mkdir()
    (tools / "mock.py").write_text(SBATCH)
    (tools / "sbatch").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{tools}/mock.py" "$@"\n')
    (tools / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.chdir(work)
    x, y = make_problem()
    np.savez("toy $x.npz", x=x, y=y)
    return lambda: [json.loads(path.read_text()) for path in sorted(tools.glob("*.json"))]


def run(job, task=""):
    """Runs a job from another directory and with a bare environment, as under --export=NONE."""
    return subprocess.run(
        ["bash"],
        input=job["script"],
        cwd="/",
        env={"PATH": os.environ["PATH"], "SLURM_ARRAY_TASK_ID": task, "SLURM_CPUS_PER_TASK": "1"},
        capture_output=True,
        text=True,
        check=False,
    )


def scores(folder):
    return pd.read_csv(Path(folder, "results.csv"))[["method", "repeat", *METRICS]]


@pytest.mark.slow
def test_the_jobs_run_the_sweep_and_name_what_a_lost_shard_left_out(queue):
    assert main(["slurm", *SWEEP, f"--out={AWKWARD}"]) == 0
    array, report = queue()
    assert "--array=0-1" in array["options"]
    assert Path(AWKWARD, "logs").is_dir()

    shard = run(array, task="1")
    assert (shard.returncode, shard.stdout) == (0, "Devices: 1 x cpu; shard 1/2\n"), shard.stderr
    gathered = run(report)
    assert gathered.returncode == 1
    assert "prior on toy $x: 1 of 2 results are missing" in gathered.stderr

    assert main([*SWEEP, f"--out={AWKWARD}", "--shard=0/2"]) == main([*SWEEP, "--out=whole"]) == 0
    pd.testing.assert_frame_equal(scores(AWKWARD), scores("whole"))


def test_the_array_gets_the_gpus_and_the_report_follows_it_without(queue, monkeypatch):
    monkeypatch.setenv("SBATCH_GRES", "gpu:1")
    options = ["--gres", "gpu:1", "-t", "5", f"--comment={AWKWARD}"]
    assert main(["slurm", *SWEEP, "--accelerator=cuda", "--max_running=1", "--", *options]) == 0
    array, report = queue()
    assert array["options"][-6:] == ["--array=0-1%1", *options]
    assert report["options"][-5:] == ["--dependency=afterany:1", *options[2:], "--clusters=west"]
    assert (array["gres"], report["gres"]) == ("gpu:1", None)
    assert "--noreport" in array["script"]
    assert report["script"].endswith("--nocompute --accelerator=cpu\n")


def test_a_flagfile_is_written_out_in_the_jobs_without_force_or_slurms_own_flags(queue):
    experiment = [*SWEEP, "--seed=3", "--nostratified", '--names="prior=A, B"']
    Path("my.flags").write_text("\n".join([*experiment, "--force", "--shards=1", "--out", "out"]))
    assert main(["slurm", "--flagfile=my.flags", "--batch_size=none", "--nodry-run"]) == 0
    array, _ = queue()
    assert "--array=0-0" in array["options"]
    *flags, _ = shlex.split(array["script"].partition("experiments.main")[2])
    expected = config(*experiment, f"--out={Path('out').absolute()}", "--noreport")
    assert vars(config(*flags)) | {"arguments": ()} == vars(expected) | {"arguments": ()}


@pytest.mark.parametrize(
    "only_array", ["-G1", "-G 1", "--gpus-per-task=1", "--mem-per-gpu 4G", "-d afterok:7", "--hold"]
)
def test_options_are_recognised_in_each_of_their_forms(only_array):
    shared = ["-A", "lab", "-pgpu", "--mem=4G", "--comment", "two words"]
    options = [*shared[:3], *only_array.split(), *shared[3:]]
    assert divide_options(options, None) == (options, shared)


def test_only_the_report_is_waited_for():
    assert divide_options(["-W", "-pgpu"], ["-pcpu"]) == (["-pgpu"], ["-pcpu", "--wait"])


def test_a_log_path_is_not_read_as_a_pattern():
    assert log_option(Path("/5%j"), "shard", "%a") == "--output=/5%%j/shard-%a.log"
    assert log_option(Path(r"/a\5%j"), "shard", "%a") == r"--output=/a\\5%j/shard.log"


def test_data_is_fetched_at_submission_but_a_dry_run_writes_nothing(queue, monkeypatch, capsys):
    fetched, toy = [], loading.load_dataset("toy $x.npz")
    monkeypatch.setattr(loading, "load_benchmark", lambda name, *_: fetched.append(name) or toy)
    arguments = ["slurm", "--dataset=scene", "--shards=3", "--out=out"]
    assert main([*arguments, "--dry_run"]) == 0
    assert (queue(), list(Path().iterdir())) == ([], [Path("toy $x.npz")])
    assert "scene" not in fetched
    printed = capsys.readouterr().out

    assert main(arguments) == 0
    assert fetched.count("scene") == 1
    assert [job["script"] in printed for job in queue()] == [True, True]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--dataset=yest", "yeast"),
        ("--dataset=yest --dry_run", "yeast"),
        ("--methods=gnc", "unknown method"),
        ("--time=5", "sbatch's options go after --"),
        ("--methods=gcn:k=1000", "k=1000 is too large"),
        ("--folds=61", "too few"),
        ("--batch_size=0", "at least 1"),
        ("--shards=0", "at least 1"),
        ("--shards", "Missing value for flag --shards"),
        ("--shard=0/2", "--shards=N"),
        ("--distributed", "does not go with slurm"),
        ("--report_sbatch='", "No closing quotation"),
        ("-- -a0-3", "use --shards"),
        ("-- --test-only", "--dry_run"),
        ("-- --partition=closed", "invalid partition"),
    ],
)
def test_a_mistake_gets_one_line_and_submits_nothing(queue, capsys, arguments, message):
    assert main(["slurm", *SWEEP, *arguments.split()]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not queue()


def test_a_folder_of_other_results_is_refused_at_submission(queue, capsys):
    assert main([*SWEEP, "--out=out"]) == 0
    assert main(["slurm", *SWEEP, "--out=out", "--seed=1"]) == 1
    assert "choose another --out" in capsys.readouterr().err
    assert not queue()


def test_without_sbatch_nothing_is_written(queue, monkeypatch, capsys):
    monkeypatch.setenv("PATH", str(Path.cwd()))
    assert main(["slurm", *SWEEP, "--out=out"]) == 1
    assert "sbatch is not on the PATH" in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--report_sbatch=-t 5 --partition=closed"], "the array is submitted, but"),
        (["--", "--wait"], "the report job 2 ended with status 1"),
    ],
)
def test_trouble_with_the_report_job_still_names_the_array(queue, capsys, arguments, message):
    assert main(["slurm", *SWEEP, *arguments]) == 1
    out, err = capsys.readouterr()
    assert "Submitted array 1" in out
    assert message in err


def test_the_hubs_variables_are_kept_but_not_its_token(queue, monkeypatch):
    variables = {"HF_HOME": "/models", "HF_HUB_OFFLINE": "1", "HF_TOKEN": "hunter2"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert main(["slurm", *SWEEP]) == 0
    script = queue()[0]["script"]
    assert [f"{name}={variables[name]}\n" in script for name in variables] == [True, True, False]


def test_a_control_character_is_escaped_in_a_script_and_bash_restores_it(queue, capsys):
    name = "it's\x1b[2J\x9b é\nEND_OF_JOB\n\udcff"
    assert main(["slurm", *SWEEP, f"--out={name}", "--dry_run"]) == 0
    assert all(line.isprintable() for line in capsys.readouterr().out.split("\n"))
    assert subprocess.check_output(["bash", "-c", f"printf %s {quoted(name)}"]) == os.fsencode(name)


@pytest.mark.filterwarnings("ignore::mlgcn.errors.Notice")
def test_text_is_embedded_only_by_a_task_that_has_fits(queue, make_tickets, monkeypatch):
    def find(name, *_, **__):
        calls.append("find")
        return Encoder(name, "a revision", 2)

    def embed(self, texts):
        calls.append("embed")
        return np.ones((*texts.shape, 2), np.float32)

    def calls_of(*arguments):
        calls.clear()
        assert main([*arguments, *flags]) == 0
        return calls

    calls = []
    monkeypatch.setattr(Encoder, "find", find)
    monkeypatch.setattr(Encoder, "embed", embed)
    make_tickets(40).to_csv("tickets.csv", index=False)
    flags = ["--dataset=tickets.csv", "--tags=tags", "--text=text", "--encoder=mine/small"]
    flags += ["--methods=prior", "--repeats=1", "--out=out"]
    assert calls_of("slurm") == ["find"]
    assert calls_of("--shard=1/2") == ["find"]
    assert calls_of("--shard=0/2") == ["find", "embed"]
    assert calls_of("--nocompute") == []
    assert calls_of("slurm", "--dry_run") == []
    assert calls_of("slurm") == ["find"]
    whole = loading.load_dataset("tickets.csv", tags="tags", text="text", encoder="mine/small")
    assert whole.sha256() in Path("out/cells/tickets/data.json").read_text()
