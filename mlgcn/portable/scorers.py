"""Models that map prepared rows [m, d] to logits [m, c], and need no training row."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from . import gate, number_code
from .gate import Evidence, Gate, Repeats, Weights
from .number_code import TINY, ColumnStatistics
from .operations import NUMPY, sigmoid
from .sparse import Csr, Matrix


class Layer(NamedTuple):
    """`weights` [inputs, outputs] and a `bias` [outputs]."""

    weights: np.ndarray
    bias: np.ndarray


class Network(NamedTuple):
    """Layers with a ReLU between each two. A single layer is a logistic regression.

    Attributes:
        layers: By their places, from "0".
        code: If it is given, the inputs are the rows' codes, scaled to length 1.
    """

    layers: dict[str, Layer]
    code: ColumnStatistics | None = None

    @classmethod
    def of(cls, layers: list[Layer], code: ColumnStatistics | None = None) -> Self:
        """Returns the network with these layers, in order."""
        return cls({str(place): layer for place, layer in enumerate(layers)}, code)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Rebuilds it from nested arrays."""
        layers = [Layer(**arrays["layers"][str(place)]) for place in range(len(arrays["layers"]))]
        return cls.of(layers, _record(ColumnStatistics, arrays.get("code")))

    def logits(self, x: Matrix) -> np.ndarray:
        """Returns the logits [m, c] of rows [m, d]."""
        first, *others = self.layers.values()
        values = (x if self.code is None else _on_sphere(self.code, x)) @ first.weights + first.bias
        for layer in others:
            values = np.maximum(values, 0) @ layer.weights + layer.bias
        return values


class TextEnsemble(NamedTuple):
    """`gcn_plus` on text. Its rows hold numbers, then embeddings, then TF-IDF terms.

    Attributes:
        shares: The squared lengths [2] that the embeddings and the numbers get. The terms get 1.
        mean_embedding: What the embeddings are centred on [e].
        svm: The SVMs' margins, from the embeddings, the numbers' code and the terms.
        slope: A margin's log odds are `slope` x margin + `offsets`.
        offsets: One for each label [c].
        frequencies: The labels' frequencies [c].
        gate: What weighs the SVMs and the networks, and calibrates the result.
        network_weights: How much each of the `networks` counts.
        networks: Each fold's network on the embeddings and the numbers, if there are any.
        numbers: How the numbers are coded, if there are any.
        repeats: How far a copy of a training row counts, if training had copies.
    """

    shares: np.ndarray
    mean_embedding: np.ndarray
    svm: Layer
    slope: np.ndarray
    offsets: np.ndarray
    frequencies: np.ndarray
    gate: Gate
    network_weights: np.ndarray
    networks: dict[str, Network]
    numbers: ColumnStatistics | None = None
    repeats: Repeats | None = None

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Rebuilds it from nested arrays."""
        of_gate = {"weights": Weights(**arrays["gate"]["weights"]), "weights_by_fold": None}
        records: dict[str, Any] = {
            "svm": Layer(**arrays["svm"]),
            "gate": Gate(**arrays["gate"] | of_gate),
            "networks": {n: Network.from_arrays(a) for n, a in arrays.get("networks", {}).items()},
            "numbers": _record(ColumnStatistics, arrays.get("numbers")),
            "repeats": _record(Repeats, arrays.get("repeats")),
        }
        return cls(**{**arrays, **records})

    def logits(self, x: Matrix) -> np.ndarray:
        """Returns the logits [m, c] of rows [m, d]."""
        views, terms = self._on_sphere(Csr.of(x))
        weights, width = self.svm.weights, views.shape[1]
        margins = views @ weights[:width] + terms @ weights[width:] + self.svm.bias
        log_odds = self.slope * margins + self.offsets
        estimates = [sigmoid(log_odds)]
        if self.networks:
            by_fold = [sigmoid(network.logits(views)) for network in self.networks.values()]
            estimates.insert(0, np.tensordot(self.network_weights, by_fold, axes=1))
        residuals = np.stack(estimates, axis=1) - self.frequencies
        row_features = np.zeros((len(margins), len(self.gate.mean_row_features)), np.float32)
        evidence = Evidence(self.frequencies[None], residuals, row_features, log_odds)
        logits = gate.logits(NUMPY, self.gate, evidence)
        if self.repeats is None:
            return logits
        closeness = self.repeats.closeness(NUMPY, gate.shortfalls(NUMPY, margins))
        is_on = margins > 0
        return self.repeats.update(NUMPY, logits, closeness * is_on, closeness * ~is_on)

    def _on_sphere(self, x: Csr) -> tuple[np.ndarray, Csr]:
        """Returns the dense and the sparse part of the rows' codes, together of length 1."""
        count = 0 if self.numbers is None else len(self.numbers.rarity)
        leading, terms = x.split(count + len(self.mean_embedding))
        of_embeddings, of_numbers = self.shares**0.5
        views = of_embeddings * _unit_rows(leading[:, count:] - self.mean_embedding)
        if self.numbers is not None:
            views = np.hstack([views, of_numbers * _on_sphere(self.numbers, leading[:, :count])])
        of_terms = terms.squared_lengths()
        whole = _inverse_root((views**2).sum(axis=1) + (of_terms > 0))
        factors = (whole * _inverse_root(of_terms) * (of_terms > 0)).repeat(terms.lengths)
        return views * whole[:, None], terms.with_data(terms.data * factors)


Scorer = Network | TextEnsemble
# Each kind of scorer, under the name that it is saved by.
SCORERS: dict[str, type[Scorer]] = {kind.__name__: kind for kind in (Network, TextEnsemble)}


def predict(scorer: Scorer, x: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """Returns the probabilities [m, c] of rows [m, d], and the labels above one half."""
    scores = sigmoid(scorer.logits(x))
    return scores, scores > 0.5


def _on_sphere(columns: ColumnStatistics, x: Matrix) -> Any:
    """Returns the code of numbers [m, d], scaled to length 1. It is sparse if they are."""
    if isinstance(x, Csr):
        code = x.with_data(number_code.sparse_code(np, columns, x.data, x.indices))
        return code.with_data(code.data * _inverse_root(code.squared_lengths()).repeat(x.lengths))
    by_feature = number_code.dense_code(np, columns, x, len(columns.centre)) - columns.centre
    return _unit_rows(number_code.with_constant(np, columns, by_feature))


def _unit_rows(x: np.ndarray) -> np.ndarray:
    return x * _inverse_root((x**2).sum(axis=1, keepdims=True))


def _inverse_root(squared_lengths: np.ndarray) -> np.ndarray:
    return ((squared_lengths + TINY**2) ** -0.5).astype(np.float32)


def _record(kind: type, arrays: Mapping[str, Any] | None) -> Any:
    return None if arrays is None else kind(**arrays)
