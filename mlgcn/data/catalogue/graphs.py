"""The data sets that come with a graph, as Zhao, Dong, Hanjalic and Khosla (2023) publish them."""

from pathlib import Path

import numpy as np

from mlgcn.data.catalogue.download import fetch
from mlgcn.data.dataset import Dataset
from mlgcn.data.edge_sources import load_edges
from mlgcn.data.schema import Schema

_MLGNC = (
    "https://raw.githubusercontent.com/Tianqi-py/MLGNC/"
    "e7f609fbc226cff5d4ec2a8eed114a4c2177b51f/data"
)
# The SHA-256 of each data set's files, by their paths: the features, the labels and the edges.
GRAPHS = {
    "humloc": {
        "HumanGo/features.csv": "5f15a5a3f7d042e6e3eb125f7cfc47d43f36044f22e98d9192529e24c60343f1",
        "HumanGo/labels.csv": "bd1079a042f803784b3155d42cc94e27c3f8b1b80d50269aeb71a83297fdb9ec",
        "HumanGo/edge_list.csv": "130a7add7b404f9a062baf1daba96a76f805abc543804be410d36ed3a9723305",
    },
    "pcg": {
        "pcg_removed_isolated_nodes/features.csv": (
            "75565f7c8ff4687ee2bcd6e387291a8a69858a9207b789f36ab5eb953c5ce3a3"
        ),
        "pcg_removed_isolated_nodes/labels.csv": (
            "6e13687788b68a667fc0c2ef8a28504cfe6dd454f6202d2176a863eb28874005"
        ),
        "pcg_removed_isolated_nodes/edges_undir.csv": (
            "43bd76942bb327f5bb76172987831915a405c4d68b84918a77b29212d5a725d2"
        ),
    },
    "blogcatalog": {
        "blogcatalog.mat": "d4f4fb89ce1ccd4b7e2a183386c000773cc9362cc61f1be5b246a6d9c259da8f",
    },
}


def load_graph(name: str, data_dir: Path | None) -> Dataset:
    """Loads one of `GRAPHS`, looking for its files in `data_dir` first."""
    paths = []
    for path, sha256 in GRAPHS[name].items():
        # Two data sets have a features.csv, so a local copy's name starts with its data set's.
        local_name = f"{name}_{Path(path).name}" if "/" in path else path
        paths.append(fetch(f"{_MLGNC}/{path}", sha256, data_dir, local_name))
    if name == "blogcatalog":
        from scipy.io import loadmat

        content = loadmat(paths[0])
        y, pairs = content["group"].toarray(), content["network"]
        x = np.zeros((len(y), 0))
    else:
        x, y = (np.loadtxt(path, delimiter=",") for path in paths[:2])
        # Only humloc's edges have a header. Its further columns, the kinds of evidence, are unused.
        pairs = np.loadtxt(paths[2], delimiter=",", usecols=(0, 1), skiprows=int(name == "humloc"))
    schema = Schema.numeric(x.shape[1])
    return Dataset(
        name=name,
        x=x,
        y=y.astype(np.float32),
        feature_names=schema.feature_names,
        label_names=[f"label_{j}" for j in range(y.shape[1])],
        ids=None,
        row_numbers=np.arange(len(y)) + 1,
        schema=schema,
        edges=load_edges(pairs, len(y)),
    )
