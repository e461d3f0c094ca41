"""Every method by name: mlgcn's own, and those that a user registers."""

import dataclasses
import inspect
import re
from typing import TypeVar

from mlgcn.errors import InputError, unknown_name
from mlgcn.methods.bpmll import BPMLL
from mlgcn.methods.br import BinaryRelevance
from mlgcn.methods.cc import ClassifierChain
from mlgcn.methods.clr import CalibratedLabelRanking
from mlgcn.methods.contract import Method, Traits
from mlgcn.methods.csmlc import CLEMS
from mlgcn.methods.deep_mlp import DeepMLP
from mlgcn.methods.ecc import ChainEnsemble
from mlgcn.methods.gat import GAT
from mlgcn.methods.gcn import GCN, InductiveGCN
from mlgcn.methods.gcn_plus import GCNPlus
from mlgcn.methods.label_propagation import LabelPropagation
from mlgcn.methods.lift import LIFT
from mlgcn.methods.lp import LabelPowerset
from mlgcn.methods.ml_gcn import MLGCN
from mlgcn.methods.mldt import MLDT
from mlgcn.methods.mlknn import MLkNN
from mlgcn.methods.mlp import MLP
from mlgcn.methods.mlsvm import RankSVM
from mlgcn.methods.pcc import ProbabilisticChain
from mlgcn.methods.prior import Prior
from mlgcn.methods.rakel import RAkEL
from mlgcn.methods.rethinknet import RethinkNet
from mlgcn.methods.sage import GraphSAGE
from mlgcn.runtime.importing import import_object

METHODS: dict[str, type[Method]] = {
    "gcn": GCN,
    "gcn_inductive": InductiveGCN,
    "gcn_plus": GCNPlus,
    "br": BinaryRelevance,
    "cc": ClassifierChain,
    "pcc": ProbabilisticChain,
    "clr": CalibratedLabelRanking,
    "lp": LabelPowerset,
    "rakel": RAkEL,
    "mlknn": MLkNN,
    "mlsvm": RankSVM,
    "mldt": MLDT,
    "csmlc": CLEMS,
    "rethinknet": RethinkNet,
    "bpmll": BPMLL,
    "ecc": ChainEnsemble,
    "lift": LIFT,
    "deep_mlp": DeepMLP,
    "label_propagation": LabelPropagation,
    "sage": GraphSAGE,
    "gat": GAT,
    "ml_gcn": MLGCN,
    "mlp": MLP,
    "prior": Prior,
}
BUILT_IN = tuple(METHODS)
IMPORT_PATH = "MODULE.CLASS"

# Estimators have parameters and methods with these names, so a method's settings cannot.
_ESTIMATOR_NAMES = {
    *("threshold", "top_k", "at_least_one", "robust", "scaling", "random_state", "score"),
    *("tune", "tune_metric", "tune_folds", "drop_unlabelled", "keep_rows"),
    *("text", "encoder", "encoder_prompt", "images", "image_encoder"),
}
_Kind = TypeVar("_Kind", bound=type[Method])


def register(name: str, method: _Kind) -> _Kind:
    """Gives a `Method` a name, under which it is an estimator that can be saved and loaded.

    A saved model holds only that name, so register the method again before loading it.

    Args:
        name: Lower-case letters, digits and underscores. Registering a name again replaces its
            class, so a notebook cell can be rerun. The names of mlgcn's own methods are refused.
        method: The subclass of `Method` to register.

    Returns:
        `method`, unchanged.

    Example:
        >>> import dataclasses, mlgcn
        >>> @dataclasses.dataclass(frozen=True, kw_only=True)
        ... class Wide(mlgcn.METHODS["mlp"]):
        ...     hidden: int = mlgcn.setting(512, "Hidden units.", at_least=1)
        >>> _ = mlgcn.register("wide", Wide)
        >>> mlgcn.make_classifier("wide", epochs=50)
        WideClassifier(epochs=50)
        >>> del mlgcn.METHODS["wide"]
    """
    if not (isinstance(name, str) and re.fullmatch(r"[a-z][a-z0-9_]*", name)):
        raise InputError(f"a method's name must be lower-case letters, digits and _, not {name!r}")
    check_method_class(method)
    if name in BUILT_IN and METHODS[name] is not method:
        raise InputError(f"{name} is one of mlgcn's own methods; choose another name")
    METHODS[name] = method
    return method


def check_method_class(method: object) -> None:
    """Raises `InputError` unless `method` is a class that the engine can trace and save."""
    if not (isinstance(method, type) and issubclass(method, Method)):
        raise InputError(f"{method!r} is not a subclass of mlgcn.Method")
    name, settings = method.__name__, method.setting_fields()
    attributes = {key: inspect.getattr_static(method, key) for key in dir(method)}
    if any(isinstance(value, dataclasses.Field) for value in attributes.values()):
        raise InputError(
            f"{name} needs @dataclass(frozen=True, kw_only=True), and a type for each setting"
        )
    missing = set(method.__abstractmethods__)
    if all(attributes[hook] is getattr(Method, hook) for hook in ("predict", "predict_nodes")):
        missing.add("predict")
    if missing:
        raise InputError(f"{name} needs {' and '.join(sorted(missing))}")
    fields = {field.name for field in dataclasses.fields(method)}
    if typed := fields & {"traits", "state_type"}:
        raise InputError(f"{name}.{min(typed)} is not a setting, so write it without a type")
    if plain := fields - settings.keys():
        raise InputError(f"{name}.{min(plain)} must be declared with mlgcn.setting(default, doc)")
    if taken := settings.keys() & {*dir(Method), *_ESTIMATOR_NAMES}:
        raise InputError(f"{name} cannot have a setting called {min(taken)}, which mlgcn uses")
    for key, field in settings.items():
        if attributes[key] is not field.default:
            raise InputError(f"{name}.{key} must be declared again with a type and mlgcn.setting")
        if field.type in (float, "float") and field.metadata["rule"].kind is int:
            raise InputError(f"{name}.{key} is a float, so write its default as {field.default}.0")
    if not isinstance(attributes["traits"], Traits | property):
        raise InputError(f"{name}.traits must be an mlgcn.Traits, or a property that returns one")
    traits = method().traits
    hooks = {
        "predict": not traits.edges,
        "predict_nodes": method().with_edges().traits.edges,
        "predict_fitted": (traits.transductive and not traits.edges) or traits.leaves_out,
        "explain": traits.explains,
    }
    for hook, needed in hooks.items():
        if needed and attributes[hook] is getattr(Method, hook):
            raise InputError(f"{name}'s traits say that it has {hook}, and it has none")


def method_class(name: str) -> type[Method]:
    """Looks a method up by name, or raises `InputError` with the valid names."""
    if name not in METHODS:
        raise unknown_name("method", name, METHODS)
    return METHODS[name]


def resolve(name: str) -> type[Method]:
    """Returns the method with this registered name or import path, as a user typed it."""
    if "." not in name:
        if name.lower() not in METHODS:
            raise unknown_name("method", name, [*METHODS, IMPORT_PATH])
        return METHODS[name.lower()]
    kind = import_object(name)
    check_method_class(kind)
    return kind


def registered_name(method: type[Method]) -> str | None:
    """Returns the first name under which the class is registered, if any."""
    return next((name for name, kind in METHODS.items() if kind is method), None)


def display_name(method: Method) -> str:
    """Returns the method's name for messages: its registered name, or else its class's."""
    return registered_name(type(method)) or type(method).__name__
