"""Converting a method's state to named arrays and back. The names are the saved format."""

import types
import typing
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Annotated, Any
from urllib.parse import quote, unquote

import jax
import numpy as np
from flax.traverse_util import unflatten_dict
from jax import Array
from scipy.sparse import csr_array

from mlgcn.errors import InputError
from mlgcn.graph.sparse import Graph
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.runtime.padding import pad_rows, padded_rows

# Annotates a field of a state record that has one entry per training row, as an array or as
# `SparseRows`. The field is saved without its padding.
PerRow = Annotated[Array, "per row"]
_PER_ROW = (PerRow, PerRow | None)
# Annotates the field that is False for padding rows. It is not saved, but rebuilt on loading.
RowMask = Annotated[Array, "row mask"]

_BRACKETS: dict[type, tuple[str, str]] = {list: ("[", "]"), tuple: ("(", ")")}
# A Graph or SparseRows is saved under its name here, so it needs no `state_type` to be rebuilt.
_GRAPH, _SPARSE = "mlgcn.Graph", "mlgcn.SparseRows"


def to_arrays(state: Any, state_type: type) -> dict[str, np.ndarray]:
    """Returns the arrays by path, or raises `InputError` if they would not give `state` back."""
    try:
        arrays = dict(_named_arrays(state, ""))
        restored = _rebuild(unflatten_dict(arrays, sep="/"), state_type)
    except (TypeError, ValueError, KeyError) as error:
        raise _cannot_save(str(error)) from error
    if _structure(restored) != _structure(state):
        raise _cannot_save(f"{_first_difference(state, restored)} would come back in another form")
    if not (masks := _marked(restored, [RowMask])):
        return arrays
    n = int(np.count_nonzero(masks[0]))
    trimmed = _replace_marked(restored, _PER_ROW, lambda rows: _with_rows(rows, n))
    return dict(_named_arrays(_replace_marked(trimmed, [RowMask], lambda _: None), ""))


def from_arrays(arrays: Mapping[str, np.ndarray], state_type: type, d: int) -> Any:
    """Rebuilds the state of a model of d features, padded as a new fit would be."""
    state = _rebuild(unflatten_dict(dict(arrays), sep="/"), state_type)
    if not _marked(state, [RowMask]):
        return state
    [n] = set(map(len, _marked(state, _PER_ROW)))
    size = padded_rows(n, d)
    padded = _replace_marked(state, _PER_ROW, lambda rows: _with_rows(rows, size))
    return _replace_marked(padded, [RowMask], lambda _: np.arange(size) < n)


def _with_rows(rows: Any, n: int) -> Any:
    """Cuts or pads a `PerRow` field to n rows."""
    if isinstance(rows, SparseRows):
        return SparseRows.from_scipy(pad_rows(rows.to_scipy()[:n], n))
    return pad_rows(np.asarray(rows)[:n], n)


def _structure(tree: Any) -> Any:
    """Returns the tree's structure, ignoring the static sizes of sparse rows, which may change."""
    return jax.tree.structure(tree, is_leaf=lambda node: isinstance(node, SparseRows))


def _sparse_arrays(rows: SparseRows) -> dict[str, Any]:
    x = rows.to_scipy()
    columns = x.indices.astype(np.min_scalar_type(rows.width))
    return {"values": x.data, "columns": columns, "starts": x.indptr, "width": rows.width}


def _sparse_rows(values: Any, columns: Any, starts: Any, width: Any) -> SparseRows:
    x = csr_array((values, columns, starts), shape=(len(starts) - 1, int(width)))
    x.check_format()  # The native product trusts its indices, and a file may be damaged.
    return SparseRows.from_scipy(x)


def _named_arrays(tree: Any, path: str) -> Iterator[tuple[str, np.ndarray]]:
    tree = {_SPARSE: _sparse_arrays(tree)} if isinstance(tree, SparseRows) else tree
    tree = {_GRAPH: tree._asdict()} if isinstance(tree, Graph) else tree
    if _is_record(type(tree)):
        tree = {name: value for name, value in tree._asdict().items() if value is not None}
    if isinstance(tree, dict):
        children = {quote(name, safe=""): child for name, child in tree.items()}
    elif type(tree) in _BRACKETS:
        opening, closing = _BRACKETS[type(tree)]
        children = {f"{opening}{index}{closing}": child for index, child in enumerate(tree)}
    elif (array := np.asarray(tree)).dtype.kind in "biufc":
        yield path.rstrip("/"), array
        return
    else:
        raise TypeError(f"{path.rstrip('/')} is no array of a type that NumPy has")
    for name, child in children.items():
        yield from _named_arrays(child, f"{path}{name}/")


def _rebuild(tree: Any, kind: Any) -> Any:
    if not isinstance(tree, dict):
        return tree
    if _GRAPH in tree:
        return Graph(**tree[_GRAPH])
    if _SPARSE in tree:
        return _sparse_rows(**tree[_SPARSE])
    if _is_record(kind):
        hints = typing.get_type_hints(kind, include_extras=True)
        # An empty dict leaves no array behind, and a mask is made anew by `from_arrays`.
        unsaved: dict = {name: {} for name in hints if typing.get_origin(hints[name]) is dict}
        unsaved |= {name: np.ones(0, bool) for name in hints if hints[name] == RowMask}
        return kind(
            **{name: _rebuild(part, hints[name]) for name, part in (unsaved | tree).items()}
        )
    if typing.get_origin(kind) in (typing.Union, types.UnionType):
        options = [option for option in typing.get_args(kind) if option is not type(None)]
        fitting = (k for k in options if not _is_record(k) or tree.keys() <= set(k._fields))
        return _rebuild(tree, next(fitting, None))
    item_kind = next(filter(_holds_record, typing.get_args(kind)), None)
    for sequence, (opening, closing) in _BRACKETS.items():
        if f"{opening}0{closing}" in tree:
            items = (tree[f"{opening}{index}{closing}"] for index in range(len(tree)))
            return sequence(_rebuild(item, item_kind) for item in items)
    return {unquote(name): _rebuild(child, item_kind) for name, child in tree.items()}


def _replace_marked(tree: Any, marks: Collection[Any], function: Callable[[Any], Any]) -> Any:
    """Applies `function` to every record's field whose type is one of these `marks`."""
    if isinstance(tree, dict):
        return {name: _replace_marked(child, marks, function) for name, child in tree.items()}
    if not _is_record(type(tree)):
        return tree
    hints = typing.get_type_hints(type(tree), include_extras=True)
    fields = {
        name: function(value) if hints[name] in marks else _replace_marked(value, marks, function)
        for name, value in tree._asdict().items()
        if value is not None
    }
    return tree._replace(**fields)


def _marked(tree: Any, marks: Collection[Any]) -> list[Any]:
    found: list[Any] = []
    _replace_marked(tree, marks, found.append)
    return found


def _holds_record(kind: Any) -> bool:
    return _is_record(kind) or any(map(_holds_record, typing.get_args(kind)))


def _is_record(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")


def _first_difference(state: Any, restored: Any) -> str:
    def paths(tree: Any) -> list[str]:
        leaves = jax.tree.leaves_with_path(tree, is_leaf=lambda node: node is None)
        return [jax.tree_util.keystr(path) for path, _ in leaves]

    return "state" + next((path for path in paths(state) if path not in paths(restored)), "")


def _cannot_save(cause: str) -> InputError:
    return InputError(
        f"this method's state cannot be saved ({cause}); keep arrays and Graphs in dicts with text "
        "keys, lists, tuples, and NamedTuples that state_type names, or declare saveable=False"
    )
