"""Limits on the size of the input, which readers check before they allocate memory."""

import contextlib
import errno
from collections.abc import Iterator

from mlgcn.errors import InputError
from mlgcn.runtime.memory import require_memory

MAX_BYTES = 4 * 10**9
MAX_COLUMNS = 250_000
# Room for the 2**20 columns of hashed features, and their labels.
MAX_SPARSE_COLUMNS = 1_100_000
MAX_TAGS = 10_000
MAX_CATEGORIES = 1_000
MAX_CELL_BYTES = 16 * 10**6
MAX_DEPTH = 50

# At the peak a file is in memory as bytes, as parsed cells, and as the arrays made of them.
_COPIES_OF_A_FILE = 4
# Each cell is a float64 in the table as read, and again in `x`.
_BYTES_PER_CELL = 16
# At the peak a value and its indices are in the table, in the encoded pieces and in `x`.
_BYTES_PER_STORED_VALUE = 64
# Even an empty row has a number and labels, and an empty column has a name and a role.
_BYTES_PER_ROW, _BYTES_PER_COLUMN = 64, 1000


def check_bytes(path: str, size: int) -> None:
    """Refuses a file whose unpacked `size`, in bytes, is too large."""
    if size > MAX_BYTES:
        raise InputError(
            f"{path}: holds more than the limit of {MAX_BYTES / 1e9:g} GB when unpacked; "
            "use fewer rows, or pass arrays to an estimator"
        )
    require_memory(_COPIES_OF_A_FILE * size, f"{path}: reading the file", "use fewer rows")


def check_shape(path: str, rows: int, columns: int) -> None:
    """Refuses a table that would not fit in memory as dense numbers, or is too wide."""
    advice = "use fewer rows or columns"
    what = f"{path}: a dense table of {rows:,} rows and {columns:,} columns"
    require_memory(_BYTES_PER_CELL * rows * columns, what, advice)
    if columns > MAX_COLUMNS:
        raise InputError(f"{what} is over the limit of {MAX_COLUMNS:,} columns; {advice}")


def check_dense_features(path: str, rows: int, columns: int) -> None:
    """Refuses features that would not fit in memory as dense numbers, but might if sparse."""
    what = f"{path}: a dense table of {rows:,} rows and {columns:,} columns"
    advice = "pass sparse=True to keep it sparse, or use fewer rows or columns"
    require_memory(_BYTES_PER_CELL * rows * columns, what, advice)


def check_width(path: str, rows: int, columns: int) -> None:
    """Refuses a table that has too many columns even for a sparse matrix."""
    if columns > MAX_SPARSE_COLUMNS:
        raise InputError(
            f"{path}: a table of {rows:,} rows and {columns:,} columns is over the limit of "
            f"{MAX_SPARSE_COLUMNS:,} columns; use fewer columns"
        )


def check_sparse(path: str, rows: int, columns: int, values: int = 0) -> None:
    """Refuses a sparse table that is too wide, or whose stored `values` would not fit."""
    check_width(path, rows, columns)
    needed = _BYTES_PER_STORED_VALUE * values + _BYTES_PER_ROW * rows + _BYTES_PER_COLUMN * columns
    what = f"{path}: a sparse table of {rows:,} rows and {columns:,} columns"
    require_memory(needed, what, "use fewer rows or columns")


def is_out_of_memory(error: Exception) -> bool:
    """Tells whether Python, a library or the operating system reports a lack of memory."""
    return isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM


def no_memory(path: str) -> InputError:
    """Returns the error for a file that was being read when memory ran out."""
    return InputError(
        f"{path}: there is not enough memory to read it; use fewer rows, or allow more memory"
    )


@contextlib.contextmanager
def enough_memory(path: str) -> Iterator[None]:
    """Turns a lack of memory into an `InputError`."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise no_memory(path) from error
        raise
