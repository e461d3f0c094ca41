"""How much memory a fit needs, and the refusal of one that needs more than there is."""

from mlgcn.methods.contract import Method
from mlgcn.runtime.memory import require_memory, require_room, used_bytes
from mlgcn.runtime.resources import accelerator_bytes

DENSE_ADVICE = "choose a method that keeps them sparse, such as gcn_plus, br or deep_mlp"
# While an accelerator fits, the host holds the rows scaled, stacked, and perhaps in an index.
_HOST_COPIES = 4


def needed_bytes(
    method: Method, n: int, d: int, c: int, sizes: object = None, values: int | None = None
) -> int:
    """Estimates the memory of a fit. For sparse rows, give how many `values` they store."""
    if values is not None and method.traits.sparse:
        return method.sparse_working_bytes(n, d, c, values, sizes)
    return method.working_bytes(n, d, c, sizes)


def check_memory(
    method: Method, n: int, d: int, c: int, sizes: object = None, values: int | None = None
) -> None:
    """Raises `InputError` if there is no room for the `needed_bytes`."""
    needed, advice = needed_bytes(method, n, d, c, sizes, values), method.traits.memory_advice
    what = f"fitting {n:,} rows, {d:,} features and {c:,} labels with this method"
    cells = n * d
    if values is not None and method.traits.sparse:
        cells = 2 * values  # Each value is stored with its column.
    elif values is not None:
        what, advice = f"{what}, which makes the features dense,", DENSE_ADVICE
    if method.traits.traced_fit and (room := accelerator_bytes()):
        require_room(needed, what, advice, "the accelerator", room)
        needed = _HOST_COPIES * 4 * (cells + n * c)
    require_memory(used_bytes() + needed, what, advice)
