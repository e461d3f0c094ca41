import socket

import jax
import pandas as pd
import pytest

from experiments.cluster.hosts import slurm_gpus
from experiments.main import main
from tests.experiments.runs import results, start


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


@pytest.mark.slow
def test_two_hosts_each_take_their_share(toy, finished, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    arguments = [*toy, "--methods=prior,br"]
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
    pd.testing.assert_frame_equal(results(tmp_path / "hosts"), results(finished))


def test_a_platform_that_jax_cannot_start_gets_one_line(monkeypatch, capsys):
    def fail():
        raise AssertionError

    monkeypatch.setattr(jax, "default_backend", fail)
    assert main(["--accelerator=cuda"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert "no cuda device" in line


def test_a_task_that_is_shown_only_its_own_two_gpus_takes_both():
    variables = {"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_STEP_NUM_NODES": "1", "SLURM_NTASKS": "4"}
    assert slurm_gpus(variables | {"SLURM_GPUS_PER_TASK": "2"}) == [0, 1]
