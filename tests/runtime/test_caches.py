"""The cache of embeddings."""

import stat

import pytest

import mlgcn
from mlgcn.runtime import caches


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(caches, "cache_folder", lambda name: tmp_path / name)
    return tmp_path / "embeddings" / "entries.sqlite"


def test_an_entry_is_found_by_its_namespace_and_its_content_which_stays_private(file):
    caches.remember("name", {"a secret": b"1"})
    assert caches.recall("name", ["a secret", "other"]) == {"a secret": b"1"}
    assert not caches.recall("another name", ["a secret"])
    assert b"secret" not in file.read_bytes()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]


def test_over_the_cap_the_entries_unused_for_longest_go(file, monkeypatch):
    monkeypatch.setenv("MLGCN_CACHE_MB", "0.2")
    for number in range(40):
        caches.remember("name", {str(number): bytes(10_000)})
        caches.recall("name", ["0"])
    assert file.stat().st_size <= 200_000
    assert set(caches.recall("name", ["0", "1", "39"])) == {"0", "39"}


def test_a_cap_of_0_writes_nothing(file, monkeypatch):
    monkeypatch.setenv("MLGCN_CACHE_MB", "0")
    caches.remember("name", {"a": b"1"})
    assert not file.exists()


def test_a_damaged_cache_starts_anew_and_a_shared_one_is_not_used(file):
    caches.remember("name", {"a": b"1"})
    file.write_bytes(b"no database" * 1000)
    assert not caches.recall("name", ["a"])
    caches.remember("name", {"a": b"2"})
    assert caches.recall("name", ["a"]) == {"a": b"2"}
    file.parent.chmod(0o777)
    with pytest.warns(mlgcn.Notice, match="others can write"):
        assert not caches.recall("name", ["a"])
