"""Times `gcn_plus` beside that of another checkout, in turns and with no compile cache.

    mkdir ../earlier && git archive COMMIT | tar -x -C ../earlier
    python -m experiments.benchmarks.timing.versus_release ../earlier [TURNS]

The work is `mlgcn fit` on 100 rows, a second fit to yeast, and a first fit and prediction on 20ng.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import mlgcn

_SMALL_FILE = "100 rows"


def time_work(work: str) -> float:
    """Returns the seconds that the imported checkout takes for one piece of work."""
    data = mlgcn.load_dataset(work)
    rows = np.random.RandomState(0).permutation(len(data.y))
    training, test = np.split(rows, [int(0.8 * len(rows))])
    model, x, y = mlgcn.make_classifier("gcn_plus"), data.x[training], data.y[training]
    if work == "yeast":
        model.fit(x, y)
    start = time.perf_counter()
    model.fit(x, y)
    if work != "yeast":
        model.predict(data.x[test])
    return time.perf_counter() - start


def run(checkout: Path, work: str) -> float:
    """Times the work in a new process that imports this checkout."""
    variables = os.environ | {"PYTHONPATH": str(checkout), "JAX_ENABLE_COMPILATION_CACHE": "false"}
    with tempfile.TemporaryDirectory() as folder:
        arguments = [__file__, "--work", work]
        if work == _SMALL_FILE:
            x = np.random.RandomState(0).uniform(size=(100, 3)).round(3)
            tags = [";".join(np.array(["large", "fluffy", "loud"])[row > 0.5]) for row in x]
            pd.DataFrame(x).add_prefix("x").assign(tags=tags).to_csv(f"{folder}/a.csv", index=False)
            arguments = ["-m", "mlgcn", "fit", "a.csv", "--tags=tags", "--model=m.npz"]
        start, command = time.perf_counter(), [sys.executable, "-P", *arguments]
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
    return time.perf_counter() - start if work == _SMALL_FILE else float(done.stdout)


def main(earlier: str, turns: str = "3") -> None:
    """Prints the median seconds of each checkout, and their ratio."""
    checkouts = Path(earlier).resolve(), Path(__file__).resolve().parents[3]
    for work in (_SMALL_FILE, "yeast", "20ng"):
        times = [[run(checkout, work) for checkout in checkouts] for _ in range(int(turns))]
        before, now = np.median(times, axis=0)
        print(f"{work}: {before:.2f} s before, {now:.2f} s now, {before / now:.2f}x", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--work":
        print(time_work(sys.argv[2]))
    else:
        main(*sys.argv[1:])
