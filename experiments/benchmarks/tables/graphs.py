"""The tables of `docs/results/graphs.md`, and the random graphs that its study needs.

    python -m experiments.benchmarks.tables.graphs NAME EDGES.csv

That writes as many edges as the data set has, between random nodes.
"""

import sys

import numpy as np
import pandas as pd

from mlgcn.data import load_dataset

RANDOM_EDGES = "gcn_plus:use_edges=true"
_TITLES = {
    RANDOM_EDGES: "`gcn_plus` on random edges",
    "gcn_plus:use_edges=false": "`gcn_plus` without the edges",
}


def scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Each method's mean average precision and average precision on each data set."""
    means = rows.groupby(["method", "dataset"])[
        ["mean_average_precision", "average_precision"]
    ].mean()
    cells = means.map("{:.3f}".format).agg(" / ".join, axis=1).unstack(fill_value="")
    order = means["mean_average_precision"].xs("humloc", level="dataset").sort_values().index[::-1]
    table = cells.loc[order, rows["dataset"].unique()]
    return table.rename(index=lambda name: _TITLES.get(name, f"`{name}`"))


def write_random_edges(name: str, path: str) -> None:
    """Writes a file for `--edges`."""
    data = load_dataset(name)
    assert data.edges is not None
    pairs = np.random.RandomState(0).randint(len(data.y), size=(data.edges.edge_count, 2))
    pd.DataFrame(pairs, columns=["source", "target"]).to_csv(path, index=False)


if __name__ == "__main__":
    write_random_edges(*sys.argv[1:])
