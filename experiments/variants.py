"""Reading `--methods`: names, groups, variants such as `gcn:k=30`, and import paths."""

from collections.abc import Mapping, Sequence

from mlgcn.errors import InputError, unknown_name
from mlgcn.methods import METHODS
from mlgcn.methods.base import Method
from mlgcn.settings import parse_literal, split_variant

from .references import REFERENCES, ImportedEstimator

RUNNER_METHODS = METHODS | REFERENCES
GROUPS = {
    "all": tuple(RUNNER_METHODS),
    "paper": (
        "gcn",
        "br",
        "cc",
        "pcc",
        "clr",
        "lp",
        "rakel",
        "mlknn",
        "mlsvm",
        "mldt",
        "csmlc",
        "rethinknet",
    ),
}
# The methods that the GCN's flags apply to. The control must keep the same network.
# --search alone reaches every method that has that setting.
FLAGGED_METHODS = ("gcn", "gcn_inductive", "mlp")


def parse_methods(texts: Sequence[str], flagged: Mapping[str, str]) -> dict[str, Method]:
    """Returns the methods by label, in the order given.

    Args:
        texts: The items of `--methods`.
        flagged: The GCN's settings that were given as flags. A variant's own settings win.
    """
    methods, applied = {}, set()
    for text in [member for item in texts for member in GROUPS.get(item.lower(), [item])]:
        name, typed = split_variant(text)
        name = name if "." in name else name.lower()
        if "." not in name and name not in RUNNER_METHODS:
            raise unknown_name("method", name, [*RUNNER_METHODS, *GROUPS])
        label = ":".join([name, *(f"{key}={value}" for key, value in typed.items())])
        if name in RUNNER_METHODS:
            shared = flagged.keys() & RUNNER_METHODS[name].setting_fields().keys()
            if name not in FLAGGED_METHODS:
                shared &= {"search"}
            applied |= shared
            if typed.keys() & {"k", "beta"}:
                shared -= {"k", "beta"}
            typed = {key: flagged[key] for key in shared} | typed
        try:
            methods[label] = _make(name, typed)
        except InputError as error:
            raise InputError(f"{label}: {error}") from error

    if name := min(flagged.keys() - applied, default=""):
        raise InputError(
            f"--{name} is a setting of the GCN and changes none of these methods; "
            f"set a method's own as in --methods=NAME:{name}={flagged[name]}"
        )
    return methods


def _make(name: str, typed: Mapping[str, str]) -> Method:
    if "." not in name:
        return RUNNER_METHODS[name].from_text(typed)
    method = ImportedEstimator(
        path=name, arguments=tuple((key, _argument(text)) for key, text in typed.items())
    )
    method.estimator()
    return method


def _argument(text: str) -> object:
    return tuple(map(parse_literal, text.split("/"))) if "/" in text else parse_literal(text)
