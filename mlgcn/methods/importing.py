"""Finding a method by what a user typed: a registered name, or the import path of their own."""

import importlib
import pkgutil
import sys
from pathlib import Path
from typing import Any

from mlgcn.errors import InputError, describe_error, unknown_name
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import METHODS, check_method_class

IMPORT_PATH = "MODULE.CLASS"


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
    """Makes modules in the working directory importable, as `python -m` does."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def import_object(path: str) -> Any:
    """Imports `module.name`."""
    if path.endswith(".py") or "/" in path:
        raise InputError(
            f"give the class as {IMPORT_PATH} and not as a file; the module must be in the working "
            "directory or on PYTHONPATH"
        )
    search_working_directory()
    importlib.invalidate_caches()
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # Importing a user's module can raise anything.
        raise InputError(f"cannot import {path}: {describe_error(error)}") from error
