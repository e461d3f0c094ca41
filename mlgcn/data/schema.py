"""What a model remembers of its training file, so that new rows are read the same way."""

import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Sequence
from typing import Any, Literal, Self

from mlgcn.data import matrix
from mlgcn.data.limits import MAX_SPARSE_COLUMNS
from mlgcn.errors import InputError, listing, quote
from mlgcn.features.blocks import RawRows, blocks_of
from mlgcn.features.encoder import Encoder

_MALFORMED = "the saved description of the columns is malformed"
_NUMBERED = re.compile(r"(.*\D|)(0|[1-9][0-9]{0,8})")
# From this length on, names such as x0, x1, x2 are saved as their range.
_SHORTEST_RUN = 2000


@dataclasses.dataclass(frozen=True)
class Feature:
    """A column of the file that gives one or more columns of `x`.

    Attributes:
        name: The column's name.
        kind: What its cells hold.
        categories: The values of a "category" column, or the items of a "list" column, in the
            order of their encoding.
        unit: What is written beside each cell of a "number" column, such as "kg".
        delimiter: What separates the items of a "list", if it is none of the usual marks.
    """

    name: str
    kind: Literal["number", "yes_no", "category", "list", "text"] = "number"
    categories: tuple[str, ...] = ()
    unit: str = ""
    delimiter: str | None = None

    @property
    def indicated(self) -> tuple[str, ...]:
        """The categories with a 0/1 column of their own. Of two, the second says it all."""
        is_pair = self.kind == "category" and len(self.categories) == 2
        return self.categories[1:] if is_pair else self.categories

    @property
    def width(self) -> int:
        """How many columns of `x` it gives."""
        return len(self.indicated) if self.categories else 1

    @property
    def encoded_names(self) -> list[str]:
        """The names of its columns in `x`."""
        return [f"{self.name}={category}" for category in self.indicated] or [self.name]

    @property
    def description(self) -> str:
        """Its kind, in words."""
        if self.categories:
            return f"{self.kind} of {len(self.categories):,}: {listing(self.categories, most=4)}"
        if self.unit:
            return f"number, in {quote(self.unit)}"
        return "yes or no" if self.kind == "yes_no" else self.kind


@dataclasses.dataclass(frozen=True)
class Schema:
    """The columns of a training file and the part that each plays.

    Attributes:
        features: The feature columns, in the order of `x`. Those of text come last.
        named: Whether the names came from the user. If not, columns match by position.
        id_column: The column of identifiers, if there was one.
        label_columns: The label columns, or the one column of tags.
        decimal_mark: "." or ",", if the file showed one. It settles a new row's `1.250`.
        unused_columns: Its other columns, which new rows may have or lack.
        encoder: What embeds the text, if anything does.
        tag_delimiter: What the user said separates its tags.
        unknown: The label values that the user said mean unknown.
    """

    features: tuple[Feature, ...]
    named: bool = True
    id_column: str | None = None
    label_columns: tuple[str, ...] = ()
    decimal_mark: str | None = None
    unused_columns: tuple[str, ...] = ()
    encoder: Encoder | None = None
    tag_delimiter: str | None = None
    unknown: tuple[str, ...] = ()

    @classmethod
    def numeric(cls, names: Sequence[str] | int) -> Self:
        """Returns the schema of numeric features, from their names or else their count."""
        if isinstance(names, int):
            return cls(tuple(Feature(f"x{j}") for j in range(names)), named=False)
        return cls(tuple(Feature(str(name)) for name in names))

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `x`."""
        return list(self._feature_names)

    @functools.cached_property
    def _feature_names(self) -> tuple[str, ...]:
        return tuple(name for feature in self.features for name in feature.encoded_names)

    @functools.cached_property
    def text_columns(self) -> tuple[str, ...]:
        """The names of the features that are text."""
        return tuple(feature.name for feature in self.features if feature.kind == "text")

    def missing_by_column(self, x: RawRows) -> dict[str, int]:
        """Counts the missing cells of these rows in each of the file's feature columns."""
        missing, counts, start = matrix.count_missing(blocks_of(x)["numbers"]), {}, 0
        for feature in self.features:
            counts[feature.name] = 0 if feature.kind == "text" else int(missing[start])
            start += feature.width
        return counts

    def with_encoder_in(self, name: str | os.PathLike[str] | None) -> Self:
        """Returns the schema with the same encoder in another place, if one is given."""
        if name is None:
            return self
        if self.encoder is None:
            raise InputError("this model was fitted without an encoder, so it takes none")
        return dataclasses.replace(self, encoder=self.encoder.moved_to(name))

    def to_json(self) -> dict[str, Any]:
        """Returns the schema as plain values. Saved models hold this, so it must stay readable."""
        categorical = [feature for feature in self.features if feature.kind == "category"]
        saved = {
            "features": _with_runs(self.features),
            "yes_no": [feature.name for feature in self.features if feature.kind == "yes_no"],
            "categories": {feature.name: list(feature.categories) for feature in categorical},
            "named": self.named,
            "id_column": self.id_column,
            "label_columns": list(self.label_columns),
            "decimal_mark": self.decimal_mark,
        }
        optional = {
            "unused_columns": list(self.unused_columns),
            "encoder": self.encoder and self.encoder._asdict(),
            "tag_delimiter": self.tag_delimiter,
            "unknown": list(self.unknown),
        }
        return saved | {name: value for name, value in optional.items() if value}

    @classmethod
    def from_json(cls, saved: object) -> Self:
        """Returns the schema that `to_json` wrote, or raises `InputError` if it is malformed."""
        match saved:
            case {
                "features": [_, *_] as entries,
                "yes_no": list(yes_no),
                "categories": dict(categories),
                "named": bool(named),
                "id_column": (str() | None) as id_column,
                "label_columns": list(label_columns),
                **optional,
            }:
                mark = optional.get("decimal_mark")
                unused: Any = optional.get("unused_columns", [])
                unknown: Any = optional.get("unknown", [])
                delimiter = optional.get("tag_delimiter")
                entries = _without_runs(entries)
                names = {entry for entry in entries if isinstance(entry, str)}
                if (
                    all(map(_is_strings, [yes_no, label_columns, unused, *categories.values()]))
                    and _is_strings(unknown)
                    and isinstance(delimiter, str | None)
                    and all(categories.values())
                    and {*yes_no, *categories} <= names
                    and mark in (None, ".", ",")
                ):
                    special = {name: Feature(name, "yes_no") for name in yes_no}
                    special |= {n: Feature(n, "category", tuple(c)) for n, c in categories.items()}
                    features = tuple(_feature_from_json(entry, special) for entry in entries)
                    return cls(
                        features=features,
                        named=named,
                        id_column=id_column,
                        label_columns=tuple(label_columns),
                        decimal_mark=mark,
                        unused_columns=tuple(unused),
                        encoder=_encoder_from_json(optional.get("encoder")),
                        tag_delimiter=delimiter,
                        unknown=tuple(unknown),
                    )
        raise InputError(_MALFORMED)


def _with_runs(features: Sequence[Feature]) -> list[str | dict[str, Any]]:
    """Returns an entry for each feature, but one in all for a long run of numbered names."""
    entries = list(map(_feature_to_json, features))
    if not _SHORTEST_RUN <= len(entries) <= MAX_SPARSE_COLUMNS:
        return entries

    def run_of(position: int) -> tuple[str, int] | None:
        entry = entries[position]
        numbered = _NUMBERED.fullmatch(entry) if isinstance(entry, str) else None
        return (numbered[1], int(numbered[2]) - position) if numbered else None

    short: list[str | dict[str, Any]] = []
    for run, group in itertools.groupby(range(len(entries)), run_of):
        positions = list(group)
        if run and len(positions) >= _SHORTEST_RUN:
            prefix, offset = run
            short.append(
                {"prefix": prefix, "first": positions[0] + offset, "count": len(positions)}
            )
        else:
            short += [entries[position] for position in positions]
    return short


def _without_runs(entries: Sequence[object]) -> list[object]:
    spelled_out: list[object] = []
    for entry in entries:
        match entry:
            case {"prefix": str(prefix), "first": int(first), "count": int(count), **rest}:
                if rest or not 0 < count <= MAX_SPARSE_COLUMNS - len(spelled_out):
                    raise InputError(_MALFORMED)
                spelled_out += [f"{prefix}{j}" for j in range(first, first + count)]
            case _:
                spelled_out.append(entry)
    return spelled_out


def _feature_to_json(feature: Feature) -> str | dict[str, Any]:
    # A release that knows no lists, units or text refuses a record, where it would misread a name.
    if feature.kind == "text":
        return {"name": feature.name, "text": True}
    if feature.kind == "list":
        items = list(feature.categories)
        return {"name": feature.name, "items": items, "delimiter": feature.delimiter}
    return {"name": feature.name, "unit": feature.unit} if feature.unit else feature.name


def _feature_from_json(entry: object, special: dict[str, Feature]) -> Feature:
    match entry:
        case str(name):
            return special.get(name) or Feature(name)
        case {"name": str(name), "text": True, **rest} if not rest:
            return Feature(name, "text")
        case {"name": str(name), "unit": str(unit), **rest} if not rest:
            return Feature(name, unit=unit)
        case {
            "name": str(name),
            "items": [_, *_] as items,
            "delimiter": (str() | None) as delimiter,
            **rest,
        } if _is_strings(items) and not rest:
            return Feature(name, "list", tuple(items), delimiter=delimiter)
    raise InputError(_MALFORMED)


def _encoder_from_json(entry: object) -> Encoder | None:
    match entry:
        case None:
            return None
        case {"name": str(name), "revision": str(revision), "width": int(width)}:
            return Encoder(name, revision, width)
    raise InputError(_MALFORMED)


def _is_strings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
