"""Checks that a GPU agrees with the CPU, and times it beside the CPU and PyTorch Geometric.

    pip install -e ".[cuda,benchmark]"
    python -m experiments.benchmarks.gpu [--only NAME ...]

The exit status is 1 if anything disagrees or fails. The memory shown is the host's.
"""

import argparse
import functools
import os
import subprocess
import sys
from collections.abc import Callable

import jax

from mlgcn import InputError

from .agreement import GRAPHS, metrics_agree, neighbours_agree, work_agrees
from .chapter_size import DATASET as CHAPTER_SIZE
from .versus_pyg import compare
from .workloads import Sizes, workloads

_WORK = ("yeast_fit", "20ng", "bibtex", "sparse_gcn_plus", "sparse_br", "sparse_deep_mlp")
_MOST_ROWS = 10**6


def device_name(platform: str) -> str:
    """Asks another process, as JAX would keep most of the GPU's memory for this one."""
    asked = subprocess.run(
        [sys.executable, "-c", "import jax; print(jax.devices()[0].device_kind)"],
        env=os.environ | {"JAX_PLATFORMS": platform},
        capture_output=True,
        text=True,
        check=False,
    )
    if asked.returncode:
        raise SystemExit(f'error: JAX finds no {platform} device; it needs pip install ".[cuda]"')
    return asked.stdout.strip()


def checks(rows: int) -> dict[str, Callable[..., bool]]:
    """Returns each check by name. Given a `platform`, it prints figures and tells if they agree."""
    works, race = workloads("gcn_plus", Sizes()), functools.partial(compare, turns=1)
    return {
        **{f"graph_{name}": functools.partial(neighbours_agree, GRAPHS[name]) for name in GRAPHS},
        "scores": metrics_agree,
        **{name: functools.partial(work_agrees, works[name]) for name in _WORK},
        "pyg_yeast": functools.partial(race, "yeast", 10, (0, 0.06, 0.12)),
        "pyg_chapter": functools.partial(race, CHAPTER_SIZE, 1, [0]),
        "pyg_large": functools.partial(race, f"synthetic:rows={rows}", 1, [0]),
    }


def passes(check: Callable[..., bool], platform: str) -> bool:
    """Runs a check. One that fails, as for lack of memory or of a download, stops no other."""
    try:
        return check(platform=platform)
    except (ChildProcessError, InputError) as error:
        print(error)
        return False


def main() -> int:
    """Runs every check and timing, and returns the exit status."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--platform", choices=["cuda", "cpu"], default="cuda", help="cpu rehearses the command"
    )
    parser.add_argument("--rows", type=int, default=_MOST_ROWS, help="of the largest fit")
    names = list(checks(_MOST_ROWS))
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the checks to run")
    options = parser.parse_args()
    platform = options.platform
    jax.config.update("jax_platforms", "cpu")

    print(f"Device: {device_name(platform)}", flush=True)
    by_name = checks(options.rows)
    failed = [name for name in options.only if not passes(by_name[name], platform)]
    print(f"\nThese DIFFER or failed: {', '.join(failed)}" if failed else "\nEverything agrees")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
