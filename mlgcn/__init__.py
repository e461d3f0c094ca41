"""Multilabel classification with a graph convolutional network on a learned sparse graph.

The names below, `mlgcn.functional` and `mlgcn.testing` are the public interface; the modules behind
them may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Each name is imported on first use, so that a command pays only for the libraries that it needs.
_MODULES = {
    "FitInfo": "numerics.diagnostics",
    "GCNClassifier": "estimators",
    "GraphClustering": "clustering",
    "InputError": "errors",
    "METHODS": "methods.registry",
    "Method": "methods.contract",
    "MultilabelKFold": "model_selection",
    "Notice": "errors",
    "Search": "graph.search",
    "TrainingSet": "methods.contract",
    "Traits": "methods.traits",
    "audit": "tagging",
    "cross_val_predict": "model_selection",
    "evaluate": "metrics",
    "evaluate_model": "tagging",
    "export": "storage",
    "fit_best": "tagging",
    "learn_graph": "graph.learn",
    "load": "storage",
    "load_dataset": "data",
    "load_edges": "data",
    "make_classifier": "estimators",
    "make_scorer": "model_selection",
    "register": "methods.registry",
    "save": "storage",
    "setting": "settings",
}
_SUBMODULES = ("data", "functional", "testing")
__all__ = list(_MODULES)

if TYPE_CHECKING:
    from mlgcn.clustering import GraphClustering as GraphClustering
    from mlgcn.data import load_dataset as load_dataset
    from mlgcn.data import load_edges as load_edges
    from mlgcn.errors import InputError as InputError
    from mlgcn.errors import Notice as Notice
    from mlgcn.estimators import GCNClassifier as GCNClassifier
    from mlgcn.estimators import make_classifier as make_classifier
    from mlgcn.graph.learn import learn_graph as learn_graph
    from mlgcn.graph.search import Search as Search
    from mlgcn.methods.contract import Method as Method
    from mlgcn.methods.contract import TrainingSet as TrainingSet
    from mlgcn.methods.registry import METHODS as METHODS
    from mlgcn.methods.registry import register as register
    from mlgcn.methods.traits import Traits as Traits
    from mlgcn.metrics import evaluate as evaluate
    from mlgcn.model_selection import MultilabelKFold as MultilabelKFold
    from mlgcn.model_selection import cross_val_predict as cross_val_predict
    from mlgcn.model_selection import make_scorer as make_scorer
    from mlgcn.numerics.diagnostics import FitInfo as FitInfo
    from mlgcn.settings import setting as setting
    from mlgcn.storage import export as export
    from mlgcn.storage import load as load
    from mlgcn.storage import save as save
    from mlgcn.tagging import audit as audit
    from mlgcn.tagging import evaluate_model as evaluate_model
    from mlgcn.tagging import fit_best as fit_best


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"mlgcn.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'mlgcn' has no attribute {name!r}")
    return getattr(importlib.import_module(f"mlgcn.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]
