import re
import shutil
import subprocess
from pathlib import Path

import pytest

# Prints its arguments, each ended by a NUL. `launch.sh` sends pip's output to standard error.
PYTHON = '#!/bin/sh\nprintf "%s\\0" "$@"\n[ "$2" != pip ] || [ ! -e "$0.offline" ]\n'


@pytest.fixture
def checkout(tmp_path):
    root = tmp_path / "my checkout"
    (root / ".venv/bin").mkdir(parents=True)
    shutil.copy(Path(__file__).parents[2] / "launch.sh", root)
    (root / "pyproject.toml").write_text("one")
    for name in ("python", "pip"):
        (root / ".venv/bin" / name).write_text(PYTHON)
        (root / ".venv/bin" / name).chmod(0o755)
    return root


def launch(checkout, *arguments):
    return subprocess.run(
        [checkout / "launch.sh", *arguments], capture_output=True, text=True, check=False
    )


def installed(done):
    return re.findall(r"\[(\w+)\]\0", done.stderr)


@pytest.mark.parametrize(
    ("arguments", "extras"),
    [
        (["--accelerator=cuda"], ["cuda"]),
        (["slurm", "--accelerator", "tpu", "--", "--comment=a 'b' $c `d`\n"], ["tpu"]),
        (["--accelerator=cuda", "--accelerator=cpu"], []),
        (["--out=a --accelerator=cuda b"], []),
        (["slurm", "--accelerator=cuda", "--dry_run"], []),
    ],
)
def test_the_build_asked_for_is_installed_and_arguments_arrive_whole(checkout, arguments, extras):
    done = launch(checkout, *arguments)
    assert installed(done) == ["test", *extras]
    assert done.stdout.split("\0")[:-1] == ["-P", "-m", "experiments.main", *arguments]


def test_it_installs_again_only_when_the_project_changes(checkout):
    assert [installed(launch(checkout)) for _ in range(2)] == [["test"], []]
    (checkout / "pyproject.toml").write_text("two")
    assert installed(launch(checkout)) == ["test"]


def test_nothing_runs_after_a_failed_install(checkout):
    launch(checkout)
    (checkout / ".venv/bin/python.offline").touch()
    done = launch(checkout, "--accelerator=cuda")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("error: pip could not install mlgcn[cuda]\n")
