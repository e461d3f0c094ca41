"""The plan: which sources are used, and how. It is chosen once, on the host, and saved.

It follows from the kind of the rows, and from what a fit can afford. How the columns are coded, and
how much each source counts, is left to the rows' own scores: see `pilot` and `gate`.
"""

from typing import TYPE_CHECKING, NamedTuple, Self

import jax
import msgspec
import numpy as np

from mlgcn.features.transformer import Views
from mlgcn.methods.contract import TrainingSet
from mlgcn.methods.gcn_plus import augmentation, denoising
from mlgcn.methods.gcn_plus.codes import affordable_harmonics
from mlgcn.methods.gcn_plus.folds import FOLDS, inside_a_fold
from mlgcn.methods.gcn_plus.gate import GatePlan
from mlgcn.methods.gcn_plus.sources import (
    AnySource,
    KernelRidge,
    LinearSVM,
    NeighbourVotes,
    Network,
)
from mlgcn.methods.gcn_plus.sources.edges import EdgeRidge
from mlgcn.methods.gcn_plus.sources.source import FitSize
from mlgcn.methods.gcn_plus.space import Space
from mlgcn.methods.gcn_plus.views import ViewShares
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.runtime.padding import next_power_of_two
from mlgcn.validation import labelled_rows

if TYPE_CHECKING:
    from mlgcn.methods.gcn_plus.method import GCNPlus

# Beside text, more numbers than this are sparse like its terms, and join their view.
_MOST_DENSE_NUMBERS = 2000
# Relative to the TF-IDF terms, whose share is 1. A share of 1 for embeddings hurts rare tags.
_NUMBERS_SHARE, _EMBEDDINGS_SHARE = 0.5, 0.4
# Up to this many rows, an exact search is as quick as a tree.
_MOST_ROWS_WITHOUT_TREE = 20_480
# The graphs' k, as shares of the widest's.
_K_SHARES = (0.1, 0.3, 1)
_NEIGHBOURS_SHARE = 0.3
# The kernels without feature weights are there for when few rows cannot tell which columns matter.
# With more rows than these, they would take long and gain almost nothing.
_FEW_ROWS, _MOST_ROWS_FOR_SHARP = 1024, 4096
# The network hashes sparse columns into this many inputs, as its budget of cells allows.
_LEAST_HASHED, _MOST_HASHED = 128, 4096
_SVM_WEIGHT = 6.0
_MOST_SAMPLE_ROWS, _MOST_INPUT_CELLS = 2**16, 2**26
_MOST_MIXED_LABELS = 32
_FLOAT_BYTES = 4


@jax.tree_util.register_static
class Plan(msgspec.Struct, frozen=True):
    """What a fit does.

    Attributes:
        space: How rows are coded and searched.
        sources: The sources, in the order in which the gate takes their estimates.
        gate: What the gate reads and learns.
        most_sample_rows: The largest sample of labelled rows. The network learns from the sample,
            and the kernels from part of it. The votes and the SVMs use all labelled rows.
        repeats: Whether training rows share groups. The gate then allows for their being alike, and
            the labels of a row's copies update its scores.
        scores_rows: Whether the gate sees every row, so the fit gives their out-of-fold scores.
        edges: The source that a given graph adds. Its estimates come last.
    """

    space: Space
    sources: tuple[AnySource, ...]
    gate: GatePlan
    most_sample_rows: int
    repeats: bool = False
    scores_rows: bool = False
    edges: EdgeRidge | None = None

    @property
    def needs_rows(self) -> bool:
        """Whether a prediction needs the training rows."""
        return self.space.k > 0

    @property
    def starting_weights(self) -> list[tuple[str, float]]:
        """The name of each estimate, and the weight with which the gate starts.

        The weights sum to 1 before those of the edges are added, so useless edges change nothing.
        """
        pairs = [pair for source in self.sources for pair in source.starting_weights]
        total = sum(weight for _, weight in pairs)
        of_edges = self.edges.starting_weights if self.edges else ()
        return [*((name, weight / total) for name, weight in pairs), *of_edges]


class Summary(NamedTuple):
    """All that a plan depends on in the training rows.

    Attributes:
        n: The rows.
        d: Their features.
        c: The labels.
        labelled: How many rows have a known label.
        has_unlabelled: Whether any has none.
        is_sparse: Whether the rows are `SparseRows`.
        views: Which columns hold what, if sparse rows are more than numbers.
        largest_group: The most labelled rows that share a group, as copies do.
    """

    n: int
    d: int
    c: int
    labelled: int
    has_unlabelled: bool = False
    is_sparse: bool = False
    views: Views | None = None
    largest_group: int = 1

    @classmethod
    def of(cls, data: TrainingSet) -> Self:
        """Summarises rows without padding."""
        (n, d), c = data.x.shape, data.y.shape[1]
        is_sparse = isinstance(data.x, SparseRows)
        views = data.views if is_sparse else None
        return cls(n, d, c, *count_labelled(data), is_sparse, views, largest_group(data))


def count_labelled(data: TrainingSet) -> tuple[int, bool]:
    """Returns how many rows are labelled, and whether any is not.

    If the labels are traced, it assumes the worst of each: all n, and yes.
    """
    if isinstance(data.y, jax.core.Tracer):
        return len(data.y), True
    labelled = int(labelled_rows(np.asarray(data.y)).sum())
    return labelled, labelled < int(np.count_nonzero(data.mask))


def largest_group(data: TrainingSet) -> int:
    """Returns the most labelled rows that share a group."""
    if data.groups is None:
        return 1
    return int(np.bincount(np.asarray(data.groups)[labelled_rows(np.asarray(data.y))]).max())


def choose_plan(settings: "GCNPlus", data: Summary) -> Plan:
    """Returns the plan for these settings and rows."""
    ks = tuple(sorted({max(round(share * settings.widest), 1) for share in _K_SHARES}))
    has_graph = settings.graph and not data.views
    network_k = ks[len(ks) // 2] if has_graph else None
    space = _choose_space(settings, data, network_k if settings.network else None)
    sources: list[AnySource] = []
    if kernels := _choose_kernels(settings, data):
        sources.append(KernelRidge(kernels, feature_weights=settings.metric))
    if has_graph:
        sources.append(NeighbourVotes(ks))
    if settings.network and _input_width(data, space):
        sources.append(Network(network_k, _NEIGHBOURS_SHARE, _hashed_columns(data)))
    if data.views:
        sources.append(LinearSVM(_SVM_WEIGHT))
    gate = GatePlan(
        reads_rows=settings.gating and not data.views,
        isolation_rank=ks[0] if has_graph else None,
        mixes_labels=data.c <= _MOST_MIXED_LABELS,
    )
    most_sample_rows = min(_MOST_SAMPLE_ROWS, _MOST_INPUT_CELLS // (_input_width(data, space) or 1))
    largest_fold = inside_a_fold(data.labelled) + data.largest_group - 1
    sees_all = largest_fold <= augmentation.MOST_CLEAN and data.labelled <= most_sample_rows
    scores_rows = sees_all and not data.has_unlabelled
    repeats, edges = data.largest_group > 1, EdgeRidge() if settings.use_edges else None
    return Plan(space, tuple(sources), gate, most_sample_rows, repeats, scores_rows, edges)


def working_bytes(plan: Plan, data: Summary) -> int:
    """Estimates what a fit holds beside its training set."""
    n, d, c = data.n, data.d, data.c
    size = FitSize(n, d, c, min(n, plan.most_sample_rows), _input_width(data, plan.space))
    if data.is_sparse:
        in_space = 128 * d  # A block of rows, made dense for their products.
    else:
        noisy = 4 * FOLDS * augmentation.MOST_NOISY  # Drawn, noisy, denoised and on the sphere.
        copies = 2 if plan.space.tree else 1
        in_space = (copies * n + noisy + denoising.NUMBERS_PER_COLUMN) * size.width
    in_search = 4 * size.sample * min(plan.space.k, n)
    per_fold = max(min(n // FOLDS, augmentation.MOST_CLEAN), augmentation.LEAST_CLEAN)
    estimates = len(plan.starting_weights)
    in_gate = 3 * estimates * 2 * FOLDS * per_fold * c
    in_sources = sum(source.working_floats(size) for source in plan.sources)
    in_sources += plan.edges.working_floats(size) if plan.edges else 0
    return _FLOAT_BYTES * (in_space + in_search + in_gate + in_sources)


def _choose_space(settings: "GCNPlus", data: Summary, network_k: int | None) -> Space:
    views, numbers = None, data.d
    if data.views:
        numbers, embeddings = data.views if data.views.numbers <= _MOST_DENSE_NUMBERS else (0, 0)
        views = ViewShares(numbers, embeddings, _NUMBERS_SHARE, _EMBEDDINGS_SHARE)
    harmonics = affordable_harmonics(data.n, numbers) if numbers and settings.ranks else 0
    is_large = data.n > _MOST_ROWS_WITHOUT_TREE
    return Space(
        harmonics=harmonics,
        euclidean=not data.is_sparse,
        views=views,
        denoising=settings.denoising and not data.is_sparse,
        tree=settings.search == "approximate" and is_large and not data.is_sparse,
        k=0 if views else settings.widest,
        k_of_all_rows=network_k if data.has_unlabelled else None,
        by_fold=data.labelled <= _FEW_ROWS,
    )


def _choose_kernels(settings: "GCNPlus", data: Summary) -> tuple[str, ...]:
    """Returns those that the settings allow, and that are worth their time."""
    if data.views:
        return ()
    is_used = {
        "linear": settings.linear,
        "learned": settings.kernels,
        "plain": settings.linear and settings.metric and data.labelled <= _FEW_ROWS,
        "sharp": settings.kernels and data.labelled <= _MOST_ROWS_FOR_SHARP,
    }
    return tuple(name for name in is_used if is_used[name])


def _hashed_columns(data: Summary) -> int:
    if data.views or not data.is_sparse:
        return 0  # The terms of a text are left to the SVMs.
    affordable = next_power_of_two(_MOST_INPUT_CELLS // data.n + 1) // 2
    return min(max(affordable, _LEAST_HASHED), _MOST_HASHED, data.d)


def _input_width(data: Summary, space: Space) -> int:
    """Returns the columns of a row on the sphere, as the network takes them."""
    numbers, embeddings = (0 if data.is_sparse else data.d), 0
    if space.views:
        numbers, embeddings = space.views.numbers, space.views.embeddings
    coded = numbers * max(space.harmonics, 1) + 1 if numbers else 0
    return coded + embeddings + _hashed_columns(data)
