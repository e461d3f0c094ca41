"""The chapter's largest size, beside scikit-learn's search and the fit's own matrix products.

python -m experiments.benchmarks.chapter_size [TURNS]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

import mlgcn
from mlgcn.methods.gcn import GCN

from .measure import run_module

DATASET = "synthetic:rows=30303:features=1024:labels=6"
_BLOCK_ROWS = 2048


def matrix_products(x: np.ndarray, c: int) -> None:
    """Runs the dense products of one fit in NumPy, and nothing else."""
    method = GCN()
    closeness = np.empty((_BLOCK_ROWS, len(x)), np.float32)
    for start in range(0, len(x), _BLOCK_ROWS):
        block = x[start : start + _BLOCK_ROWS]
        np.matmul(block, x.T, out=closeness[: len(block)])
    first = np.full((x.shape[1], method.hidden), 0.01, np.float32)
    second = np.full((method.hidden, c), 0.01, np.float32)
    for _ in range(method.epochs):
        hidden = x @ first
        output = hidden @ second
        np.matmul(output.T, hidden)
        np.matmul((output @ second.T).T, x)


def seconds(work: Callable[[], object]) -> float:
    """Returns how long `work` takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def one_turn(x: np.ndarray, c: int) -> dict[str, float]:
    """Times each of ours next to its peer, so that a busy spell on the machine hits both."""
    peer = NearestNeighbors(n_neighbors=GCN.k + 1, algorithm="brute")
    figures = {
        "graph_s": seconds(lambda: mlgcn.learn_graph(x).weights.block_until_ready()),
        "scikit_learn_s": seconds(lambda: peer.fit(x).kneighbors()),
        "products_s": seconds(lambda: matrix_products(x, c)),
    }
    with tempfile.TemporaryDirectory() as out:
        flags = ["--methods=gcn,prior", "--repeats=1", "--noise=0", "--noreport"]
        usage = run_module("experiments.main", f"--dataset={DATASET}", *flags, f"--out={out}")
        gcn, prior = pd.read_csv(Path(out, "results.csv")).itertuples()
    return figures | {
        "fit_s": gcn.fit_seconds,
        "graph_speedup": figures["scikit_learn_s"] / figures["graph_s"],
        "fit_over_products": gcn.fit_seconds / figures["products_s"],
        "command_s": usage.seconds,
        "peak_gb": usage.gigabytes,
        "hamming_loss": gcn.hamming_loss,
        "prior_hamming_loss": prior.hamming_loss,
        "average_precision": gcn.average_precision,
        "prior_average_precision": prior.average_precision,
    }


def main(turns: str = "1") -> None:
    """Prints each turn's figures."""
    data = mlgcn.load_dataset(DATASET)
    x, c = data.x.astype(np.float32), data.y.shape[1]
    print(pd.DataFrame(one_turn(x, c) for _ in range(int(turns))).T.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
