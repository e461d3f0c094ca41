"""Parsing `--methods`: names, groups, variants such as `gcn:k=30`, lists, and import paths."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, notify, unknown_name
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import BUILT_IN, IMPORT_PATH, METHODS, resolve
from mlgcn.model.grids import TuningOptions, listed_values
from mlgcn.runtime.importing import import_object
from mlgcn.settings import parse_literal, split_variant

from .config import Curve
from .references import REFERENCES, imported_recipe, listed_arguments

_BASELINES = "br cc pcc clr lp rakel mlknn mlsvm mldt csmlc rethinknet"
GROUPS = {"all": (*BUILT_IN, *REFERENCES), "paper": ("gcn", *_BASELINES.split())}
# mlp is the control for gcn, so it must have the same network.
METHODS_WITH_GCN_FLAGS = ("gcn", "gcn_inductive", "mlp")
# These are alternatives, so a variant that sets one of them ignores the flags for both.
_GRAPH_SETTINGS = {"k", "beta"}
_TUNING_DETAILS = {"tune_metric", "tune_folds"}
_MAX_VARIANTS = 100


def runner_methods() -> dict[str, type[Method]]:
    """Returns every method that `--methods` accepts by name."""
    return METHODS | REFERENCES


def parse_methods(
    items: Sequence[str], from_flags: Mapping[str, str], whole_command: bool = True
) -> tuple[dict[str, Recipe], list[Curve]]:
    """Returns each method's recipe, in the order given, and a curve for each list of values.

    Args:
        items: The items of `--methods`.
        from_flags: The GCN and tuning settings that were given as flags. A variant overrides them.
        whole_command: Whether these are all the items, so that a flag which none uses is a mistake.
    """
    recipes: dict[str, Recipe] = {}
    curves: list[Curve] = []
    unused = set(from_flags)
    for text in [member for item in items for member in GROUPS.get(item.lower(), [item])]:
        name, own = split_variant(text)
        name = name if "." in name else name.lower()
        if "." not in name and name not in runner_methods():
            is_value = not isinstance(parse_literal(name), str)
            advice = "put slashes between a setting's values, as in k=5/10/20" if is_value else None
            raise unknown_name("method", name, [*runner_methods(), *GROUPS, IMPORT_PATH], advice)

        inherited = {flag: value for flag, value in from_flags.items() if _applies_to(flag, name)}
        unused -= inherited.keys()
        if own.keys() & _GRAPH_SETTINGS:
            inherited = {flag: inherited[flag] for flag in inherited if flag not in _GRAPH_SETTINGS}
        try:
            new_recipes, new_curves = _expand(name, own, inherited)
        except InputError as error:
            raise InputError(f"{_variant(name, own)}: {error}") from error
        recipes |= new_recipes
        curves += [curve for curve in new_curves if curve not in curves]

    if whole_command:
        _refuse_unused_flags(unused, from_flags, recipes)
    return recipes, curves


def _refuse_unused_flags(
    unused: set[str], from_flags: Mapping[str, str], recipes: Mapping[str, Recipe]
) -> None:
    if flag := min(unused, default=None):
        raise InputError(
            f"--{flag} is a setting of the GCN and applies to none of these methods; "
            f"give another method's setting as in --methods=NAME:{flag}={from_flags[flag]}"
        )
    tuning_flags = from_flags.keys() & _TUNING_DETAILS
    if tuning_flags and not any(recipe.tuning for recipe in recipes.values()):
        raise InputError(f"--{min(tuning_flags)} needs --tune, and a method with settings to tune")


def _applies_to(flag: str, name: str) -> bool:
    if flag in TuningOptions.setting_fields():
        return True
    has_setting = "." not in name and flag in runner_methods()[name].setting_fields()
    return has_setting and (name in METHODS_WITH_GCN_FLAGS or flag == "search")


def _expand(
    name: str, own: dict[str, str], inherited: dict[str, str]
) -> tuple[dict[str, Recipe], list[Curve]]:
    """Expands one item into a variant for each combination of its listed values."""
    kind, given = _method_class(name), inherited | own
    lists = listed_values(kind, given) if kind else listed_arguments(name, given)
    if is_tuned := TuningOptions.read_value("tune", given.get("tune", "false")):
        lists = {}  # With tuning, the lists are the grid of a single recipe.
    if (count := math.prod(map(len, lists.values()))) > _MAX_VARIANTS:
        raise InputError(
            f"these lists make {count:,} variants, and at most {_MAX_VARIANTS} are run; "
            "to choose among them, add --tune"
        )
    recipes: dict[str, Recipe] = {}
    curves: dict[tuple[str, str], Curve] = {}
    for values in itertools.product(*lists.values()):
        settings = own | dict(zip(lists, values, strict=True))
        variant = _variant(name, settings)
        recipes[variant] = recipe = _recipe(name, kind, inherited | settings)
        if unused := (own.keys() & _TUNING_DETAILS) - recipe.settings().keys():
            raise InputError(f"{min(unused)} needs --tune or tune=true, and settings to tune")
        if is_tuned and not recipe.tuning and recipe.method.settings():
            notify(f"{variant} has no grid to search, so it runs untuned; list values: C=0.1/1/10")
        for setting in lists:
            shared = _variant(name, {key: settings[key] for key in settings if key != setting})
            curve = curves.get((shared, setting), Curve(shared, setting, {}))
            is_default = kind and recipe.method.settings()[setting] == _usual(kind, setting)
            curves[shared, setting] = curve._replace(
                values={**curve.values, variant: parse_literal(settings[setting])},
                default=variant if is_default else curve.default,
            )
    return recipes, [curve for curve in curves.values() if len(curve.values) > 1]


def _usual(kind: type[Method], setting: str) -> Any:
    """Returns a setting's default or, where the data decides that, the first value of its grid."""
    default = kind.defaults()[setting]
    return kind().tuning_grid().get(setting, [None])[0] if default is None else default


def _variant(name: str, settings: Mapping[str, str]) -> str:
    return ":".join([name, *(f"{key}={value}" for key, value in settings.items())])


def _method_class(name: str) -> type[Method] | None:
    """Returns the `Method` class that `name` refers to, or None for a scikit-learn estimator."""
    if "." not in name:
        return runner_methods()[name]
    target = import_object(name)
    return resolve(name) if isinstance(target, type) and issubclass(target, Method) else None


def _recipe(name: str, kind: type[Method] | None, settings: Mapping[str, str]) -> Recipe:
    if kind and "robust" in settings:
        raise InputError("the protocol always scales by minimum and maximum, so leave out robust")
    recipe = Recipe.from_text(kind, settings) if kind else imported_recipe(name, settings)
    min_max = recipe.preprocessing.with_values({"robust": False})
    return dataclasses.replace(recipe, preprocessing=min_max)
