"""The real script, in a process of its own, under what a shell can do to it."""

import subprocess
import sys

import pytest

import mlgcn

pytestmark = pytest.mark.skipif(
    sys.platform != "linux", reason="it uses Linux's devices and signals"
)
FIT = '"$0" -m mlgcn fit data.csv --tags=tags --method=prior --model=m.npz'


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (f"set -o pipefail; {FIT} 2>&1 | true", 0),
        (f"PYTHONIOENCODING=cp1252 {FIT}", 0),
        (f"{FIT} >/dev/full", 1),
    ],
)
def test_printing_never_costs_the_model(tmp_path, command, status):
    rows = [f"{i * 7 % 20}.5,{'Łódź' if i % 2 else 'Kraków'}\n" for i in range(20)]
    (tmp_path / "data.csv").write_text("".join(["size,tags\n", *rows]), "utf-8")
    done = subprocess.run(
        ["bash", "-c", command, sys.executable], cwd=tmp_path, capture_output=True
    )
    assert (done.returncode, b"Traceback" in done.stderr) == (status, False)
    assert "Łódź" in mlgcn.load(tmp_path / "m.npz").label_names_


@pytest.mark.parametrize(
    "work",
    [
        "import builtins; builtins.interrupt = interrupt; import crashes",
        "try: interrupt()\n    except KeyboardInterrupt: raise ImportError",
        "type('Garbage', (), {'__del__': lambda self: interrupt()})(); time.sleep(60)",
        "threading.Thread(target=time.sleep, args=[60]).start(); interrupt()",
    ],
)
def test_ctrl_c_ends_a_script_at_once_wherever_it_lands(work, tmp_path):
    (tmp_path / "crashes.py").write_text("import os\ntry: interrupt()\nfinally: os._exit(11)")
    code = f"""
import signal, threading, time
from mlgcn.runtime.interrupts import run_script
signal.signal(signal.SIGINT, signal.default_int_handler)
def interrupt():
    signal.raise_signal(signal.SIGINT); time.sleep(5)
def main():
    {work}
run_script(main)
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, timeout=30
    )
    assert (done.returncode, done.stderr) == (130, b"")


@pytest.mark.parametrize("module", ["mlgcn.cli.main", "experiments.main"])
def test_a_script_loads_nothing_slow_before_it_can_be_interrupted(module):
    code = f"import sys, {module}; print({{'numpy', 'jax', 'rich'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"


def test_too_little_address_space_gets_one_line():
    done = subprocess.run(
        ["bash", "-c", f"ulimit -v 1500000; {FIT}", sys.executable], capture_output=True
    )
    [line] = done.stderr.splitlines()
    assert (done.returncode, line.startswith(b"error: not enough memory")) == (1, True)
