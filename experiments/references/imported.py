"""A user's scikit-learn estimator, named by its import path and given arguments as text."""

import dataclasses
import inspect
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from mlgcn.engine.recipe import Recipe, read_options
from mlgcn.errors import InputError, describe_error
from mlgcn.model.decisions import METHOD_DECIDES
from mlgcn.model.grids import TuningOptions
from mlgcn.runtime.importing import import_object
from mlgcn.settings import parse_literal

from .scikit import ScikitLearner

# How scikit-learn's constraints on a parameter say that it takes a tuple.
_SEQUENCES = ("array-like", tuple)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ImportedEstimator(ScikitLearner):
    """A user's estimator.

    Attributes:
        path: The import path of a class, an instance, or a function that returns an instance.
        arguments: The arguments of the class or function, or the parameters to set on the instance.
        searched: The names of the arguments that tuning searches.
    """

    path: str
    arguments: tuple[tuple[str, Any], ...] = ()
    searched: tuple[str, ...] = ()

    def estimator(self) -> Any:
        from sklearn.base import clone

        target, arguments = import_object(self.path), dict(self.arguments)
        try:
            if callable(target):
                estimator = clone(target(**arguments))
            else:
                estimator = clone(target).set_params(**arguments)
        except Exception as error:  # A user's code can raise anything.
            raise InputError(
                "it is no mlgcn.Method, and no scikit-learn estimator can be made from it: "
                f"{describe_error(error)}"
            ) from error
        if not hasattr(estimator, "predict"):
            raise InputError("it has no predict method")
        return estimator

    def settings(self) -> dict[str, Any]:
        """Returns all the estimator's parameters, so that the manifest detects any change."""
        estimator = self.estimator()
        parameters = {"class": type(estimator), **estimator.get_params()}
        # A function's arguments need not be parameters of the estimator that it makes.
        parameters |= {name: value for name, value in self.arguments if name in self.searched}
        return {name: _describe(value) for name, value in parameters.items()}

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Returns a copy with these arguments changed."""
        return dataclasses.replace(
            self, arguments=tuple({**dict(self.arguments), **values}.items())
        )


def imported_recipe(path: str, typed: Mapping[str, str]) -> Recipe:
    """Parses an estimator's arguments, a decision rule and tuning options into a recipe.

    If the estimator has its own parameter named like an option, such as `threshold`, it gets the
    value. The exception is a list of values, with which the tuning options are always the runner's.
    """
    own, listed = _defaults(import_object(path)), listed_arguments(path, typed)
    rule = {key: typed[key] for key in METHOD_DECIDES.settings() if key in typed and key not in own}
    tuning = {
        key: typed[key]
        for key in TuningOptions.defaults()
        if key in typed and (key not in own or listed)
    }
    grid = {key: [parse_literal(text) for text in texts] for key, texts in listed.items()}
    arguments = tuple(
        (key, grid[key][0] if key in grid else _argument(text))
        for key, text in typed.items()
        if key not in rule | tuning
    )
    method = ImportedEstimator(path=path, arguments=arguments, searched=tuple(grid))
    method.estimator()
    return Recipe.of(method, read_options(rule | tuning), grid)


def listed_arguments(path: str, typed: Mapping[str, str]) -> dict[str, list[str]]:
    """Returns the scalar arguments that were typed with several values, as in C=0.1/1/10.

    In any other argument, such as hidden_layer_sizes=64/32, slashes make one tuple.
    """
    target = import_object(path)
    return {
        name: [part.strip() for part in text.split("/")]
        for name, text in typed.items()
        if "/" in text and _is_scalar(target, name)
    }


def _is_scalar(target: Any, name: str) -> bool:
    """Returns whether an argument is a scalar, by scikit-learn's constraints or else its default.

    The default alone would misjudge `max_depth=None`, a scalar, and `Cs=10`, which may be a tuple.
    """
    defaults = _defaults(target)
    step, _, parameter = name.rpartition("__")
    owner = defaults.get(step) if step else target
    allowed = getattr(owner, "_parameter_constraints", {}).get(parameter)
    if isinstance(allowed, list):
        return not any(kind in _SEQUENCES for kind in allowed)
    return isinstance(defaults.get(name), numbers.Number | str)


def _defaults(target: Any) -> dict[str, Any]:
    """Returns the parameters of a class, a function or an instance, with their values."""
    if callable(target):
        return {name: each.default for name, each in inspect.signature(target).parameters.items()}
    return vars(target) | target.get_params() if hasattr(target, "get_params") else {}


def _argument(text: str) -> object:
    return tuple(map(parse_literal, text.split("/"))) if "/" in text else parse_literal(text)


def _describe(value: Any) -> str:
    """Like `repr`, but never abbreviated, and without memory addresses, which vary between runs."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_describe, value))}]"
    if hasattr(value, "__qualname__"):
        return f"{value.__module__}.{value.__qualname__}"
    if hasattr(value, "get_params"):
        return _describe(type(value)) + _describe(value.get_params(deep=False))
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
