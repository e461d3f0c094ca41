"""A hash of a user's own source code, by which results of an edited method are noticed."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from mlgcn.errors import is_users_file
from mlgcn.methods.contract import Method
from mlgcn.methods.importing import search_working_directory

from ..references import ImportedEstimator

_OUR_PACKAGES = ("mlgcn", __name__.partition(".")[0])


def method_sha256(path: str, method: Method) -> str | None:
    """Hashes the user's module that an import `path` names, and those that define the method."""
    defining = [kind.__module__ for kind in type(method).__mro__ if issubclass(kind, Method)]
    modules = [name for name in defining if name.partition(".")[0] not in _OUR_PACKAGES]
    if isinstance(method, ImportedEstimator):
        # An installed estimator's parameters are recorded, and an upgrade is no edit.
        modules = _users_modules(type(method.estimator()).__module__)
    return source_sha256([*modules, *_users_modules(path.rpartition(".")[0])])


def path_sha256(path: str) -> str | None:
    """Hashes the user's module that an import `path` names, without importing it."""
    if "." not in path:
        return None
    search_working_directory()
    return source_sha256(_users_modules(path.rpartition(".")[0]))


def source_sha256(modules: Iterable[str]) -> str | None:
    """Hashes these modules' files, and those of the user's own that they import, at any depth.

    Returns None if there is no file. Where the files lie does not matter.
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

    So the answer does not depend on whether an import inside a function has been run yet.
    """
    if not all(part.isidentifier() for part in module.split(".")):
        return None
    if loaded := getattr(sys.modules.get(module), "__file__", None):
        candidates = [Path(loaded)]
    else:
        stems = [Path(folder, *module.split(".")) for folder in sys.path]
        candidates = [p for s in stems for p in (s / "__init__.py", s.with_name(f"{s.name}.py"))]
    return next((path for path in candidates if path.suffix == ".py" and path.is_file()), None)


def _users_modules(path: str) -> list[str]:
    """Returns the user's own among the modules that lie on the way to `path`."""
    found = {name: source_file(name) for name in _with_packages(path)}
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
        return  # Importing it says what is wrong.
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
