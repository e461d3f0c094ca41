import re
import shutil
import subprocess
from pathlib import Path

import pytest

# Prints its arguments, each ended by a NUL. `launch.sh` sends pip's output to standard error.
PYTHON = r"""#!/bin/sh
printf "%s\0" "$@"
echo "$JAX_PLATFORMS" >"$0.platforms"
[ "$2" != pip ] || [ ! -e "$0.offline" ]
"""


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
    return [extra or "core" for extra in re.findall(r"checkout(?:\[(\w+)\])?\0", done.stderr)]


@pytest.mark.parametrize(
    ("arguments", "extras"),
    [
        (["--accelerator=cuda"], ["cuda"]),
        (["--accelerator=cuda12", "--search", "approximate"], ["cuda12", "approximate"]),
        (["--methods=gcn:search=approximate"], ["approximate"]),
        (["slurm", "--accelerator", "tpu", "--", "--comment=a 'b' $c `d`\n"], ["tpu"]),
        (["--accelerator=cuda", "--accelerator=cpu"], []),
        (["--out=a --accelerator=cuda b"], []),
        (["slurm", "--accelerator=cuda", "--dry_run"], []),
    ],
)
def test_the_build_asked_for_is_installed_and_arguments_arrive_whole(checkout, arguments, extras):
    done = launch(checkout, *arguments)
    assert installed(done) == ["core", *extras]
    assert done.stdout.split("\0")[:-1] == ["-P", "-m", "experiments.main", *arguments]


def test_it_installs_again_only_when_the_project_changes(checkout):
    assert [installed(launch(checkout)) for _ in range(2)] == [["core"], []]
    (checkout / "pyproject.toml").write_text("two")
    assert installed(launch(checkout)) == ["core"]


def test_nothing_runs_after_a_failed_install(checkout):
    launch(checkout)
    (checkout / ".venv/bin/python.offline").touch()
    done = launch(checkout, "--accelerator=cuda")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.endswith("error: pip could not install mlgcn[cuda]\n")


def test_the_tests_run_on_the_cpu_even_where_faiss_cannot_be_installed(checkout):
    assert installed(launch(checkout, "test")) == ["test", "approximate"]
    (checkout / ".venv/installed-approximate").unlink()
    (checkout / ".venv/bin/python.offline").touch()
    done = launch(checkout, "test")
    assert (done.returncode, done.stdout.split("\0")[1]) == (0, "pytest")
    assert "its tests will skip" in done.stderr
    assert (checkout / ".venv/bin/python.platforms").read_text() == "cpu\n"
