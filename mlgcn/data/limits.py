"""The largest input that is read. Readers check sizes before they allocate."""

from mlgcn.errors import InputError
from mlgcn.runtime.memory import require_memory

MAX_BYTES = 4 * 10**9
MAX_COLUMNS = 250_000
MAX_TAGS = 10_000
MAX_CATEGORIES = 1_000

# At the peak a file is in memory as bytes, as parsed cells, and as the arrays made of them.
_COPIES_OF_A_FILE = 4
# Each cell is a float64 in the table as read, and again in `x`.
_BYTES_PER_CELL = 16


def check_bytes(path: str, size: int) -> None:
    """Refuses a file that unpacks to `size` bytes or more, if that is too many."""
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
