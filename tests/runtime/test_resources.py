from types import SimpleNamespace

import jax
import pytest

import mlgcn
from mlgcn.engine.memory import check_memory
from mlgcn.runtime.resources import Resources


def use_cards(monkeypatch, count, statistics):
    card = SimpleNamespace(platform="gpu", memory_stats=lambda: statistics)
    monkeypatch.setattr(jax, "local_devices", lambda: [card] * count)
    monkeypatch.setattr(jax, "local_device_count", lambda: count)
    monkeypatch.setenv("MLGCN_MEMORY_GB", "1000")


@pytest.mark.parametrize(
    ("fits", "gigabytes", "per_device", "layout"),
    [(30, 100, None, (3, 1)), (2, 100, None, (2, 1)), (30, 4, None, (2, 1)), (30, 100, 8, (3, 5))],
)
def test_a_core_takes_one_fit_while_memory_lasts(monkeypatch, fits, gigabytes, per_device, layout):
    monkeypatch.setenv("MLGCN_MEMORY_GB", str(gigabytes))
    assert Resources(fits_per_device=per_device).layout(fits, 8 * 10**8) == layout


@pytest.mark.parametrize(
    ("statistics", "layout"),
    [({"bytes_limit": 80 * 10**9}, (2, 15)), ({"bytes_limit": 11 * 10**9}, (2, 5)), (None, (2, 1))],
)
def test_an_accelerator_takes_what_it_has_room_for(monkeypatch, statistics, layout):
    use_cards(monkeypatch, 2, statistics)
    assert Resources().layout(30, 8 * 10**8) == layout


def test_a_fit_must_suit_the_accelerator(monkeypatch):
    use_cards(monkeypatch, 1, {"bytes_limit": 10**9})
    check_memory(mlgcn.METHODS["mlp"](), 10_000, 64, 20)
    with pytest.raises(mlgcn.InputError, match=r"and the accelerator has 1\.0 GB; use fewer"):
        check_memory(mlgcn.METHODS["mlp"](), 1_000_000, 64, 20)
