"""ARFF, dense or sparse, with its labels named by Mulan's XML or counted by MEKA's -C."""

import re
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

import arff
import numpy as np

from mlgcn.data import limits
from mlgcn.data.inference.identifiers import is_id_name
from mlgcn.data.source import Source
from mlgcn.data.spelling import listing, tidy
from mlgcn.data.table import CategoryColumn, Column, NumberColumn, Table, TextColumn

# liac-arff gives an attribute's type as a name, or as its list of categories.
Attribute = tuple[str, str | list[str]]

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\S*\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CATEGORY = rf"""\s*+(?:{_QUOTED}|[^\s,'"{{}}]*+)\s*+"""
_CATEGORIES = re.compile(rf"(\{{{_CATEGORY}(?:,{_CATEGORY})*\}})\s*(?:%.*)?")


def read(source: Source) -> Table:
    """Reads an ARFF file. Rows are numbered by their line."""
    lines = [line.strip() for line in re.split(r"\r\n?|\n", source.read_text())]
    start = next((i + 1 for i, line in enumerate(lines) if line.lower().startswith("@data")), 0)
    if not start:
        raise source.error("has no @DATA line, so it is cut short or not an ARFF file")
    lines[:start] = [_standard_declaration(source, line) for line in lines[:start]]
    row_lines = [i for i in range(start, len(lines)) if lines[i] and lines[i][0] != "%"]
    sparse = all(lines[i].startswith("{") for i in row_lines)

    decoder = arff.ArffDecoder()
    unread = iter(lines)
    try:
        content = decoder.decode(unread, return_type=arff.LOD_GEN if sparse else arff.DENSE_GEN)
        attributes = [(_unescape(name), kind) for name, kind in content["attributes"]]
        limits.check_shape(source.name, len(row_lines), len(attributes))
        columns = _columns(attributes, content["data"], len(row_lines))
    except arff.ArffException as error:
        # The library knows the line only for faults in the header; rows are read lazily.
        line = len(lines) - sum(1 for _ in unread)
        raise source.error(f"line {line} {_describe(error)}") from error

    names = [name for name, _ in attributes]
    labels = _mulan_labels(source, names) or _meka_labels(source, content["relation"], names)
    return Table(source.name, columns, np.array(row_lines) + 1, tuple(labels))


def _standard_declaration(source: Source, line: str) -> str:
    """Rewrites the declarations that Weka accepts and liac-arff refuses or misreads."""
    if not (attribute := _ATTRIBUTE.fullmatch(line)):
        return line.replace("\t", " ")
    name, kind = attribute.groups()
    if re.match(r"(?i)numeric|real|integer", kind):
        # As INTEGER, 1.7 would be cut to 1. As a number, the id 007 would lose its zeros.
        bare_name = name.strip("'\"")
        kind = "STRING" if bare_name == source.id_column or is_id_name(bare_name) else "NUMERIC"
    elif re.match(r"(?i)date|string", kind):
        kind = "STRING"
    elif categories := _CATEGORIES.fullmatch(kind):
        kind = categories[1].replace("\t", " ")
    elif kind.startswith("{"):
        # liac-arff would take exponential time to reject a long list.
        raise source.error(
            f"the categories of attribute {name} are malformed; the list needs a closing brace, "
            "and quotes around any category that holds a space"
        )
    return f"@attribute {name} {kind}"


def _unescape(name: str) -> str:
    # liac-arff strips every closing quote, which leaves a final \' as a lone backslash.
    return tidy(re.sub(r"""\\(['"%\\]|$)""", lambda escape: escape[1] or "'", name))


def _columns(attributes: Sequence[Attribute], rows: Iterable[list | dict], n: int) -> list[Column]:
    """Collects the rows. What a sparse row leaves out is 0, or the first category."""
    # Words are stored as their position in the declared list, or in order of appearance.
    positions: list[dict[str, int] | None] = [
        {word: j for j, word in enumerate(dict.fromkeys(["0"] if kind == "STRING" else kind))}
        if kind != "NUMERIC"
        else None
        for _, kind in attributes
    ]
    matrix = np.zeros((n, len(attributes)), order="F")
    for numbers, row in zip(matrix, rows, strict=True):
        for j, value in row.items() if isinstance(row, dict) else enumerate(row):
            if value is None:
                numbers[j] = np.nan
            elif (position := positions[j]) is None:
                numbers[j] = value
            else:
                numbers[j] = position.setdefault(value, len(position))
    return [
        _column(attribute, values, position)
        for attribute, values, position in zip(attributes, matrix.T, positions, strict=True)
    ]


def _column(attribute: Attribute, values: np.ndarray, words: Iterable[str] | None) -> Column:
    name, kind = attribute
    if words is None:
        return NumberColumn(name, values.copy())
    categories = tuple((word or "").strip() for word in words)
    codes = np.nan_to_num(values, nan=-1).astype(np.min_scalar_type(-len(categories) - 1))
    if kind != "STRING":
        return CategoryColumn(name, categories, codes)
    import pyarrow as pa  # Slow to import, and most ARFF files hold no strings.

    cells = pa.array(categories).take(pa.array(codes, mask=codes < 0))
    return TextColumn(name, cells.fill_null(""))


def _describe(error: arff.ArffException) -> str:
    if isinstance(error, arff.BadDataFormat):
        return "does not have one value for each attribute"
    detail = re.sub(r",? (at|in) line %d\.?", "", str(error.message), count=1)
    return f"is not valid ARFF ({tidy(detail)[:200]})"


def _mulan_labels(source: Source, names: Sequence[str]) -> list[str]:
    """Returns the labels in the XML beside the file, which the parts of a split share."""
    stems = (source.stem, re.sub(r"(?i)[-_.](train|test)\w*$", "", source.stem))
    paths = (source.path.with_name(f"{stem}.xml") for stem in stems)
    if not (path := next((path for path in paths if path.is_file()), None)):
        return []
    xml = Source(path)
    try:
        elements = ElementTree.fromstring(xml.read_bytes()).iterfind(".//{*}label")
    except ElementTree.ParseError as error:
        raise xml.unreadable(error) from error
    labels = [tidy(element.get("name", "")) for element in elements]
    # A file of new rows may have no label attributes at all.
    absent = sorted(set(labels) - set(names))
    if 0 < len(absent) < len(labels):
        raise xml.error(f"names labels that {source.name} lacks: {listing(absent)}")
    return [] if absent else labels


def _meka_labels(source: Source, relation: str, names: Sequence[str]) -> Sequence[str]:
    """Returns the first C attributes for "-C 6" in the relation's name, or the last for -6."""
    if not (option := re.search(r"(?:^|[\s:])-C\s+(-?\d+)", relation)):
        return []
    count = int(option[1])
    if abs(count) >= len(names):
        raise source.error(f"its relation says -C {count}, but it has {len(names)} attributes")
    return names[:count] if count >= 0 else names[count:]
