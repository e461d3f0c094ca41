"""Hashing a user's source code, to detect stored results of a method that has been edited."""

import ast
import contextlib
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, is_users_file
from mlgcn.methods.contract import Method
from mlgcn.runtime.importing import search_working_directory

from ..references import ImportedEstimator

_OUR_PACKAGES = ("mlgcn", __name__.partition(".")[0])


def source_hashes(methods: Mapping[str, Recipe]) -> dict[str, str]:
    """Returns the hash of each method that is defined or built by the user's own code."""
    hashes = {name: source_sha256(_method_modules(name, methods[name].method)) for name in methods}
    return {name: sha256 for name, sha256 in hashes.items() if sha256}


def function_sha256(path: str) -> str:
    """Returns the hash of the user's modules behind an import path, or "" if it has none."""
    search_working_directory()
    return source_sha256(_path_modules(path)) or ""


@contextlib.contextmanager
def unchanged_source(methods: Iterable[str]) -> Iterator[None]:
    """Raises `InputError` if the source behind these import paths is edited during the block.

    Importing and hashing inside the block ensures that the hash is that of the code which runs.
    """
    paths = [name for name in methods if "." in name.partition(":")[0]]
    if paths:
        search_working_directory()
    before = {path: source_sha256(_path_modules(path)) for path in paths}
    yield
    for path, sha256 in before.items():
        if source_sha256(_path_modules(path)) != sha256:
            raise InputError(f"{path}: its source changed while it was imported; run again")


def source_sha256(modules: Iterable[str]) -> str | None:
    """Hashes the files of these modules, and of the user's modules that they import, recursively.

    The hash does not depend on the files' locations. It is None if there is no file.
    """
    contents: dict[Path, bytes] = {}
    waiting = [(name, path) for name in modules if (path := source_file(name))]
    while waiting:
        name, path = waiting.pop()
        if path in contents:
            continue
        contents[path] = path.read_bytes()
        package = name if path.stem == "__init__" else name.rpartition(".")[0]
        for imported in _imports(contents[path], package):
            if (found := source_file(imported)) and is_users_file(found):
                waiting.append((imported, found))
    digests = sorted(hashlib.sha256(content).digest() for content in contents.values())
    return hashlib.sha256(b"".join(digests)).hexdigest() if digests else None


def source_file(module: str) -> Path | None:
    """Finds a module's Python file on `sys.path`, without importing it or its package.

    The result therefore does not depend on whether an import inside a function has run yet.
    """
    if not all(part.isidentifier() for part in module.split(".")):
        return None
    if loaded := getattr(sys.modules.get(module), "__file__", None):
        candidates = [Path(loaded)]
    else:
        stems = [Path(folder, *module.split(".")) for folder in sys.path]
        candidates = [p for s in stems for p in (s / "__init__.py", s.with_name(f"{s.name}.py"))]
    return next((path for path in candidates if path.suffix == ".py" and path.is_file()), None)


def _method_modules(name: str, method: Method) -> list[str]:
    """Returns the user's modules that define a method, and those in its import path."""
    defining = [kind.__module__ for kind in type(method).__mro__ if issubclass(kind, Method)]
    modules = [module for module in defining if module.partition(".")[0] not in _OUR_PACKAGES]
    if isinstance(method, ImportedEstimator):
        # An installed estimator is not hashed, so that upgrading its package keeps the results.
        modules = _users_modules(type(method.estimator()).__module__)
    return [*modules, *_path_modules(name)]


def _path_modules(method: str) -> list[str]:
    """Returns the user's modules in a name such as `mine.nets.APPNP:alpha=0.2`."""
    return _users_modules(method.partition(":")[0].strip().rpartition(".")[0])


def _users_modules(module: str) -> list[str]:
    """Returns those of a module and its parent packages that are the user's own files."""
    found = {name: source_file(name) for name in _with_packages(module)}
    return [name for name, file in found.items() if file and is_users_file(file)]


def _with_packages(name: str) -> list[str]:
    parts = name.split(".")
    return [".".join(parts[:end]) for end in range(1, len(parts) + 1)]


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Yields every name that an import statement could load as a module, with its packages."""
    depth = len(package.split(".")) if package else 0
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # The error is reported when the module is imported.
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= depth:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            yield from _with_packages(name)
