from types import SimpleNamespace

import pytest

import mlgcn
from mlgcn.pipeline import preprocessing as preparation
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


def test_a_fit_must_suit_the_accelerator(monkeypatch):
    card = SimpleNamespace(device_kind="small card", memory_stats=lambda: {"bytes_limit": 10**9})
    monkeypatch.setattr(preparation.jax, "local_devices", lambda: [card])
    preparation.check_size(mlgcn.METHODS["mlp"](), 10_000, 64, 20)
    with pytest.raises(mlgcn.InputError, match=r"and the small card has 1\.0 GB; use fewer"):
        preparation.check_size(mlgcn.METHODS["mlp"](), 1_000_000, 64, 20)
