"""`GraphClustering` beside spectral clustering and k-means.

    python -m experiments.benchmarks.clustering

It prints each one's normalised mutual information with the true classes, and its seconds.
"""

import time
import warnings
from collections.abc import Iterator

import pandas as pd
from sklearn import datasets
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import normalized_mutual_info_score
from sklearn.preprocessing import minmax_scale

from mlgcn.clustering import GraphClustering

from .tables.pages import markdown_table

_K, _DRAWS = 10, 10
# With more rows, scikit-learn's default solver factorises a nearly dense matrix.
_MOST_ROWS_FOR_ARPACK = 5000


def problems() -> Iterator[tuple]:
    """Yields each problem's name, rows and classes. A generated one is drawn several times."""
    for seed in range(_DRAWS):
        yield "Two moons, noise 0.1", *datasets.make_moons(1000, noise=0.1, random_state=seed)
    for seed in range(_DRAWS):
        rings = datasets.make_circles(1000, noise=0.08, factor=0.5, random_state=seed)
        yield "Two rings, noise 0.08", *rings
    yield "Digits", *datasets.load_digits(return_X_y=True)
    for name in ("iris", "wine", "breast_cancer"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield f"{name.replace('_', ' ').capitalize()}, scaled", minmax_scale(x), y
    blobs = datasets.make_blobs(30_000, 20, centers=5, cluster_std=6, random_state=0)
    yield "Five blobs of 20 features", *blobs


def main() -> None:
    """Prints the table."""
    warnings.filterwarnings("ignore", "Graph is not fully connected")
    rows = []
    for name, x, y in problems():
        m, solver = len(set(y)), "arpack" if len(x) <= _MOST_ROWS_FOR_ARPACK else "lobpcg"
        graph = {"affinity": "nearest_neighbors", "n_neighbors": _K + 1, "eigen_solver": solver}
        for method, clusterer in {
            "`GraphClustering`": GraphClustering(m, k=_K),
            "Spectral clustering": SpectralClustering(m, **graph, random_state=0),
            "k-means": KMeans(m, n_init=10, random_state=0),
        }.items():
            start = time.perf_counter()
            score = normalized_mutual_info_score(y, clusterer.fit_predict(x))
            rows.append((name, f"{len(x):,}", method, score, time.perf_counter() - start))
    found = pd.DataFrame(rows, columns=["data", "rows", "method", "score", "seconds"])
    means = found.groupby(["data", "rows", "method"], sort=False).mean()
    cells = means["score"].map("{:.2f}".format) + means["seconds"].map(" ({:.1f} s)".format)
    print(markdown_table(cells.unstack(sort=False)))


if __name__ == "__main__":
    main()
