"""The rule for every output: unless forced, it replaces only an earlier output of its kind."""

import os
import stat
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from mlgcn.errors import InputError

_FORCE = "--force (in Python, force=True)"


class Output(NamedTuple):
    """A kind of file that mlgcn writes.

    Attributes:
        name: What messages call it, such as "model".
        suffixes: How its file's name may end.
        recognises: Tells whether an existing file is one. It may raise anything if it is not.
    """

    name: str
    suffixes: Sequence[str]
    recognises: Callable[[Path], bool]

    def require_replaceable(self, path: Path, force: bool) -> None:
        """Raises `InputError` if writing to `path` would lose a file of another kind."""
        if path.is_dir():
            raise InputError(f"{path} is a folder; give a file name")
        if path.exists() and not force and not path.stat().st_mode & stat.S_IWUSR:
            raise InputError(f"{path} is read-only; choose another name, or give {_FORCE}")
        if path.exists() and not force and not self._can_replace(path):
            raise InputError(
                f"{path} exists, and is no {self.name} that mlgcn wrote; choose another name, or "
                f"replace it with {_FORCE}"
            )

    def _can_replace(self, path: Path) -> bool:
        try:
            return path.is_file() and (path.stat().st_size == 0 or self.recognises(path))
        except Exception:  # A foreign file can make its reader raise anything.
            return False


def check_outputs(
    outputs: Iterable[tuple[Path | None, Output]], inputs: Iterable[Path], force: bool
) -> None:
    """Raises `InputError`, before any work, unless a command may write to each path that is given.

    Even with `force`, an output replaces neither one of the `inputs` nor another output.
    """
    taken = list(inputs)
    for path, kind in outputs:
        if path is None:
            continue
        if other := next((other for other in taken if _is_same_file(path, other)), None):
            raise InputError(f"writing {path} would replace {other}; choose another name")
        if not path.is_dir() and path.suffix.lower() not in kind.suffixes:
            raise InputError(f"the name {path} must end in {' or '.join(kind.suffixes)}")
        kind.require_replaceable(path, force)
        if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise InputError(f"cannot write {path}: its folder is missing or read-only")
        taken.append(path)


def _is_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()
