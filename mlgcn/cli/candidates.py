"""The methods that a command's flags name."""

import argparse
import dataclasses
import re
from typing import NamedTuple

from mlgcn.errors import InputError, notify
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import METHODS, registered_name
from mlgcn.pipeline.decisions import METHOD_DECIDES
from mlgcn.pipeline.grids import Validation
from mlgcn.pipeline.preprocessing import DEFAULT_STEPS, MIN_MAX
from mlgcn.pipeline.recipes import Recipe, resolve
from mlgcn.settings import Rule, split_variant

_RECIPE_FLAGS = (*METHOD_DECIDES.settings(), *Validation.defaults())
# A comma before a name, and not one inside a setting's value.
_BETWEEN_METHODS = r",\s*(?=[^\W\d][\w.]*\s*(?:[:,]|$))"


class Candidate(NamedTuple):
    """A `recipe` to fit, and the name that its model is `saved_as`."""

    recipe: Recipe
    saved_as: str


def read_candidates(options: argparse.Namespace) -> dict[str, Candidate]:
    """Returns each of the methods in --method, under what to call it."""
    typed = dict.fromkeys(map(str.strip, re.split(_BETWEEN_METHODS, options.method)))
    candidates = {text: _read_candidate(text, options) for text in typed}
    return candidates if len(typed) > 1 else {c.saved_as: c for c in candidates.values()}


def read_seed(options: argparse.Namespace) -> int:
    """Returns --seed."""
    return Rule(int, at_least=0, below=2**32).parse("seed", options.seed)


def _read_candidate(text: str, options: argparse.Namespace) -> Candidate:
    path, typed = split_variant(text)
    flags = {name: getattr(options, name, None) for name in _RECIPE_FLAGS}
    given = {name: str(flag) for name, flag in flags.items() if flag not in (None, "")}
    kind, typed = resolve(path), given | typed
    steps = DEFAULT_STEPS if options.robust else MIN_MAX
    recipe = dataclasses.replace(Recipe.from_text(kind, typed), steps=steps)

    if not recipe.tuning and (asked := typed.keys() & Validation.defaults()):
        if "tune" not in asked:
            raise InputError(f"--{min(asked)} needs --tune")
        if Validation.read_value("tune", typed["tune"]):
            notify(f"{path} has no settings left to tune")
    return Candidate(recipe, registered_name(kind) or _saved_name(kind, path))


def _saved_name(kind: type[Method], path: str) -> str:
    """Names a user's class, without taking a name of ours."""
    name = kind.__name__.lower()
    return re.sub(r"\W", "_", path.lower()) if name in METHODS else name
