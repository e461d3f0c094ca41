"""What a model remembers of its training file, so that new rows are read the same way."""

import dataclasses
import functools
import itertools
import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired, Self, TypedDict

import msgspec

from mlgcn.data import matrix
from mlgcn.data.limits import MAX_SPARSE_COLUMNS
from mlgcn.errors import InputError
from mlgcn.features.blocks import RawRows, blocks_of
from mlgcn.features.encoder import Encoder, ImageEncoder
from mlgcn.portable.columns import Feature

if TYPE_CHECKING:
    from mlgcn.features.transformer import Transformer

_NUMBERED = re.compile(r"(.*\D|)(0|[1-9][0-9]{0,8})")
# A run of at least this many names such as x0, x1, x2 is saved as a range.
_SHORTEST_RUN = 2000


@dataclasses.dataclass(frozen=True)
class Schema:
    """The columns of a training file and their roles.

    Attributes:
        features: The feature columns, in the order of `x`. The raw ones come last.
        named: Whether the names came from the user. If not, columns match by position.
        id_column: The column of identifiers, if there was one.
        label_columns: The label columns, or the one column of tags.
        decimal_mark: "." or ",", if the file showed one. It decides how to read `1.250` later.
        unused_columns: Its other columns, which new rows may have or lack.
        encoder: What embeds the text, if anything does.
        image_encoder: What embeds the pictures, if anything does.
        tag_delimiter: What the user said separates its tags.
        unknown: The label values that the user said mean unknown.
        durations_in_ticks: Whether durations are read in their own unit and not in seconds, as
            models before format 3 learned them.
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
    durations_in_ticks: bool = dataclasses.field(default=False, compare=False)
    image_encoder: ImageEncoder | None = None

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
    def raw_features(self) -> tuple[Feature, ...]:
        """The features whose cells stay raw."""
        return tuple(feature for feature in self.features if feature.is_raw)

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The names of the columns that `text=` chose."""
        return tuple(feature.name for feature in self.raw_features if feature.kind == "text")

    @property
    def image_columns(self) -> tuple[str, ...]:
        """The names of the columns that `images=` chose."""
        return tuple(feature.name for feature in self.raw_features if feature.kind == "images")

    @property
    def encoders(self) -> dict[str, Encoder]:
        """Its encoders, by the options that name them."""
        return {each.medium.option: each for each in (self.encoder, self.image_encoder) if each}

    @property
    def columns_beside_text(self) -> tuple[str, ...]:
        """The other columns that a model of text or pictures uses, and so needs in new rows."""
        others = (feature.name for feature in self.features if not feature.is_raw)
        return tuple(others) if self.raw_features else ()

    @property
    def revealed(self) -> list[str]:
        """What any model of these columns holds of its training data, in words."""
        held = {
            "the names of the columns and tags": True,
            "ranges or quantiles of the numbers": any(f.kind == "number" for f in self.features),
            "the ranges of the pictures' features": bool(self.image_columns),
            "each category": any(feature.categories for feature in self.features),
            "the words and pairs of words that two or more texts share": bool(self.text_columns),
        }
        return [what for what, is_held in held.items() if is_held]

    def missing_by_column(self, x: RawRows) -> dict[str, int]:
        """Counts the missing cells of these rows in each of the file's feature columns."""
        missing, counts, start = matrix.count_missing(blocks_of(x)["numbers"]), {}, 0
        for feature in self.features:
            counts[feature.name] = 0 if feature.is_raw else int(missing[start])
            start += feature.width
        return counts

    def with_encoders_in(self, **places: str | os.PathLike[str] | None) -> Self:
        """Returns the schema with a new folder or Hub name for any encoder, by its option."""
        moved: dict[str, Any] = {}
        for option, name in places.items():
            if name is not None and option not in self.encoders:
                raise InputError(f"this model was fitted without an {option}, so it takes none")
            if name is not None:
                moved[option] = self.encoders[option].moved_to(name)
        return dataclasses.replace(self, **moved) if moved else self

    def to_json(self) -> dict[str, Any]:
        """Returns the schema as plain values. Saved models hold this form, so keep it stable."""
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
            **{option: each.without_path()._asdict() for option, each in self.encoders.items()},
            "tag_delimiter": self.tag_delimiter,
            "unknown": list(self.unknown),
            "durations_in_ticks": self.durations_in_ticks,
        }
        return saved | {name: value for name, value in optional.items() if value}

    @classmethod
    def from_json(cls, saved: object) -> Self:
        """Returns the schema that `to_json` wrote, or raises `InputError` if it is malformed."""
        try:
            checked = msgspec.convert(saved, _SavedSchema)
            features = _features_from_json(checked)
        except (msgspec.ValidationError, ValueError) as error:
            raise InputError("the saved description of the columns is malformed") from error
        return cls(
            features=features,
            named=checked.named,
            id_column=checked.id_column,
            label_columns=checked.label_columns,
            decimal_mark=checked.decimal_mark,
            unused_columns=checked.unused_columns,
            encoder=Encoder(**checked.encoder) if checked.encoder else None,
            image_encoder=ImageEncoder(**checked.image_encoder) if checked.image_encoder else None,
            tag_delimiter=checked.tag_delimiter,
            unknown=checked.unknown,
            durations_in_ticks=checked.durations_in_ticks,
        )


def raw_kinds() -> dict[str, type["Transformer"]]:
    """Returns the transformer of each kind of raw column, by the option that names such columns."""
    from mlgcn.features.preprocessor import TRANSFORMERS  # Imports SciPy.

    return {each.option: each for each in TRANSFORMERS.values() if each.option}


_Categories = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]


class _SavedEncoder(TypedDict):
    name: str
    revision: str
    width: int
    prompt: NotRequired[str]
    probes: NotRequired[tuple[float, ...]]


class _SavedFeature(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    items: _Categories = ()
    unit: str = ""
    delimiter: str | None = None


class _SavedRun(msgspec.Struct, forbid_unknown_fields=True):
    prefix: str
    first: int
    count: int


class _SavedSchema(msgspec.Struct):
    features: list[str | dict[str, Any]]
    yes_no: list[str]
    categories: dict[str, _Categories]
    named: bool
    id_column: str | None
    label_columns: tuple[str, ...]
    decimal_mark: Literal[".", ","] | None = None
    unused_columns: tuple[str, ...] = ()
    encoder: _SavedEncoder | None = None
    image_encoder: _SavedEncoder | None = None
    tag_delimiter: str | None = None
    unknown: tuple[str, ...] = ()
    durations_in_ticks: bool = False


def _with_runs(features: Sequence[Feature]) -> list[str | dict[str, Any]]:
    """Returns a JSON entry for each feature, or a single one for a long run of numbered names."""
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


def _feature_to_json(feature: Feature) -> str | dict[str, Any]:
    # A release that does not know one of these objects refuses it, rather than misreading it.
    if feature.is_raw:
        return {"name": feature.name, feature.kind: True}
    if feature.kind == "list":
        items = list(feature.categories)
        return {"name": feature.name, "items": items, "delimiter": feature.delimiter}
    return {"name": feature.name, "unit": feature.unit} if feature.unit else feature.name


def _feature_from_json(entry: dict[str, Any]) -> Feature:
    for kind in raw_kinds():
        if entry == {"name": entry.get("name"), kind: True}:
            return Feature(msgspec.convert(entry["name"], str), kind)
    saved = msgspec.convert(entry, _SavedFeature)
    return Feature(
        saved.name, "list" if saved.items else "number", saved.items, saved.unit, saved.delimiter
    )


def _features_from_json(saved: _SavedSchema) -> tuple[Feature, ...]:
    entries: list[str | Feature] = []
    for entry in saved.features:
        if isinstance(entry, str):
            entries.append(entry)
        elif "prefix" in entry:
            run = msgspec.convert(entry, _SavedRun)
            if not 0 < run.count <= MAX_SPARSE_COLUMNS - len(entries):
                raise ValueError(f"a run cannot have {run.count} names")
            entries += [f"{run.prefix}{j}" for j in range(run.first, run.first + run.count)]
        else:
            entries.append(_feature_from_json(entry))
    words = {name: Feature(name, "yes_no") for name in saved.yes_no}
    words |= {name: Feature(name, "category", values) for name, values in saved.categories.items()}
    if not words.keys() <= set(entries):
        raise ValueError("some categories belong to no feature")
    return tuple(words.get(e) or Feature(e) if isinstance(e, str) else e for e in entries)
