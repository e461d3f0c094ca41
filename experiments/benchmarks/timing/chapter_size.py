"""The chapter's largest size, beside scikit-learn's search and the fit's own matrix products.

python -m experiments.benchmarks.timing.chapter_size
"""

import timeit

import numpy as np
from sklearn.neighbors import NearestNeighbors

import mlgcn
from mlgcn.methods.gcn import GCN

from .runs import run_experiment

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


def main() -> None:
    """Times the graph and the fit, each next to its peer."""
    data = mlgcn.load_dataset(DATASET)
    x, c = data.x.astype(np.float32), data.y.shape[1]
    peer = NearestNeighbors(n_neighbors=GCN.k + 1, algorithm="brute")
    steps = {
        "The exact graph": lambda: mlgcn.learn_graph(x).weights.block_until_ready(),
        "scikit-learn's search": lambda: peer.fit(x).kneighbors(),
        "The matrix products in NumPy": lambda: matrix_products(x, c),
    }
    for title, step in steps.items():
        print(f"{title}: {timeit.timeit(step, number=1):.1f} s", flush=True)
    flags = [f"--dataset={DATASET}", "--methods=gcn,prior", "--repeats=1", "--noise=0"]
    print(run_experiment(*flags)[["method", "fit_seconds", "hamming_loss", "average_precision"]])


if __name__ == "__main__":
    main()
