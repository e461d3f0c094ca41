import subprocess
import sys

import pytest

from mlgcn.runtime import memory


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/", {"memory.max": 5000}),
        ("0::/slurm/job/step", {"slurm/job/memory.max": 5000, "slurm/job/step/memory.max": "max"}),
        ("3:cpu:/\n2:memory:/job", {"memory/job/memory.limit_in_bytes": 5000}),
    ],
)
def test_a_container_or_a_job_sets_the_limit(membership, limits, monkeypatch, tmp_path):
    for name, content in {"cgroup": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CONTROL_GROUPS", tmp_path)
    assert memory.host_bytes() == 5000


def test_the_user_can_state_the_memory(monkeypatch):
    monkeypatch.setenv("MLGCN_MEMORY_GB", "4000")
    assert memory.host_bytes() == 4 * 10**12


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces that limit")
def test_a_limit_on_address_space_counts_as_the_machines_memory():
    code = (
        "import resource; from mlgcn.runtime.memory import host_bytes;"
        "resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)); print(host_bytes())"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code])) == 10**9
