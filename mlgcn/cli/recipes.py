"""The recipes that a command's flags describe."""

import argparse
import dataclasses
import re

from mlgcn.engine.recipe import RECIPE_OPTIONS, Recipe
from mlgcn.errors import InputError, notify
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import METHODS, registered_name, resolve
from mlgcn.model.decisions import OWN
from mlgcn.model.grids import TuningOptions
from mlgcn.settings import Rule, split_variant

# A comma before a name, and not one inside a setting's value.
_BETWEEN_METHODS = r",\s*(?=[^\W\d][\w.]*\s*(?:[:,]|$))"


def read_recipes(options: argparse.Namespace, threshold: str = OWN) -> dict[str, Recipe]:
    """Returns a recipe for each of the methods in --method, under what to call it.

    The `threshold` is for those that are given no rule.
    """
    typed = dict.fromkeys(map(str.strip, re.split(_BETWEEN_METHODS, options.method)))
    recipes = {text: _read_recipe(text, options, threshold) for text in typed}
    return recipes if len(typed) > 1 else {saved_name(r.method): r for r in recipes.values()}


def read_seed(options: argparse.Namespace) -> int:
    """Returns --seed."""
    return Rule(int, at_least=0, below=2**32).parse("seed", options.seed)


def saved_name(method: Method) -> str:
    """Returns the name that a model is saved under. A user's class never takes one of ours."""
    kind = type(method)
    name = kind.__name__.lower()
    if name in METHODS:
        name = re.sub(r"\W", "_", f"{kind.__module__}.{name}".lower())
    return registered_name(kind) or name


def _read_recipe(text: str, options: argparse.Namespace, threshold: str) -> Recipe:
    path, typed = split_variant(text)
    flags = {name: getattr(options, name, None) for name in RECIPE_OPTIONS}
    typed = {name: str(flag) for name, flag in flags.items() if flag not in (None, "")} | typed
    if not typed.keys() & {"threshold", "top_k"}:
        typed["threshold"] = threshold
    recipe = Recipe.from_text(resolve(path), typed)
    if not recipe.tuning and (asked := typed.keys() & TuningOptions.defaults()):
        if "tune" not in asked:
            raise InputError(f"--{min(asked)} needs --tune")
        if TuningOptions.read_value("tune", typed["tune"]):
            notify(f"{path} has no settings left to tune")
    return dataclasses.replace(recipe, keep_rows=getattr(options, "keep_rows", False))
