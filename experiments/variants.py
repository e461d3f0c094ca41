"""Reading `--methods`: names, groups, variants such as `gcn:k=30`, lists, and import paths."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, notify, unknown_name
from mlgcn.methods.contract import Method
from mlgcn.methods.importing import IMPORT_PATH, import_object, resolve
from mlgcn.methods.registry import BUILT_IN, METHODS
from mlgcn.model.grids import TuningOptions, listed_values
from mlgcn.settings import parse_literal, split_variant

from .config import Series
from .references import REFERENCES, imported_recipe, listed_arguments
from .results.fingerprint import method_sha256, path_sha256

_BASELINES = "br cc pcc clr lp rakel mlknn mlsvm mldt csmlc rethinknet"
GROUPS = {"all": (*BUILT_IN, *REFERENCES), "paper": ("gcn", *_BASELINES.split())}
# The methods that the GCN's flags apply to. The control must keep the same network.
FLAGGED_METHODS = ("gcn", "gcn_inductive", "mlp")
# This flag alone reaches every named method that has the setting.
_SHARED_FLAG = "search"
# Each of these takes the place of the other.
_GRAPH_WIDTHS = ("k", "beta")
_TUNING_DETAILS = {"tune_metric", "tune_folds"}
_MOST_VARIANTS = 100


class Variants(NamedTuple):
    """What to fit by label, the hash of each user's own source, and the series that lists made."""

    recipes: dict[str, Recipe]
    sources: dict[str, str]
    series: list[Series]


def runner_methods() -> dict[str, type[Method]]:
    """Returns every method that has a name in the runner."""
    return METHODS | REFERENCES


def parse_methods(texts: Sequence[str], flagged: Mapping[str, str]) -> Variants:
    """Reads the methods, in the order given.

    Args:
        texts: The items of `--methods`.
        flagged: The GCN's and tuning's settings that were given as flags. A variant's own win.
    """
    found, unused = Variants({}, {}, []), set(flagged)
    # Taken before any import, to be sure that the code which runs is the code which is hashed.
    before = {text: path_sha256(text.partition(":")[0].strip()) for text in texts}
    for text in [member for item in texts for member in GROUPS.get(item.lower(), [item])]:
        name, typed = split_variant(text)
        name = name if "." in name else name.lower()
        if "." not in name and name not in runner_methods():
            is_value = not isinstance(parse_literal(name), str)
            advice = "put slashes between a setting's values, as in k=5/10/20" if is_value else None
            raise unknown_name("method", name, [*runner_methods(), *GROUPS, IMPORT_PATH], advice)

        reaching = {flag: value for flag, value in flagged.items() if _reaches(flag, name)}
        unused -= reaching.keys()
        if any(key in typed for key in _GRAPH_WIDTHS):
            reaching = {flag: reaching[flag] for flag in reaching if flag not in _GRAPH_WIDTHS}
        try:
            recipes, series = _expand(name, typed, reaching)
        except InputError as error:
            raise InputError(f"{_label(name, typed)}: {error}") from error
        found.recipes.update(recipes)
        found.series.extend(each for each in series if each not in found.series)
        for label, recipe in recipes.items():
            if sha256 := method_sha256(name, recipe.method):
                found.sources[label] = sha256
        if before.get(text) != path_sha256(name):
            raise InputError(
                f"{_label(name, typed)}: its source changed while it was imported; run again"
            )

    if flag := min(unused, default=None):
        raise InputError(
            f"--{flag} is a setting of the GCN and changes none of these methods; "
            f"set a method's own as in --methods=NAME:{flag}={flagged[flag]}"
        )
    tuning_flags = flagged.keys() & _TUNING_DETAILS
    if tuning_flags and not any(recipe.tuning for recipe in found.recipes.values()):
        raise InputError(f"--{min(tuning_flags)} needs --tune, and a method with settings to tune")
    return found


def _reaches(flag: str, name: str) -> bool:
    if flag in TuningOptions.setting_fields():
        return True
    has_setting = "." not in name and flag in runner_methods()[name].setting_fields()
    return has_setting and (name in FLAGGED_METHODS or flag == _SHARED_FLAG)


def _expand(
    name: str, typed: dict[str, str], flagged: dict[str, str]
) -> tuple[dict[str, Recipe], list[Series]]:
    """Returns one item's recipes by label: one for each listed value, unless it is tuned."""
    kind, given = _method_class(name), flagged | typed
    lists = listed_values(kind, given) if kind else listed_arguments(name, given)
    if tunes := TuningOptions.read_value("tune", given.get("tune", "false")):
        lists = {}  # They are its grid.
    if (count := math.prod(map(len, lists.values()))) > _MOST_VARIANTS:
        raise InputError(
            f"these lists make {count:,} variants, and at most {_MOST_VARIANTS} are run; "
            "to choose among them, add --tune"
        )
    recipes: dict[str, Recipe] = {}
    series: dict[tuple[str, str], Series] = {}
    for values in itertools.product(*lists.values()):
        own = typed | dict(zip(lists, values, strict=True))
        label = _label(name, own)
        recipes[label] = recipe = _recipe(name, kind, flagged | own)
        if idle := (typed.keys() & _TUNING_DETAILS) - recipe.settings().keys():
            raise InputError(f"{min(idle)} needs --tune or tune=true, and settings to tune")
        if tunes and not recipe.tuning and recipe.method.settings():
            notify(f"{label} runs untuned, as it has no grid left; list values, as in C=0.1/1/10")
        for setting in lists:
            shared = _label(name, {key: own[key] for key in own if key != setting})
            curve = series.setdefault((shared, setting), Series(shared, setting, {}))
            curve.values[label] = parse_literal(own[setting])
            if kind and recipe.method.settings()[setting] == kind.defaults()[setting]:
                series[shared, setting] = curve._replace(default=label)
    return recipes, [curve for curve in series.values() if len(curve.values) > 1]


def _label(name: str, typed: Mapping[str, str]) -> str:
    return ":".join([name, *(f"{key}={value}" for key, value in typed.items())])


def _method_class(name: str) -> type[Method] | None:
    """Returns the method that a name stands for, or None for the path of anything else."""
    if "." not in name:
        return runner_methods()[name]
    target = import_object(name)
    return resolve(name) if isinstance(target, type) and issubclass(target, Method) else None


def _recipe(name: str, kind: type[Method] | None, typed: Mapping[str, str]) -> Recipe:
    if kind and "robust" in typed:
        raise InputError("the protocol scales by minimum and maximum alone, so leave out robust")
    recipe = Recipe.from_text(kind, typed) if kind else imported_recipe(name, typed)
    min_max = recipe.preprocessing.with_values({"robust": False})
    return dataclasses.replace(recipe, preprocessing=min_max)
