"""Importing a user's own method, metric or noise, by the path that they typed."""

import importlib
import pkgutil
import sys
from pathlib import Path
from typing import Any

from mlgcn.errors import InputError, describe_error


def search_working_directory() -> None:
    """Makes modules in the working directory importable, as `python -m` does."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def import_object(path: str) -> Any:
    """Imports `module.name`."""
    if path.endswith(".py") or "/" in path:
        raise InputError(
            "give it as MODULE.CLASS or MODULE.FUNCTION and not as a file; the module must be in "
            "the working directory or on PYTHONPATH"
        )
    search_working_directory()
    importlib.invalidate_caches()
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:  # Importing a user's module can raise anything.
        raise InputError(f"cannot import {path}: {describe_error(error)}") from error
