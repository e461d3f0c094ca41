"""What a model remembers of its training file, so that new rows are read the same way."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, Self

from mlgcn.errors import InputError


@dataclasses.dataclass(frozen=True)
class Feature:
    """A column of the file that gives one or more columns of `x`.

    Attributes:
        name: The column's name.
        kind: What its cells hold.
        categories: The values of a "category" column, in the order of their encoding.
    """

    name: str
    kind: Literal["number", "yes_no", "category"] = "number"
    categories: tuple[str, ...] = ()

    @property
    def indicated(self) -> tuple[str, ...]:
        """The categories with a 0/1 column of their own. Of two, the second says it all."""
        return self.categories[1:] if len(self.categories) == 2 else self.categories

    @property
    def encoded_names(self) -> list[str]:
        """The names of its columns in `x`."""
        return [f"{self.name}={category}" for category in self.indicated] or [self.name]


@dataclasses.dataclass(frozen=True)
class Schema:
    """The columns of a training file and the part that each plays.

    Attributes:
        features: The feature columns, in the order of `x`.
        named: Whether the names came from the user. If not, columns match by position.
        id_column: The column of identifiers, if there was one.
        label_columns: The label columns, or the one column of tags.
        decimal_mark: "." or ",", if the file showed one. It settles a new row's `1.250`.
    """

    features: tuple[Feature, ...]
    named: bool = True
    id_column: str | None = None
    label_columns: tuple[str, ...] = ()
    decimal_mark: str | None = None

    @classmethod
    def numeric(cls, names: Sequence[str] | int) -> Self:
        """Returns the schema of numeric features, from their names or else their count."""
        if isinstance(names, int):
            return cls(tuple(Feature(f"x{j}") for j in range(names)), named=False)
        return cls(tuple(Feature(str(name)) for name in names))

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of `x`."""
        return [name for feature in self.features for name in feature.encoded_names]

    def to_json(self) -> dict[str, Any]:
        """Returns the schema as plain values. Saved models hold this, so it must stay readable."""
        return {
            "features": [feature.name for feature in self.features],
            "yes_no": [feature.name for feature in self.features if feature.kind == "yes_no"],
            "categories": {f.name: list(f.categories) for f in self.features if f.categories},
            "named": self.named,
            "id_column": self.id_column,
            "label_columns": list(self.label_columns),
            "decimal_mark": self.decimal_mark,
        }

    @classmethod
    def from_json(cls, saved: object) -> Self:
        """Returns the schema that `to_json` wrote, or raises `InputError` if it is malformed."""
        match saved:
            case {
                "features": list(names),
                "yes_no": list(yes_no),
                "categories": dict(categories),
                "named": bool(named),
                "id_column": (str() | None) as id_column,
                "label_columns": list(label_columns),
                **optional,
            } if (
                all(map(_is_strings, [names, yes_no, label_columns, *categories.values()]))
                and all([names, *categories.values()])
                and {*yes_no, *categories} <= set(names)
                and (mark := optional.get("decimal_mark")) in (None, ".", ",")
            ):
                special = {name: Feature(name, "yes_no") for name in yes_no}
                special |= {n: Feature(n, "category", tuple(c)) for n, c in categories.items()}
                features = tuple(special.get(name, Feature(name)) for name in names)
                return cls(features, named, id_column, tuple(label_columns), mark)
        raise InputError("the saved description of the columns is malformed")


def _is_strings(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
