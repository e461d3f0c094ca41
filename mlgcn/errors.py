"""What the library tells its user: one kind of error and one kind of notice."""

import difflib
import itertools
import site
import sys
import sysconfig
import traceback
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

_LIBRARY = Path(__file__).parent


class InputError(ValueError):
    """Data or settings that cannot be used. The message is one line and names the cause."""


class Notice(UserWarning):
    """A warning about something that mlgcn did to the data, or about a fit that needs attention."""


def notify(message: str) -> None:
    """Issues a `Notice`, which the commands print as one line."""
    # The warning points at the caller's own line, however deep in the library it was issued.
    files = [Path(frame.f_code.co_filename) for frame, _ in traceback.walk_stack(sys._getframe())]
    inside = itertools.takewhile(lambda file: file.is_relative_to(_LIBRARY), files)
    warnings.warn(message, Notice, stacklevel=len(list(inside)) + 1)


def unknown_name(
    kind: str, name: str, valid: Iterable[str], advice: str | None = None
) -> InputError:
    """Returns an error that suggests the nearest valid name, and gives `advice` or lists them."""
    names = list(valid)
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    advice = advice or f"valid: {', '.join(names) or 'none'}"
    return InputError(f"unknown {kind} {name!r}{hint}; {advice}")


def describe_error(error: Exception) -> str:
    """Describes an error in one line, with the file and line in the user's own code, if any."""
    if isinstance(error, InputError):
        return str(error)
    summary = str(error).strip().partition("\n")[0]
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if is_users_file(Path(frame.filename))]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {summary}{place}"


def is_users_file(path: Path) -> bool:
    """Tells whether a file is the user's own, and not part of Python, a package or mlgcn."""
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders = [_LIBRARY, *map(Path, installed)]
    # In a checkout, the runner lies beside the library.
    if (_LIBRARY.parent / "launch.sh").exists():
        folders.append(_LIBRARY.parent / "experiments")
    is_elsewhere = not any(path.resolve().is_relative_to(folder.resolve()) for folder in folders)
    return path.is_file() and is_elsewhere


def quote(text: str) -> str:
    """Returns the text in quotes, on one line, and cut to 100 characters."""
    return repr(text if len(text) <= 100 else f"{text[:97]}...")


def listing(names: Sequence[str], most: int = 6) -> str:
    """Returns the first few names in quotes, and a count of the rest."""
    shown = ", ".join(map(quote, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Returns "1 row" or "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
