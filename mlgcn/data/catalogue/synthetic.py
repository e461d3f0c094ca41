"""`synthetic`: generated rows of any size, for measuring how methods scale.

Real features lie near a curved surface of few dimensions, and so do these. A row's hidden factors
z are standard normal, and

    x = tanh(z A) + noise        y = [tanh(z B) C + noise > a cut for each label]

with random A, B and C. The labels share B, so they are correlated, and their noise keeps a
perfect score out of reach. Any edges join rows whose first three factors are alike, but for a fifth
of them, which join any two rows.
"""

import dataclasses

import numpy as np

from mlgcn.data.dataset import Dataset
from mlgcn.data.edges import Edges
from mlgcn.data.schema import Schema
from mlgcn.runtime.memory import require_memory
from mlgcn.settings import Settings, setting

_CONCEPTS = 32
_FEATURE_NOISE, _LABEL_NOISE = 0.1, 0.25
# Thresholds, in standard deviations, that put the commonest label on 40% of rows, the rarest 10%.
_CUTS = (0.25, 1.3)
_CHUNK_ROWS = 1024
# Rounding hides the last bits, in which CPUs differ, so that all nodes of a job see one data set.
_DECIMALS = 4
_LINKING_FACTORS, _CELL_WIDTH, _STRAY_SHARE = 3, 0.5, 0.2


@dataclasses.dataclass(frozen=True, kw_only=True)
class Synthetic(Settings):
    """The settings of a generated data set. Asking for more rows changes no earlier row."""

    rows: int = setting(10_000, "Rows.", at_least=2)
    features: int = setting(64, "Features.", at_least=1)
    labels: int = setting(20, "Labels.", at_least=1)
    factors: int = setting(12, "Hidden factors: the intrinsic dimension.", at_least=1, below=1025)
    edges: int = setting(0, "Edges drawn between the rows; a few coincide.", at_least=0)
    seed: int = setting(0, "The seed.", at_least=0, below=2**32)

    @property
    def name(self) -> str:
        """`synthetic`, followed by the settings that are not at their defaults."""
        changed = self.settings().items() - Synthetic().settings().items()
        return "synthetic" + "".join(
            f":{key}={value}" for key, value in self.settings().items() if (key, value) in changed
        )

    def generate(self) -> Dataset:
        """Draws the rows, a chunk at a time, from NumPy's frozen generator."""
        n, d, c = self.rows, self.features, self.labels
        require_memory(
            (n + 4 * _CHUNK_ROWS) * (8 * d + 8 * c) + 64 * self.edges,
            "generating it",
            "use fewer rows, features, labels or edges",
        )
        normal = np.random.RandomState(self.seed).standard_normal
        to_features = normal((self.factors, d)) / np.sqrt(self.factors)
        to_concepts = 2 * normal((self.factors, _CONCEPTS)) / np.sqrt(self.factors)
        to_labels = normal((_CONCEPTS, c))
        to_labels /= np.std(
            np.tanh(normal((_CHUNK_ROWS, self.factors)) @ to_concepts) @ to_labels, axis=0
        )

        x, y = np.empty((n, d)), np.empty((n, c), np.float32)
        cells = np.empty((n, min(_LINKING_FACTORS, self.factors)), np.int8)
        for start in range(0, n, _CHUNK_ROWS):
            factors = normal((_CHUNK_ROWS, self.factors))
            features = np.tanh(factors @ to_features) + _FEATURE_NOISE * normal((_CHUNK_ROWS, d))
            affinities = np.tanh(factors @ to_concepts) @ to_labels
            labels = affinities + _LABEL_NOISE * normal((_CHUNK_ROWS, c)) > np.linspace(*_CUTS, c)
            x[start : start + _CHUNK_ROWS] = features[: n - start].round(_DECIMALS)
            y[start : start + _CHUNK_ROWS] = labels[: n - start]
            linking = factors[: n - start, :_LINKING_FACTORS]
            cells[start : start + _CHUNK_ROWS] = np.floor(linking / _CELL_WIDTH)

        schema = Schema.numeric(d)
        return Dataset(
            name=self.name,
            x=x,
            y=y,
            feature_names=schema.feature_names,
            label_names=[f"label_{j}" for j in range(c)],
            ids=None,
            row_numbers=np.arange(n) + 1,
            schema=schema,
            edges=self._draw_edges(cells) if self.edges else None,
        )

    def _draw_edges(self, cells: np.ndarray) -> Edges:
        """Joins rows that lie in the same of the factors' `cells` [n, 3], and adds stray edges."""
        rng, n, count = np.random.RandomState([self.seed, 1]), self.rows, self.edges
        _, cell_of, sizes = np.unique(cells, axis=0, return_inverse=True, return_counts=True)
        by_cell, starts = np.argsort(cell_of.ravel(), kind="stable"), np.cumsum(sizes) - sizes
        sources = rng.randint(n, size=count)
        shared = cell_of.ravel()[sources]
        alike = by_cell[starts[shared] + rng.randint(sizes[shared])]
        targets = np.where(
            rng.random_sample(count) < _STRAY_SHARE, rng.randint(n, size=count), alike
        )
        return Edges.between(sources, targets, np.ones(count, np.float32), n, directed=False)
