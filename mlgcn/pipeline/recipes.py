"""What is to be fitted, and how the commands read that from text such as `gcn:k=30:top_k=2`."""

import dataclasses
import importlib
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from mlgcn.errors import InputError, describe_error, unknown_name
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import METHODS, check_method_class
from mlgcn.pipeline.decisions import METHOD_DECIDES, Decision
from mlgcn.pipeline.grids import Tuning, Validation, listed_values
from mlgcn.pipeline.preprocessing import DEFAULT_STEPS
from mlgcn.settings import Rule

IMPORT_PATH = "MODULE.CLASS"
_DROP = "drop_unlabelled"


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A method, and all that is done around it.

    Attributes:
        method: It holds the settings that are not tuned.
        decision: The rule that turns its scores into labels.
        steps: The preprocessing.
        tuning: The search for its other settings, if there is one.
        drop_unlabelled: Whether to drop the training rows with no known label even if the method
            can use them, which shows what they add.
    """

    method: Method
    decision: Decision = METHOD_DECIDES
    steps: tuple[str, ...] = DEFAULT_STEPS
    tuning: Tuning | None = None
    drop_unlabelled: bool = False

    @classmethod
    def from_text(cls, kind: type[Method], typed: Mapping[str, str]) -> Self:
        """Makes the recipe from the method's, the decision's and tuning's settings, as typed."""
        groups = [kind.defaults(), METHOD_DECIDES.settings(), Validation.defaults()]
        valid = [*(name for group in groups for name in group), _DROP]
        if unknown := typed.keys() - set(valid):
            raise unknown_name("setting", min(unknown), valid)
        own, rule, validation = ({n: typed[n] for n in typed if n in group} for group in groups)

        listed = listed_values(kind, own)
        method = kind.from_text({name: own[name] for name in own if name not in listed})
        grid = {name: [kind.read_value(name, text) for text in listed[name]] for name in listed}
        tuning = Tuning.of(method, Validation.from_text(validation), grid, fixed=own)
        drops = Rule(bool).parse(_DROP, typed.get(_DROP, "false"))
        return cls(method, Decision.from_text(rule), tuning=tuning, drop_unlabelled=drops)

    @property
    def candidates(self) -> list[Method]:
        """The method at each point of the grid, or as it is if nothing is tuned."""
        return [*map(self.method.with_values, self.tuning.points)] if self.tuning else [self.method]

    def settings(self) -> dict[str, Any]:
        """Returns the method's settings, and then the decision's and any tuning's."""
        own = self.method.settings()
        # A scikit-learn estimator may have a `threshold` of its own, which wins.
        rule = {name: value for name, value in self.decision.settings().items() if name not in own}
        tuning = self.tuning.settings() if self.tuning else {}
        return own | rule | tuning | ({_DROP: True} if self.drop_unlabelled else {})


def resolve(name: str) -> type[Method]:
    """Returns the method with this registered name or import path, as a user typed it."""
    if "." not in name:
        if name.lower() not in METHODS:
            raise unknown_name("method", name, [*METHODS, IMPORT_PATH])
        return METHODS[name.lower()]
    kind = import_object(name)
    check_method_class(kind)
    return kind


def search_working_directory() -> None:
    """Lets a user's module lie in the working directory, as under `python -m`."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def import_object(path: str) -> Any:
    """Imports `module.name`."""
    if path.endswith(".py") or "/" in path:
        raise InputError(
            f"give a file's class as {IMPORT_PATH}, and run beside the file or put it on PYTHONPATH"
        )
    search_working_directory()
    importlib.invalidate_caches()
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # Importing a user's module can raise anything.
        raise InputError(f"cannot import {path}: {describe_error(error)}") from error
