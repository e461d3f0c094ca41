"""Numbers with units: "12%", "$5", "3 kg", "060Y"."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mlgcn.data.patterns import EXPONENT, MISSING, SPACES, matches

_SYMBOLS = r"[\p{Sc}%\p{Zs}]*"
_SUFFIX = r"(?:[)-]|\p{Zs}[^\s\d]{1,3})?"
_SIGN = "[+\N{MINUS SIGN}-]?"
_DIGITS = rf"[.,]?\d(?:(?:[\d.,]|{SPACES})*\d)?{EXPONENT}"
_NUMBER_LIKE = (
    rf"[(<>~]?{_SIGN}{_SYMBOLS}-?[.,]?\d(?:[\d.,]|{SPACES})*{EXPONENT}{_SYMBOLS}{_SUFFIX}"
)
# In a small column, only a known unit or a fraction tells "5kg" from "1st", "2B" and "4K".
_KNOWN_UNITS = (
    r"[gmlhL]|(?i:[kmµ]g|[kcmnµ]m|[mcd]l|lbs?|oz|ft|in|mi|yd|ms|secs?|mins?|hrs?|days?|yrs?|mph"
    r"|km/h|m/s|[kmg]?hz|[kmgt]b|kwh?|k?cal|px|°[cf]?|[ck]?m[²³])"
)
_WITH_UNIT = (
    rf"{_SIGN}(?:\d[\d.,]*(?:{_KNOWN_UNITS})|\d*[.,]\d+\pL{{1,3}}"
    r"|\d*[1-9]s)"  # Seconds, but not "1990s".
)
_WITH_ANY_SUFFIX = rf"{_SIGN}{_DIGITS} ?[\pL°][\pL/²³.]*"
_ORDINAL_OR_DECADE = r"\d+(?:th|0s)"
# Any suffix that follows this many different numbers is a unit.
_MANY_AMOUNTS = 10
_AMOUNT = (
    rf"^(?P<sign>{_SIGN})(?P<before>[\pL\p{{Sc}}]*)\p{{Zs}}*"
    rf"(?P<number>{_SIGN}{_DIGITS})\p{{Zs}}*(?P<after>[^\d.,)-]\D*|)$"
)


def is_mostly_numbers(cells: pa.Array) -> bool:
    """Returns whether at least half of the filled cells were meant as numbers."""
    filled = int((~matches(cells, MISSING)).sum())
    if 2 * matches(cells, f"{_NUMBER_LIKE}|{_WITH_UNIT}").sum() >= filled:
        return True
    suffixed = cells.filter(pa.array(matches(cells, _WITH_ANY_SUFFIX)))
    amounts = suffixed.unique()
    # If no value repeats, the cells may just as well be identifiers.
    if 2 * len(suffixed) < filled or len(amounts) == len(cells):
        return False
    _, units = split_units(_without(amounts, _ORDINAL_OR_DECADE))
    # Codes such as seat 12A have several suffixes, none of which dominates.
    count = _commonest(units)[1]
    return count >= _MANY_AMOUNTS and 2 * count > len(units)


def split_units(cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Returns the cells without their units, and the units, which are "" where there is none."""
    parts = pc.extract_regex(cells, _AMOUNT)

    def joined(*names: str) -> pa.Array:
        return pc.binary_join_element_wise(*(pc.struct_field(parts, name) for name in names), "")

    return pc.coalesce(joined("sign", "number"), cells), joined("before", "after").fill_null("")


def usual_unit(cells: pa.Array) -> str:
    """Returns the unit that most of the filled cells have, which may be ""."""
    return _commonest(split_units(_without(cells, MISSING))[1])[0]


def lack_unit(cells: pa.Array, unit: str) -> np.ndarray:
    """Returns the mask [n] of the filled cells that have another unit, or none."""
    differs = pc.not_equal(split_units(cells)[1], unit).to_numpy(zero_copy_only=False)
    return differs & ~matches(cells, MISSING)


def _without(cells: pa.Array, pattern: str) -> pa.Array:
    return cells.filter(pa.array(~matches(cells, pattern)))  # pyarrow 16 takes no NumPy mask.


def _commonest(words: pa.Array) -> tuple[str, int]:
    counts = [(entry["values"], entry["counts"]) for entry in words.value_counts().to_pylist()]
    return max(counts, key=lambda entry: entry[1], default=("", 0))
