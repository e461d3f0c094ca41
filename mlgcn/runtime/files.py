"""Writing files so that they appear whole or not at all."""

import contextlib
import functools
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_PARTIAL_FILES = f".{'[0-9a-f]' * 32}.partial"
_ABANDONED_SECONDS = 3600
# Who may read and write a file. The user's umask narrows the second.
_OWNER, _EVERYONE = 0o600, 0o666
_OWNERS_FOLDER, _EVERYONES_FOLDER = 0o700, 0o777


@contextlib.contextmanager
def atomic_write(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Opens a file that replaces `path` only once the block has ended without an error.

    Nobody can read it who could not read the file that it replaces. If it is `private`, only its
    owner can.
    """
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        earlier = path.stat() if path.exists() else None
        mode = _OWNER if private or earlier else _EVERYONE
        with open(partial, "xb", opener=functools.partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if earlier:
            _copy_permissions(earlier, partial, _OWNER if private else _EVERYONE)
        partial.replace(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Like `atomic_write`, for a folder. Any earlier one is deleted, with all that it holds."""
    path = path.resolve()
    draft, earlier = (path.with_name(f".{uuid.uuid4().hex}.partial") for _ in range(2))
    try:
        draft.mkdir(_OWNERS_FOLDER if path.exists() else _EVERYONES_FOLDER)
        yield draft
        if path.exists():
            _copy_permissions(path.stat(), draft, _EVERYONES_FOLDER)
            path.rename(earlier)
        draft.rename(path)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if earlier.exists() and not path.exists():
            earlier.rename(path)
        for leftover in (draft, earlier):
            shutil.rmtree(leftover, ignore_errors=True)


def _copy_permissions(earlier: os.stat_result, path: Path, most: int) -> None:
    # If the group cannot be given, or the file system has no modes, the file stays its owner's.
    with contextlib.suppress(OSError):
        if path.stat().st_gid != earlier.st_gid:
            os.chown(path, -1, earlier.st_gid)
        path.chmod(earlier.st_mode & most)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


def remove_abandoned(folder: Path, pattern: str = ".") -> None:
    """Removes the partial files that killed processes left in the subfolders that match `pattern`.

    Recent files are kept, because their writer may still be running on another machine.
    """
    for path in folder.glob(f"{pattern}/{_PARTIAL_FILES}"):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink()


@contextlib.contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Holds a lock on `path`, which is released even if the process is killed.

    On a file system without locks, the block runs unlocked. The `filelock` package would fall back
    to a marker file there, which a killed job leaves behind.
    """
    with path.open("ab") as file:
        if sys.platform != "win32":
            import fcntl

            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_EX)
        yield
