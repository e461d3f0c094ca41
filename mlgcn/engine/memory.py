"""How much memory a fit needs, and the refusal of one that needs more than there is."""

from mlgcn.data import Edges
from mlgcn.methods.contract import Method
from mlgcn.runtime.memory import require_memory, require_room, used_bytes
from mlgcn.runtime.resources import accelerator_bytes

DENSE_ADVICE = "choose a method that keeps them sparse, such as gcn_plus, br or deep_mlp"
# While an accelerator fits, the host holds the rows scaled, stacked, and perhaps in an index.
_HOST_COPIES = 4
# A given edge in one direction: on the host, renumbered, on the device, and normalised.
BYTES_PER_GIVEN_EDGE = 80
# The budget for the copies of the rows that several folds or repeats hold at once.
HELD_BYTES = 2**29


def check_memory(
    method: Method,
    n: int,
    d: int,
    c: int,
    sizes: object = None,
    values: int | None = None,
    edges: Edges | None = None,
) -> None:
    """Raises `InputError` if a fit has no room. Of sparse rows, give the `values` they store."""
    needed, advice = method.working_bytes(n, d, c, sizes), method.traits.memory_advice
    what = f"fitting {n:,} rows, {d:,} features and {c:,} labels with this method"
    cells = n * d
    if values is not None and method.traits.sparse:
        needed = method.sparse_working_bytes(n, d, c, values, sizes)
        cells = 2 * values  # Each value is stored with its column.
    elif values is not None:
        what, advice = f"{what}, which makes the features dense,", DENSE_ADVICE
    if edges is not None and method.traits.edges:
        needed += BYTES_PER_GIVEN_EDGE * len(edges.weights)
    if method.traits.traced_fit and (room := accelerator_bytes()):
        require_room(needed, what, advice, "the accelerator", room)
        needed = _HOST_COPIES * 4 * (cells + n * c)
    require_memory(used_bytes() + needed, what, advice)
