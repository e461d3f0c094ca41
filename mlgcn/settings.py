"""Settings that check themselves, and can be read from the command line."""

import dataclasses
import math
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from mlgcn.errors import InputError, unknown_name

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}


@dataclasses.dataclass(frozen=True)
class Rule:
    """The values that a setting may take. `kind` is bool, int, float, str, or tuple (of ints)."""

    kind: type
    at_least: float | None = None
    above: float | None = None
    below: float | None = None
    choices: tuple[str, ...] = ()
    optional: bool = False

    def __str__(self) -> str:
        if self.choices:
            return f"one of {', '.join(self.choices)}"
        kinds = {
            bool: "true or false",
            int: "a whole number",
            float: "a number",
            tuple: "a list of whole numbers",
        }
        limits = {"of at least": self.at_least, "above": self.above, "below": self.below}
        bounds = " and ".join(
            f"{word} {limit}" for word, limit in limits.items() if limit is not None
        )
        return f"{kinds[self.kind]} {bounds}".strip()

    def check(self, name: str, value: Any) -> Any:
        """Returns `value` as a plain Python value, or raises `InputError`."""
        if value is None and self.optional:
            return None
        if not self._allows(value):
            raise InputError(f"{name} must be {self}, not {value!r}")
        return tuple(map(int, value)) if self.kind is tuple else self.kind(value)

    def parse(self, name: str, text: str) -> Any:
        """Reads a typed value. A list is written with slashes, as in 2/0/1."""
        word = text.strip().lower()
        if self.kind is str:
            return self.check(name, word)
        if self.kind is tuple and word != "none":
            return self.check(name, [parse_literal(part) for part in word.split("/")])
        value = parse_literal(word)
        if (
            self.kind is int
            and re.fullmatch(r"\d+(\.\d+)?e\d\d?", word)
            and float(value).is_integer()
        ):
            value = int(value)  # As in rows=1e6.
        return self.check(name, value)

    def _allows(self, value: Any) -> bool:
        is_bool = isinstance(value, bool | np.bool_)
        if self.kind is bool:
            return is_bool or (isinstance(value, int) and value in (0, 1))
        if self.kind is str:
            return isinstance(value, str) and value in self.choices
        if self.kind is tuple:
            is_list = isinstance(value, list | tuple | range | np.ndarray)
            return is_list and all(isinstance(item, numbers.Integral) for item in value)
        if is_bool or not isinstance(value, numbers.Integral if self.kind is int else numbers.Real):
            return False
        number = float(value)
        return (
            math.isfinite(number)
            and (self.at_least is None or number >= self.at_least)
            and (self.above is None or number > self.above)
            and (self.below is None or number < self.below)
        )


def parse_literal(text: str) -> Any:
    """Reads a number, true, false or none, and leaves any other text as it is."""
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    return _WORDS.get(text.lower(), text)


def setting(default: Any, doc: str, kind: type | None = None, **limits: Any) -> Any:
    """Declares a field of `Settings`. `limits` are `Rule`'s; a default of None needs its `kind`."""
    rule = Rule(kind or type(default), optional=default is None, **limits)
    return dataclasses.field(default=default, metadata={"doc": doc, "rule": rule})


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A frozen record whose `setting` fields are checked when it is made."""

    def __post_init__(self) -> None:
        for name, field in self.setting_fields().items():
            object.__setattr__(self, name, field.metadata["rule"].check(name, getattr(self, name)))

    @classmethod
    def setting_fields(cls) -> dict[str, dataclasses.Field]:
        """Returns the fields that were declared with `setting`."""
        return {field.name: field for field in dataclasses.fields(cls) if "rule" in field.metadata}

    @classmethod
    def from_text(cls, typed: Mapping[str, str]) -> Self:
        """Makes the record from values as a user typed them."""
        fields = cls.setting_fields()
        for name in typed.keys() - fields.keys():
            raise unknown_name("setting", name, fields)
        return cls(
            **{
                name: fields[name].metadata["rule"].parse(name, text)
                for name, text in typed.items()
            }
        )

    def settings(self) -> dict[str, Any]:
        """Returns the value of every setting."""
        return {name: getattr(self, name) for name in self.setting_fields()}


def split_variant(text: str, example: str = "gcn:k=30:hidden=128") -> tuple[str, dict[str, str]]:
    """Splits `gcn:k=30:hidden=128` into the name and its settings, still as text."""
    name, *parts = (part.strip() for part in text.split(":"))
    typed: dict[str, str] = {}
    for part in parts:
        key, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals or key in typed:
            raise InputError(f"cannot read {text!r}: give each setting once, as in {example}")
        typed[key] = value
    return name, typed
