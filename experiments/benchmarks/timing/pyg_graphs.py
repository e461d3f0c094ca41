"""A GCN or GraphSAGE on a given graph in PyTorch Geometric: the peer in `graphs`. Imports no JAX.

Usage: python -m experiments.benchmarks.timing.pyg_graphs DATASET gcn|sage REPEATS SCORES.npy

It takes the same features as mlgcn, and the graph as a CSR matrix, normalised once, which is
PyTorch Geometric's fastest form on a CPU.
"""

import sys
import warnings

import numpy as np
import torch
from torch_geometric.nn import GCNConv, SAGEConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from mlgcn.data import Dataset, load_dataset
from mlgcn.features.positions import find_positions

HIDDEN, DROPOUT, EPOCHS, LEARNING_RATE = 128, 0.5, 200, 0.01


def features(data: Dataset, trains: np.ndarray) -> torch.Tensor:
    """Returns the nodes' features, scaled by the training nodes' range and centred."""
    assert data.edges is not None
    if data.x.shape[1]:
        x = data.x / np.ptp(data.x[trains], axis=0)
    else:
        x = find_positions(data.edges.to_scipy()).positions[:, 0]
    return torch.tensor(x - x[trains].mean(axis=0), dtype=torch.float32)


def adjacency(data: Dataset, kind: str) -> torch.Tensor:
    """Returns the transposed adjacency matrix that the layers of this `kind` take."""
    assert data.edges is not None
    n, edge_index = len(data.y), torch.tensor(data.edges.edge_index)
    weights = torch.ones(edge_index.shape[1])
    if kind == "gcn":
        edge_index, weights = gcn_norm(edge_index, weights, n)
    return torch.sparse_coo_tensor(edge_index.flip(0), weights, (n, n)).coalesce().to_sparse_csr()


def fit(
    kind: str, x: torch.Tensor, graph: torch.Tensor, y: torch.Tensor, trains: torch.Tensor
) -> np.ndarray:
    """Trains on the labels `y` of the nodes that `trains` marks, and scores every node."""
    widths = (x.shape[1], HIDDEN), (HIDDEN, y.shape[1])
    first, second = (
        GCNConv(*w, normalize=False) if kind == "gcn" else SAGEConv(*w) for w in widths
    )

    def logits(training: bool) -> torch.Tensor:
        return second(torch.nn.functional.dropout(first(x, graph).relu(), DROPOUT, training), graph)

    optimiser = torch.optim.Adam([*first.parameters(), *second.parameters()], LEARNING_RATE)
    for _ in range(EPOCHS):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits(True)[trains], y).backward()
        optimiser.step()
    with torch.no_grad():
        return logits(False).sigmoid().numpy()


def main(dataset: str, kind: str, repeats: str, scores_path: str) -> None:
    """Fits each repeat on the standard split, and saves the test nodes' scores."""
    warnings.filterwarnings("ignore", "Sparse")
    data = load_dataset(dataset)
    assert data.standard_test is not None
    assert data.standard_validation is not None
    trains = ~data.standard_test & ~data.standard_validation
    x, graph, y = features(data, trains), adjacency(data, kind), torch.tensor(data.y[trains])
    scores = []
    for repeat in range(int(repeats)):
        torch.manual_seed(repeat)
        scores.append(fit(kind, x, graph, y, torch.tensor(trains))[data.standard_test])
    np.save(scores_path, scores)


if __name__ == "__main__":
    main(*sys.argv[1:])
