"""The state of `gcn_plus` in format 2, which had no plan, and other names for its arrays."""

from typing import Any, NamedTuple

import msgspec
import numpy as np

from mlgcn.methods.gcn_plus import GCNPlus
from mlgcn.methods.gcn_plus.codes import unit_rows
from mlgcn.methods.gcn_plus.gate import GatePlan
from mlgcn.methods.gcn_plus.plan import Plan
from mlgcn.methods.gcn_plus.sources import (
    AnySource,
    KernelRidge,
    LinearSVM,
    NeighbourVotes,
    Network,
)
from mlgcn.methods.gcn_plus.space import Coder, Space
from mlgcn.methods.gcn_plus.views import ViewShares, ViewStatistics
from mlgcn.methods.state import from_arrays
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.portable.trees import flat_arrays
from mlgcn.runtime.compilation import call

# The constants of that release, on which its models depend.
_K_SHARES, _KERNELS = (0.03, 0.1, 0.3, 1), ("linear", "learned", "sharp", "smooth")
_NUMBERS_SHARE, _EMBEDDINGS_SHARE, _NEIGHBOURS_SHARE = 0.5, 0.4, 0.3
_MOST_ROWS_WITHOUT_TREE, _MOST_SAMPLE_ROWS = 20_480, 2**16
_SLOPE = 4.0

_COLUMNS = {"usual": "typical", "lift": "constant"}
_GATE = {
    "left_out": "weights_by_fold",
    "shares": "starting_weights",
    "usual_context": "mean_row_features",
}
_GATE_WEIGHTS = {"borrowing": "label_mixing", "own": "label_scaling", "margins": "log_odds_share"}


def with_plan(old: dict[str, Any], settings: GCNPlus) -> dict[str, Any]:
    """Returns the arrays of format 3, with the plan that the `old` ones imply."""
    rows = {name: old[name] for name in ("x", "y", "groups", "folds", "frequencies")}
    rows |= {"fold_weights": old["shares"], "statistics": _statistics(old)}
    sources = {}
    if "members" in old:
        ridges = _renamed(old["members"], {"weights": "feature_weights"})
        lengths = old.get("lengths")
        sources["kernels"] = {
            "support": old["anchors"],
            "ridges": ridges,
            "weighted_lengths": lengths,
        }
    if "networks" in old:
        sources["network"] = {"layers": old["networks"]}
    plan = _plan(old, settings)
    if "margins" in old:
        sources["svm"] = _machines(old["margins"], rows, plan.space)
    gate = _renamed(old["gate"], _GATE)
    gate |= {name: _renamed(gate[name], _GATE_WEIGHTS) for name in ("weights", "weights_by_fold")}
    encoded = np.array(msgspec.json.encode(plan))
    return {"rows": rows, "sources": sources, "gate": gate, "plan": encoded}


def _machines(old: dict[str, Any], rows: dict[str, Any], space: Space) -> dict[str, Any]:
    """Turns the dual coefficients a of two fits into w = v X^T a, with v from the first fit."""
    stored = from_arrays(flat_arrays({name: rows[name] for name in _Placed._fields}), _Placed, 0)
    x = call(_on_sphere, space, *stored).to_scipy().astype(float)
    centre, dual = x.mean(axis=0), old["coefficients"].astype(float)
    first, second = (x.T @ a - centre[:, None] * a.sum(axis=0) for a in dual.swapaxes(0, 1))
    roots = np.sqrt(abs(first)) + 1e-9
    weights = roots / (x.power(2).mean(axis=0) @ roots + 1e-20) * second
    biases = old["biases"] - centre @ weights
    found = {"weights": weights, "biases": biases, "slope": _SLOPE, "offsets": 0 * biases}
    return {name: np.asarray(value, np.float32) for name, value in found.items()}


class _Placed(NamedTuple):
    statistics: ViewStatistics
    x: SparseRows


def _on_sphere(space: Space, statistics: ViewStatistics, x: SparseRows) -> Any:
    return unit_rows(Coder(space, statistics).encode(x))


def _columns(old: dict[str, Any]) -> dict[str, Any]:
    share = np.float32("quantiles" not in old)
    return _renamed(old, _COLUMNS) | {"blend": np.array([1 - share, share]), "counts_share": share}


def _statistics(old: dict[str, Any]) -> dict[str, Any]:
    if not (text := old.get("text")):
        return _columns(old["columns"])
    return {
        "document_counts": -text["rarity"],
        "mean_embedding": text["centre"],
        "numbers": _columns(text["numbers"]) if "numbers" in text else None,
    }


def _plan(old: dict[str, Any], settings: GCNPlus) -> Plan:
    ks = tuple(max(round(share * settings.widest), 1) for share in _K_SHARES)
    text, is_sparse = old.get("text"), isinstance(old["x"], dict)
    columns = text.get("numbers", {}) if text else old["columns"]
    views, dense_inputs = None, 0
    if text:
        numbers, embeddings = len(columns.get("rarity", ())), len(text["centre"])
        views = ViewShares(numbers, embeddings, _NUMBERS_SHARE, _EMBEDDINGS_SHARE)
        dense_inputs = embeddings + (columns["centre"].size + 1 if numbers else 0)
    is_large = len(old["y"]) > _MOST_ROWS_WITHOUT_TREE
    space = Space(
        harmonics=len(columns["centre"]) if "quantiles" in columns else 0,
        euclidean="mean" in columns,
        views=views,
        denoising=settings.denoising and not is_sparse,
        tree=settings.search == "approximate" and is_large and not is_sparse,
        k=settings.widest,
        k_of_all_rows=ks[2] if "unlabelled" in old else None,
    )

    sources: list[AnySource] = []
    if members := old.get("members"):
        kernels = tuple(name for name in _KERNELS if name in members["coefficients"])
        sources.append(KernelRidge(kernels, feature_weights="weights" in members))
    if settings.graph:
        sources.append(NeighbourVotes(ks))
    if networks := old.get("networks"):
        hashed = len(networks["hidden_weights"]) - dense_inputs if is_sparse else 0
        sources.append(Network(ks[2] if settings.graph else None, _NEIGHBOURS_SHARE, hashed))
    if "margins" in old:
        sources.append(LinearSVM())
    mixes_labels = "borrowing" in old["gate"]["weights"]
    gate = GatePlan(settings.gating, ks[1] if settings.graph else None, mixes_labels)
    return Plan(space, tuple(sources), gate, _MOST_SAMPLE_ROWS)


def _renamed(arrays: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): array for name, array in arrays.items()}
