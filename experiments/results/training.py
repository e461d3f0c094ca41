"""How a result's fit went: its losses, its steps and its diagnostics."""

import io
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from mlgcn.errors import InputError
from mlgcn.numerics.diagnostics import FitInfo
from mlgcn.portable.trees import flat_arrays, nested


def to_bytes(info: FitInfo) -> bytes | None:
    """Returns a compressed `.npz`, or None for a fit that recorded nothing."""
    if info.losses is None and not (info.steps or info.diagnostics):
        return None
    arrays: dict[str, Any] = flat_arrays(info)
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def read(path: Path) -> FitInfo:
    """Reads a file that was written from `to_bytes`. A single number comes back as Python's."""
    try:
        with np.load(io.BytesIO(path.read_bytes())) as arrays:
            values = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        return FitInfo(**nested(values))
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged; delete it and run again") from error
