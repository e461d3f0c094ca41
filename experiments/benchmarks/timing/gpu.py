"""Checks that a GPU agrees with the CPU, and times it beside the CPU and PyTorch Geometric.

    pip install -e ".[cuda,benchmark]"
    python -m experiments.benchmarks.timing.gpu [--only NAME ...]

The exit status is 1 if anything disagrees or fails. The memory shown is the host's.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import jax
import numpy as np
import scipy.sparse

import mlgcn
from mlgcn.metrics import HEADLINE_METRICS

from . import chapter_size, sparse, versus_pyg
from .measure import run_module
from .runs import compare_programs, run_experiment

# Given a platform, it prints its figures and tells whether they agree.
Check = Callable[[str], bool]

# Rounding may swap two neighbours that are almost equally far, and so change a few test rows.
DISTANCE_TOLERANCE, METRIC_TOLERANCE = 1e-5, 0.005
_METHODS = ("gcn", "gcn_inductive", "gcn_plus", "mlknn", "br")
_MOST_ROWS = 10**6


def neighbours_agree(dataset: str, platform: str) -> bool:
    """Compares each row's neighbours on the CPU and on the platform."""
    found = []
    with tempfile.TemporaryDirectory() as scratch:
        for side in ("cpu", platform):
            path = Path(scratch, "search.npz")
            run_module(f"{__package__}.timed_search", dataset, "exact", path, platform=side)
            with np.load(path) as search:
                found.append(search["true_distances"])
    wrong = np.sum(~np.isclose(found[0], found[1], DISTANCE_TOLERANCE, atol=0).all(axis=1))
    print(f"The neighbours of {wrong} rows differ by more than a tie\n")
    return not wrong


def scores_agree(flags: Sequence[str], metrics: Sequence[str], platform: str) -> bool:
    """Runs one experiment on the platform and on the CPU, and compares these mean metrics."""
    sides = {"device": platform, "CPU": "cpu"}
    programs = {name: partial(run_experiment, *flags, platform=sides[name]) for name in sides}
    return compare_programs(programs, dict.fromkeys(metrics, METRIC_TOLERANCE))


def checks(rows: int = _MOST_ROWS) -> dict[str, Check]:
    """Returns the checks by name. The largest fit has this many `rows`."""
    return {
        "graph_small": partial(neighbours_agree, "yeast"),
        "graph_large": partial(neighbours_agree, "synthetic:rows=70000"),  # Searched by tiles.
        "scores": _yeast_sweeps_agree,
        "yeast_fit": partial(_fit_agrees, "yeast", "gcn_plus"),
        "20ng": partial(_fit_agrees, "20ng", "gcn_plus"),
        "bibtex": partial(_fit_agrees, "bibtex", "gcn_plus"),
        **{f"sparse_{method}": partial(_sparse_fit_agrees, method) for method in sparse.METHODS},
        "pyg_yeast": partial(versus_pyg.compare, *versus_pyg.YEAST_SWEEP),
        "pyg_chapter": partial(versus_pyg.compare, chapter_size.DATASET, 1, (0,)),
        "pyg_large": partial(versus_pyg.compare, f"synthetic:rows={rows}", 1, (0,)),
    }


def failures(chosen: dict[str, Check], platform: str) -> list[str]:
    """Runs all these checks, and names those that disagree or cannot run."""
    failed = []
    for name, check in chosen.items():
        print(name, flush=True)
        try:
            if not check(platform):
                failed.append(name)
        except (ChildProcessError, mlgcn.InputError) as error:
            print(error)
            failed.append(name)
    return failed


def _yeast_sweeps_agree(platform: str) -> bool:
    agreed = []
    for method in _METHODS:
        print(method)
        flags = ["--dataset=yeast", f"--methods={method}", "--repeats=2"]
        agreed.append(scores_agree(flags, HEADLINE_METRICS, platform))
    return all(agreed)


def _fit_agrees(dataset: str, method: str, platform: str) -> bool:
    flags = [f"--dataset={dataset}", f"--methods={method}", "--repeats=1", "--noise=0"]
    return scores_agree(flags, ["average_precision"], platform)


def _sparse_fit_agrees(method: str, platform: str) -> bool:
    x, y = sparse.documents(sparse.TRAINING_ROWS + sparse.TEST_ROWS)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "documents.npz")
        scipy.sparse.save_npz(path, x)
        np.savez(path, **np.load(path), y=y)
        return _fit_agrees(str(path), method, platform)


def main() -> int:
    """Runs the chosen checks, and returns the exit status."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "--platform", choices=["cuda", "cpu"], default="cuda", help="cpu needs no card"
    )
    parser.add_argument("--rows", type=int, default=_MOST_ROWS, help="of the largest fit")
    parser.add_argument("--only", nargs="+", choices=checks(), help="the checks to run")
    options = parser.parse_args()

    # Only other processes use the card, because JAX would reserve most of its memory for this one.
    jax.config.update("jax_platforms", "cpu")
    name_device = [sys.executable, "-c", "import jax; print(jax.devices()[0].device_kind)"]
    if subprocess.call(name_device, env=os.environ | {"JAX_PLATFORMS": options.platform}):
        parser.error(f'JAX finds no {options.platform} device; it needs pip install ".[cuda]"')

    by_name = checks(options.rows)
    failed = failures({name: by_name[name] for name in options.only or by_name}, options.platform)
    print(f"These DIFFER or failed: {', '.join(failed)}" if failed else "Everything agrees")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
