import os
import stat
import subprocess
import sys
import types

import pytest

from mlgcn.runtime import startup

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's cache directory")

PROGRAM = """
import sys, jax
from mlgcn.runtime.startup import configure
hits = []
jax.monitoring.register_event_listener(lambda event, **_: hits.append(event.endswith("cache_hits")))
configure(sys.argv[1] == "on")
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
assert int(jax.jit(lambda x: x + 1)(1)) == 2
print(sum(hits), jax.device_count())
"""


def run(home, switch="on", **variables):
    environment = os.environ | {"XDG_CACHE_HOME": str(home), **variables}
    command = [sys.executable, "-c", PROGRAM, switch]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)


def test_a_second_process_reads_the_private_cache_even_after_a_killed_writer(tmp_path):
    folder = tmp_path / "mlgcn" / "compiled"
    assert run(tmp_path).stdout.startswith("0 ")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    [entry] = folder.glob("*lambda*-cache")
    entry.write_bytes(b"half")
    next(folder.glob("*lambda*-atime")).unlink()
    runs = [run(tmp_path), run(tmp_path)]
    assert [(done.stdout.split()[0], done.stderr) for done in runs] == [("0", ""), ("1", "")]


def test_the_switch_and_the_users_own_settings_win(tmp_path):
    assert run(tmp_path, "off", JAX_NUM_CPU_DEVICES="5").stdout == "0 5\n"
    run(tmp_path, JAX_COMPILATION_CACHE_DIR=str(tmp_path / "mine"))
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_a_folder_that_others_can_write_to_is_not_used(tmp_path):
    folder = tmp_path / "mlgcn" / "compiled"
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    assert "others can write" in run(tmp_path).stderr
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("kind", "is_local"), [("ext4", True), ("nfs4", False), ("fuse.glusterfs", False)]
)
def test_the_cache_leaves_a_home_that_is_on_a_network(tmp_path, monkeypatch, kind, is_local):
    (tmp_path / "mounted").mkdir()
    (tmp_path / "home").symlink_to(tmp_path / "mounted")
    kinds = {"/": "nfs" if is_local else "ext4", str(tmp_path / "mounted"): kind}
    mounts = [types.SimpleNamespace(mountpoint=path, fstype=kinds[path]) for path in kinds]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: mounts)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "node"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home"))
    assert startup._programs_folder().is_relative_to(tmp_path / ("home" if is_local else "node"))


def test_the_library_sets_nothing():
    code = (
        "import jax; before = jax.config.values; import mlgcn, mlgcn.functional, mlgcn.testing;"
        "mlgcn.make_classifier('prior').fit([[0], [1]], [[0], [1]]); after = jax.config.values;"
        "print({name for name in before if before[name] != after[name]})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
