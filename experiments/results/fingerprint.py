"""A hash of a user's own source code, by which results of an edited method are noticed."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from mlgcn.errors import is_users_file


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
    if loaded := getattr(sys.modules.get(module), "__file__", None):
        candidates = [Path(loaded)]
    else:
        stems = [Path(folder, *module.split(".")) for folder in sys.path]
        candidates = [p for s in stems for p in (s / "__init__.py", s.with_name(f"{s.name}.py"))]
    return next((path for path in candidates if path.suffix == ".py" and path.is_file()), None)


def _imports(source: bytes, package: str) -> Iterator[str]:
    """Yields every name that an import statement could load as a module, with its packages."""
    depth = len(package.split(".")) if package else 0
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= depth:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        else:
            continue
        for parts in (name.split(".") for name in names):
            yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))
