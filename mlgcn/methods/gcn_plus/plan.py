"""The plan: which sources are used, and how. Every choice that depends on the data is made here.

It is chosen once, on the host, and saved with the model. Nothing else asks how large the data is.
"""

from typing import TYPE_CHECKING, NamedTuple, Self

import jax
import msgspec
import numpy as np

from mlgcn.features.transformer import Views
from mlgcn.methods.contract import TrainingSet
from mlgcn.methods.gcn_plus import augmentation, denoising
from mlgcn.methods.gcn_plus.codes import MOST_CODE_CELLS
from mlgcn.methods.gcn_plus.folds import FOLDS, MOST_SUPPORT_ROWS, outside_a_fold
from mlgcn.methods.gcn_plus.gate import GatePlan
from mlgcn.methods.gcn_plus.sources import (
    AnySource,
    KernelRidge,
    LinearSVM,
    NeighbourVotes,
    Network,
)
from mlgcn.methods.gcn_plus.sources.source import FitSize
from mlgcn.methods.gcn_plus.space import Space
from mlgcn.methods.gcn_plus.views import ViewShares
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.runtime.padding import next_power_of_two
from mlgcn.validation import labelled_rows

if TYPE_CHECKING:
    from mlgcn.methods.gcn_plus.method import GCNPlus

# With at most this many columns, dense rows are treated as measurements; with more, as counts.
_MOST_NARROW_COLUMNS = 300
_MOST_HARMONICS, _MOST_CODE_WIDTH = 4, 600
# Beside text, more numbers than this are sparse like its terms, and join their view.
_MOST_DENSE_NUMBERS = 2000
# Relative to the TF-IDF terms, whose share is 1. A share of 1 for embeddings hurts rare tags.
_NUMBERS_SHARE, _EMBEDDINGS_SHARE = 0.5, 0.4
# Up to this many rows, an exact search is as quick as a tree.
_MOST_ROWS_WITHOUT_TREE = 20_480
# The graphs' k, as shares of the widest's.
_K_SHARES = (0.03, 0.1, 0.3, 1)
_NEIGHBOURS_SHARE = 0.3
# Past these limits, a kernel would take most of a fit's time and gain almost nothing.
_MOST_ROWS_FOR_WIDE_KERNELS, _MOST_TERMS_IN_SUPPORT = 4096, 2**21
# The network hashes sparse columns into this many inputs, as its budget of cells allows. Of text
# it gets fewer, because the rare terms are left to the SVMs.
_LEAST_HASHED, _MOST_HASHED, _MOST_HASHED_TERMS = 128, 4096, 1024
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
    """

    space: Space
    sources: tuple[AnySource, ...]
    gate: GatePlan
    most_sample_rows: int
    repeats: bool = False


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
        terms_per_row: How many TF-IDF terms a row has on average.
        has_groups: Whether any labelled rows share a group, as copies do.
    """

    n: int
    d: int
    c: int
    labelled: int
    has_unlabelled: bool = False
    is_sparse: bool = False
    views: Views | None = None
    terms_per_row: int = 0
    has_groups: bool = False

    @classmethod
    def of(cls, data: TrainingSet) -> Self:
        """Summarises rows without padding."""
        (n, d), c = data.x.shape, data.y.shape[1]
        summary = cls(n, d, c, *count_labelled(data), has_groups=_has_groups(data))
        if not isinstance(data.x, SparseRows):
            return summary
        terms = 0
        if data.views:
            terms = int(np.sum((data.x.values != 0) & (data.x.columns >= sum(data.views))))
        return summary._replace(is_sparse=True, views=data.views, terms_per_row=terms // n)


def count_labelled(data: TrainingSet) -> tuple[int, bool]:
    """Returns how many rows are labelled, and whether any is not.

    If the labels are traced, it assumes the worst of each: all n, and yes.
    """
    if isinstance(data.y, jax.core.Tracer):
        return len(data.y), True
    labelled = int(labelled_rows(np.asarray(data.y)).sum())
    return labelled, labelled < int(np.count_nonzero(data.mask))


def graph_sizes(widest: int) -> tuple[int, ...]:
    """Returns the k of each graph, from the narrowest."""
    return tuple(max(round(share * widest), 1) for share in _K_SHARES)


def choose_plan(settings: "GCNPlus", data: Summary) -> Plan:
    """Returns the plan for these settings and rows."""
    ks = graph_sizes(settings.widest)
    network_k = ks[2] if settings.graph else None
    space = _choose_space(settings, data, network_k if settings.network else None)
    sources: list[AnySource] = []
    if kernels := _choose_kernels(settings, data, space):
        uses_weights = settings.metric and not {"linear", "learned"}.isdisjoint(kernels)
        sources.append(KernelRidge(kernels, feature_weights=uses_weights))
    if settings.graph:
        sources.append(NeighbourVotes(ks))
    if settings.network:
        sources.append(Network(network_k, _NEIGHBOURS_SHARE, _hashed_columns(data, space)))
    if settings.linear and space.views:
        sources.append(LinearSVM())
    gate = GatePlan(
        reads_rows=settings.gating,
        isolation_rank=ks[1] if settings.graph else None,
        mixes_labels=data.c <= _MOST_MIXED_LABELS,
    )
    most_sample_rows = min(_MOST_SAMPLE_ROWS, _MOST_INPUT_CELLS // _input_width(data, space))
    return Plan(space, tuple(sources), gate, most_sample_rows, repeats=data.has_groups)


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
    estimates = sum(len(source.starting_weights) for source in plan.sources)
    in_gate = 3 * estimates * 2 * FOLDS * per_fold * c
    in_sources = sum(source.working_floats(size) for source in plan.sources)
    return _FLOAT_BYTES * (in_space + in_search + in_gate + in_sources)


def _has_groups(data: TrainingSet) -> bool:
    if data.groups is None:
        return False
    groups = np.asarray(data.groups)[labelled_rows(np.asarray(data.y))]
    return len(np.unique(groups)) < len(groups)


def _choose_space(settings: "GCNPlus", data: Summary, network_k: int | None) -> Space:
    views, dense = None, 0 if data.is_sparse else data.d
    if data.views:
        dense, embeddings = data.views if data.views.numbers <= _MOST_DENSE_NUMBERS else (0, 0)
        views = ViewShares(dense, embeddings, _NUMBERS_SHARE, _EMBEDDINGS_SHARE)
    is_narrow, harmonics = 0 < dense <= _MOST_NARROW_COLUMNS, 0
    if is_narrow and settings.ranks:
        affordable = min(_MOST_CODE_WIDTH // dense, MOST_CODE_CELLS // (data.n * dense))
        harmonics = max(min(_MOST_HARMONICS, affordable), 1)
    is_large = data.n > _MOST_ROWS_WITHOUT_TREE
    return Space(
        harmonics=harmonics,
        euclidean=is_narrow,
        views=views,
        denoising=settings.denoising and not data.is_sparse,
        tree=settings.search == "approximate" and is_large and not data.is_sparse,
        k=settings.widest,
        k_of_all_rows=network_k if data.has_unlabelled else None,
    )


def _choose_kernels(settings: "GCNPlus", data: Summary, space: Space) -> tuple[str, ...]:
    """Of the kernels that the settings allow, keeps those that are worth their time."""
    allowed = ["linear"] * settings.linear + ["learned", "sharp", "smooth"] * settings.kernels
    if not (settings.graph or settings.network):
        return tuple(allowed)  # They are all that the gate has to mix.
    support = min(max(outside_a_fold(data.labelled), 1), MOST_SUPPORT_ROWS)
    has_few_rows = data.labelled <= _MOST_ROWS_FOR_WIDE_KERNELS
    unweighted = space.euclidean or (has_few_rows and not space.views)
    is_worth_it = {
        "linear": not space.views,  # For text, the SVMs are the linear model.
        "learned": data.terms_per_row <= _MOST_TERMS_IN_SUPPORT // support,
        "sharp": unweighted,
        "smooth": unweighted,
    }
    return tuple(name for name in allowed if is_worth_it[name])


def _hashed_columns(data: Summary, space: Space) -> int:
    if not data.is_sparse:
        return 0
    affordable = next_power_of_two(_MOST_INPUT_CELLS // data.n + 1) // 2
    columns = data.d
    if space.views:
        columns = min(data.d - space.views.numbers - space.views.embeddings, _MOST_HASHED_TERMS)
    return min(max(affordable, _LEAST_HASHED), _MOST_HASHED, columns)


def _input_width(data: Summary, space: Space) -> int:
    """Returns the columns of a row on the sphere, with sparse ones as the network takes them."""
    numbers, embeddings = (0 if data.is_sparse else data.d), 0
    if space.views:
        numbers, embeddings = space.views.numbers, space.views.embeddings
    coded = numbers * max(space.harmonics, 1) + 1 if numbers else 0
    return coded + embeddings + _hashed_columns(data, space)
