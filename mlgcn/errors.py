"""What the library tells its user: one kind of error and one kind of notice."""

import difflib
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """Data or settings that cannot be used. The message is one line and names the cause."""


class Notice(UserWarning):
    """Something that was done to the data on the user's behalf."""


def notify(message: str) -> None:
    """Issues a `Notice`, which the commands print as one line."""
    warnings.warn(message, Notice, stacklevel=3)


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """Returns the error for a mistyped name, with the nearest valid one and the full list."""
    names = list(valid)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return InputError(f"unknown {kind} {name!r}{hint}; valid: {', '.join(names) or 'none'}")
