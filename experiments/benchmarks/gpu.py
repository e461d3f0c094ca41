"""Checks that a GPU agrees with the CPU, and times three sizes on it beside PyTorch Geometric.

    pip install -e ".[cuda,benchmark]"
    python -m experiments.benchmarks.gpu

The exit status is 1 if anything disagrees or fails. The memory shown is the host's.
"""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence

import jax

from .agreement import GRAPHS, metrics_agree, neighbours_agree
from .chapter_size import DATASET as CHAPTER_SIZE
from .versus_pyg import compare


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


def race(dataset: str, repeats: int, noise: Sequence[float], platform: str) -> bool:
    """Like `compare`, but a program that fails, as for lack of memory, stops nothing else."""
    try:
        return compare(dataset, repeats, noise, turns=1, platform=platform)
    except ChildProcessError as error:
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
    parser.add_argument("--rows", type=int, default=10**6, help="of the largest fit")
    options = parser.parse_args()
    platform = options.platform
    jax.config.update("jax_platforms", "cpu")

    print(f"Device: {device_name(platform)}", flush=True)
    agreements = [
        *(neighbours_agree(dataset, platform) for dataset in GRAPHS),
        metrics_agree(platform),
        race("yeast", 10, (0, 0.06, 0.12), platform),
        race(CHAPTER_SIZE, 1, [0], platform),
        race(f"synthetic:rows={options.rows}", 1, [0], platform),
    ]
    print("\nEverything agrees" if all(agreements) else "\nSomething DIFFERS or failed; see above")
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
