"""The labels that an ARFF file marks: by Mulan's XML, MEKA's -C, or Clus's hierarchies."""

import collections
import dataclasses
import re
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

import numpy as np

from mlgcn.data import limits
from mlgcn.data.readers.arff_syntax import unescape
from mlgcn.data.source import Source
from mlgcn.data.table import Column, Table, number_columns
from mlgcn.errors import listing, quote
from mlgcn.portable.spelling import BLANKS, normalise

_MEKA_COUNT = r"""[\s:'"]-{}\s+(-?\d{{1,9}})\b"""
_ROOT = "root"
# Each class is named by its whole path, so the names grow as the square of the depth.
_DEEPEST = 100


def with_declared_labels(source: Source, table: Table, relation: str) -> Table:
    """Returns the table with the labels that Mulan's XML declares, or else MEKA's -C option."""
    labels, fault = _mulan_labels(source, table.names)
    if not labels and not fault:
        labels, fault = _meka_labels(source, relation, table.names)
    return dataclasses.replace(table, declared_labels=tuple(labels), label_fault=fault)


def with_hierarchies(table: Table, hierarchies: Mapping[str, Sequence[str]]) -> Table:
    """Returns the table with a label for each class. A row also has its classes' ancestors."""
    classes = {name: _class_columns(table, table[name], hierarchies[name]) for name in hierarchies}
    names = {name: [column.name for column in each] for name, each in classes.items()}
    return dataclasses.replace(
        table,
        columns=[part for column in table.columns for part in classes.get(column.name, [column])],
        declared_labels=tuple(label for each in names.values() for label in each),
        expansions=names,
    )


def _mulan_labels(source: Source, names: Sequence[str]) -> tuple[Sequence[str], str | None]:
    """Returns the labels in the XML, which train and test files share, and any fault in it."""
    stems = (source.stem, re.sub(r"(?i)[-_.](train|test)[\w-]*$", "", source.stem))
    paths = (source.path.with_name(f"{stem}.xml") for stem in stems)
    if not (path := next((path for path in paths if path.is_file()), None)):
        return [], None
    xml = Source(path)
    try:
        elements = ElementTree.fromstring(xml.read_bytes()).iterfind(".//{*}label")
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        return [], str(xml.unreadable(error))
    known = set(names)
    # Some of these files keep the backslashes of the ARFF's spelling.
    written = [normalise(element.get("name", "")) for element in elements]
    labels = [name if name in known else unescape(name) for name in written]
    present, absent = [name for name in labels if name in known], sorted(set(labels) - known)
    # A file of new rows may have no label attributes at all.
    if present and absent:
        return present, f"{xml.name}: names labels that {source.name} lacks: {listing(absent)}"
    return present, None


def _meka_labels(
    source: Source, relation: str, names: Sequence[str]
) -> tuple[Sequence[str], str | None]:
    """Returns the first C attributes for "-C 6", or the last for -6, and any fault in that."""
    options = (re.search(_MEKA_COUNT.format(letter), relation) for letter in "Cc")
    if not (option := next(filter(None, options), None)):
        return [], None
    count = int(option[1])
    if abs(count) >= len(names):
        return (
            [],
            f"{source.name}: its relation says -C {count}, but it has {len(names)} attributes",
        )
    return (names[:count] if count >= 0 else names[count:]), None


def _class_columns(table: Table, column: Column, declared: Sequence[str]) -> list[Column]:
    if not 0 < max((path.count("/") + 1 for path in declared), default=0) <= _DEEPEST:
        raise table.error(f"the hierarchy of {quote(column.name)} needs 1 to {_DEEPEST} levels")
    cells = [[] if cell in BLANKS else cell.split("@") for cell in column.words.distinct]
    parents = _parents(declared, [name for names in cells for name in names])
    limits.check_shape(table.path, len(table.row_numbers), len(parents))
    # A cell that a sparse row omits reads as "0", which is no class.
    cells = [[name for name in names if name in parents or name != "0"] for names in cells]
    wrong = column.words.map([not parents.keys() >= set(names) for names in cells])
    table.check_cells(column, wrong, "has a class that the hierarchy does not list")

    position = {name: j for j, name in enumerate(parents)}
    y_of_cell = np.zeros((len(cells), len(parents)), np.float32)
    for row, pending in zip(y_of_cell, cells, strict=True):
        while pending:
            name = pending.pop()
            if not row[position[name]]:
                row[position[name]] = 1
                pending += parents[name]
    y_of_cell[[cell in BLANKS for cell in column.words.distinct]] = np.nan
    return number_columns(list(parents), column.words.map(y_of_cell))


def _parents(declared: Sequence[str], used: Sequence[str]) -> dict[str, list[str]]:
    """Returns each class's parents. A tree lists paths, and a graph lists parent/child pairs."""
    parents: dict[str, list[str]] = collections.defaultdict(list)
    paths = [path.split("/") for path in declared]
    is_graph = all(len(path) == 2 for path in paths) and not any("/" in name for name in used)
    for path in paths:
        nodes = path if is_graph else ["/".join(path[: i + 1]) for i in range(len(path))]
        nodes = nodes[1:] if is_graph and nodes[0] == _ROOT else nodes
        for i, node in enumerate(nodes):
            parents[node] += nodes[max(i - 1, 0) : i]
    return dict(parents)
