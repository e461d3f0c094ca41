"""The chapter's method in PyTorch Geometric: the peer in `versus_pyg`. Imports no JAX.

Usage: python -m experiments.benchmarks.timing.pyg_gcn TRIALS.npz SCORES.npz cpu|cuda
"""

import sys
import time
import warnings

import numpy as np
import torch
from torch_geometric.nn import GCNConv

K, HIDDEN, EPOCHS, LEARNING_RATE = 10, 64, 200, 0.01
_BLOCK_ROWS, _BLOCK_ELEMENTS = 2048, 2**29


def adjacency(x: torch.Tensor, k: int = K) -> torch.Tensor:
    """Returns (S + I) / 2 in CSR form, PyTorch Geometric's fastest."""
    n, norms = len(x), x.square().sum(1)
    itself = torch.arange(n, device=x.device)
    nearest = []
    for block in itself.split(min(_BLOCK_ROWS, _BLOCK_ELEMENTS // n)):
        distances = torch.addmm(norms, x[block], x.T, alpha=-2)
        distances[block - block[0], block] = torch.inf
        nearest.append(distances.topk(k + 1, largest=False))
    distances, indices = (torch.cat(parts) for parts in zip(*nearest, strict=True))
    gaps = distances[:, -1:] - distances[:, :-1] + 1e-12
    weights = torch.cat([gaps / gaps.sum(1, keepdim=True), torch.ones_like(gaps[:, :1])], 1) / 2
    columns = torch.cat([indices[:, :-1], itself[:, None]], 1)
    edges = torch.stack([itself.repeat_interleave(k + 1), columns.ravel()])
    return torch.sparse_coo_tensor(edges, weights.ravel(), (n, n)).coalesce().to_sparse_csr()


def fit(
    x_train: torch.Tensor, y_train: torch.Tensor, x_test: torch.Tensor, epochs: int = EPOCHS
) -> np.ndarray:
    """Trains with the test rows in the graph, and returns their scores."""
    x = torch.cat([x_train, x_test]) - x_train.mean(0)
    return train(x, adjacency(x), y_train, epochs)


def train(
    x: torch.Tensor,
    graph: torch.Tensor,
    y_train: torch.Tensor,
    epochs: int = EPOCHS,
    learning_rate: float = LEARNING_RATE,
    weight_decay: float = 0,
) -> np.ndarray:
    """Trains on the first rows of `x`, and returns the scores of the others."""
    # The matrix is normalised once, above; GCNConv's own would use column sums, unlike Eq. 5.
    first = GCNConv(x.shape[1], HIDDEN, normalize=False, bias=False).to(x.device)
    second = GCNConv(HIDDEN, y_train.shape[1], normalize=False, bias=False).to(x.device)

    def scores() -> torch.Tensor:
        return second(first(x, graph).sigmoid(), graph).sigmoid()

    parameters = [*first.parameters(), *second.parameters()]
    optimiser = torch.optim.Adam(parameters, learning_rate, weight_decay=weight_decay)
    for _ in range(epochs):
        optimiser.zero_grad()
        torch.nn.functional.mse_loss(scores()[: len(y_train)], y_train).backward()
        optimiser.step()
    with torch.no_grad():
        return scores()[len(y_train) :].cpu().numpy()


def main(trials_path: str, scores_path: str, device: str) -> None:
    """Fits every repeat at every noise level."""
    warnings.filterwarnings("ignore", "Sparse")
    trials = {
        name: torch.tensor(array, device=device) for name, array in np.load(trials_path).items()
    }
    # A small fit first, so that no time includes the libraries' start on the device.
    fit(trials["x_train"][0, :50], trials["y_train"][0, :50], trials["x_test"][0, 0, :10], epochs=1)
    scores, seconds = [], []
    for repeat, noisy_tests in enumerate(trials["x_test"]):
        for x_test in noisy_tests:
            torch.manual_seed(repeat)
            start = time.perf_counter()
            scores.append(fit(trials["x_train"][repeat], trials["y_train"][repeat], x_test))
            seconds.append(time.perf_counter() - start)
    np.savez(scores_path, scores=scores, seconds=seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])
