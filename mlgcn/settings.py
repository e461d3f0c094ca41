"""Settings that check themselves, and can be read from the command line."""

import dataclasses
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from mlgcn.errors import InputError, unknown_name

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_POWER_OF_TEN = re.compile(r"\d+(\.\d+)?e\d\d?")  # As in rows=1e6.
_KINDS = (bool, int, float, str, tuple)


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
            str: "text",
            tuple: "a list of whole numbers",
        }
        limits = {"of at least": self.at_least, "above": self.above, "below": self.below}
        bounds = " and ".join(
            f"{word} {limit}" for word, limit in limits.items() if limit is not None
        )
        return f"{kinds[self.kind]} {bounds}".strip()

    @property
    def is_scalar(self) -> bool:
        """Whether no value can hold a slash, so that slashes may stand between several."""
        return self.kind in (bool, int, float) or bool(self.choices)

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
            if self.optional and word == "none":
                return None
            return self.check(name, word if self.choices else text)
        if self.kind is tuple and word != "none":
            return self.check(name, [parse_literal(part) for part in word.split("/")])
        value = parse_literal(word)
        if self.kind is int and _POWER_OF_TEN.fullmatch(word) and float(value).is_integer():
            value = int(value)
        return self.check(name, value)

    def _allows(self, value: Any) -> bool:
        is_bool = isinstance(value, bool | np.bool_)
        if self.kind is bool:
            return is_bool or (isinstance(value, int) and value in (0, 1))
        if self.kind is str:
            return isinstance(value, str) and (value in self.choices or not self.choices)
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


def setting(
    default: Any,
    doc: str,
    kind: type | None = None,
    *,
    at_least: float | None = None,
    above: float | None = None,
    below: float | None = None,
    choices: Iterable[str] = (),
    static: bool = False,
    off: float | None = None,
    counts_neighbours: bool = False,
) -> Any:
    """Declares a setting of a `Method`: a dataclass field that is documented and checked.

    A real-valued setting is traced, so a new value compiles nothing, and Python's `if` cannot test
    it. A setting of any other kind is static.

    Args:
        default: Its default. With None, the setting is optional, and needs its `kind`.
        doc: One sentence, for the estimator's docstring.
        kind: bool, int, float, str, or tuple (of ints). By default, the type of `default`.
        at_least: The lowest valid value.
        above: What every valid value is greater than.
        below: What every valid value is less than.
        choices: The valid values of a str. Without them, any text is.
        static: Keep a real value a Python float, at the cost of compiling for each value.
        off: The one real value that stays a Python float, so that the part which it switches off
            can be left out of the program.
        counts_neighbours: For a whole number such as k. `fit` and `predict_fitted` must then take
            it traced, with more neighbours than it asks for, and a grid's values share one program.

    Example:
        >>> import dataclasses, mlgcn
        >>> @dataclasses.dataclass(frozen=True, kw_only=True)
        ... class Walk(mlgcn.METHODS["mlp"]):
        ...     alpha: float = mlgcn.setting(0.1, "The chance of a restart.", above=0, below=1)
        >>> Walk(alpha=2)
        Traceback (most recent call last):
        mlgcn.errors.InputError: alpha must be a number above 0 and below 1, not 2
    """
    kind = kind or type(default)
    if kind not in _KINDS:
        raise InputError(
            f"a setting is a bool, int, float, str or tuple of ints, not a {kind.__name__}; "
            "with a default of None, give its kind"
        )
    rule = Rule(kind, at_least, above, below, tuple(choices), optional=default is None)
    metadata = {"doc": doc, "rule": rule, "traced": kind is float and not static, "off": off}
    metadata["counts_neighbours"] = counts_neighbours
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A frozen record whose `setting` fields are checked when it is made."""

    def __post_init__(self) -> None:
        for name in self.setting_fields():
            object.__setattr__(self, name, self._checked(name, getattr(self, name)))

    @classmethod
    def setting_fields(cls) -> dict[str, dataclasses.Field]:
        """Returns the fields that were declared with `setting`."""
        return {field.name: field for field in dataclasses.fields(cls) if "rule" in field.metadata}

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Returns the default of every setting."""
        return {name: field.default for name, field in cls.setting_fields().items()}

    @classmethod
    def docs(cls) -> dict[str, str]:
        """Returns the description of every setting."""
        return {name: field.metadata["doc"] for name, field in cls.setting_fields().items()}

    @classmethod
    def from_text(cls, typed: Mapping[str, str]) -> Self:
        """Makes the record from values as a user typed them."""
        if unknown := typed.keys() - cls.setting_fields().keys():
            raise unknown_name("setting", min(unknown), cls.setting_fields())
        return cls(**{name: cls.read_value(name, text) for name, text in typed.items()})

    @classmethod
    def read_value(cls, name: str, text: str) -> Any:
        """Reads one typed value of a setting."""
        return cls.setting_fields()[name].metadata["rule"].parse(name, text)

    def settings(self) -> dict[str, Any]:
        """Returns the value of every setting."""
        return {name: getattr(self, name) for name in self.setting_fields()}

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """Returns a copy with these settings changed."""
        return dataclasses.replace(self, **values)

    def _checked(self, name: str, value: Any) -> Any:
        return self.setting_fields()[name].metadata["rule"].check(name, value)


# Any colon but that of threshold=precision:0.9.
_BETWEEN_SETTINGS = r"(?i)(?<!=precision):"


def split_variant(text: str, example: str = "gcn:k=30:hidden=128") -> tuple[str, dict[str, str]]:
    """Splits `gcn:k=30:hidden=128` into the name and its settings, still as text."""
    name, *parts = (part.strip() for part in re.split(_BETWEEN_SETTINGS, text))
    typed: dict[str, str] = {}
    for part in parts:
        key, equals, value = (piece.strip() for piece in part.partition("="))
        if not equals or key in typed:
            raise InputError(f"cannot read {text!r}: give each setting once, as in {example}")
        typed[key] = value
    return name, typed
