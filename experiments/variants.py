"""Reading `--methods`: names, groups, variants such as `gcn:k=30`, and import paths."""

import dataclasses
from collections.abc import Mapping, Sequence

from mlgcn.errors import InputError, unknown_name
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import BUILT_IN, METHODS
from mlgcn.pipeline.preprocessing import MIN_MAX
from mlgcn.pipeline.recipes import IMPORT_PATH, Recipe, import_object, resolve
from mlgcn.settings import split_variant

from .references import REFERENCES, imported_recipe
from .results.fingerprint import method_sha256, path_sha256

_BASELINES = "br cc pcc clr lp rakel mlknn mlsvm mldt csmlc rethinknet"
GROUPS = {"all": (*BUILT_IN, *REFERENCES), "paper": ("gcn", *_BASELINES.split())}
# The methods that the GCN's flags apply to. The control must keep the same network.
FLAGGED_METHODS = ("gcn", "gcn_inductive", "mlp")
# This flag alone reaches every named method that has the setting.
_SHARED_FLAG = "search"
# Each of these takes the place of the other.
_GRAPH_WIDTHS = ("k", "beta")


def runner_methods() -> dict[str, type[Method]]:
    """Returns every method that has a name in the runner."""
    return METHODS | REFERENCES


def parse_methods(
    texts: Sequence[str], flagged: Mapping[str, str]
) -> tuple[dict[str, Recipe], dict[str, str]]:
    """Returns what to fit by label, in the order given, and the hash of each user's own source.

    Args:
        texts: The items of `--methods`.
        flagged: The GCN's settings that were given as flags. A variant's own settings win.
    """
    recipes, sources, unused = {}, {}, set(flagged)
    # Taken before any import, to be sure that the code which runs is the code which is hashed.
    before = {text: path_sha256(text.partition(":")[0].strip()) for text in texts}
    for text in [member for item in texts for member in GROUPS.get(item.lower(), [item])]:
        name, typed = split_variant(text)
        name = name if "." in name else name.lower()
        if "." not in name and name not in runner_methods():
            raise unknown_name("method", name, [*runner_methods(), *GROUPS, IMPORT_PATH])
        label = ":".join([name, *(f"{key}={value}" for key, value in typed.items())])

        reaching = {flag: value for flag, value in flagged.items() if _reaches(flag, name)}
        unused -= reaching.keys()
        if any(key in typed for key in _GRAPH_WIDTHS):
            reaching = {flag: reaching[flag] for flag in reaching if flag not in _GRAPH_WIDTHS}
        try:
            recipes[label] = dataclasses.replace(_recipe(name, reaching | typed), steps=MIN_MAX)
        except InputError as error:
            raise InputError(f"{label}: {error}") from error
        if sha256 := method_sha256(name, recipes[label].method):
            sources[label] = sha256
        if before.get(text) != path_sha256(name):
            raise InputError(f"{label}: its source changed while it was imported; run again")

    if flag := min(unused, default=None):
        raise InputError(
            f"--{flag} is a setting of the GCN and changes none of these methods; "
            f"set a method's own as in --methods=NAME:{flag}={flagged[flag]}"
        )
    return recipes, sources


def _reaches(flag: str, name: str) -> bool:
    has_setting = "." not in name and flag in runner_methods()[name].setting_fields()
    return has_setting and (name in FLAGGED_METHODS or flag == _SHARED_FLAG)


def _recipe(name: str, typed: Mapping[str, str]) -> Recipe:
    if "." not in name:
        return Recipe.from_text(runner_methods()[name], typed)
    target = import_object(name)
    if isinstance(target, type) and issubclass(target, Method):
        return Recipe.from_text(resolve(name), typed)
    return imported_recipe(name, typed)
