"""Writing files so that they appear whole or not at all, and are safe to open."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_FORMULA_STARTS = ("=", "+", "-", "@")


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that replaces `path` only once the block has ended without an error."""
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes UTF-8 text atomically."""
    with atomic_write(path) as file:
        file.write(text.encode())


def spreadsheet_text(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula.

    A signed number such as -12 is no formula, and stays as it is.
    """
    start = text.lstrip()
    is_number = start[:1] in ("+", "-") and start[1:].replace(".", "", 1).isdigit()
    return f"'{text}" if start.startswith(_FORMULA_STARTS) and not is_number else text
