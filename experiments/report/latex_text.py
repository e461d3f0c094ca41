"""Escaping text for LaTeX. The output is ASCII, and works in any font encoding."""

import functools
import unicodedata

from .names import code_point, name_lines

_SYMBOLS = {
    **{character: f"\\{character}" for character in "#%&_{}"},
    # Braces stop ligatures, and stop the `\\` of the row above from reading an argument.
    **{character: f"{{{character}}}" for character in "[]*-'`"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "$": r"{\char36}",  # `\$` needs a font that small installations have only as a bitmap.
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "↑": r"$\uparrow$",
    "↓": r"$\downarrow$",
    "●": r"$\bullet$",
    "○": r"$\circ$",
    "\N{MINUS SIGN}": "$-$",
    "\N{EN DASH}": "--",
    "—": "---",
    **{"ß": r"\ss{}", "æ": r"\ae{}", "Æ": r"\AE{}", "œ": r"\oe{}", "Œ": r"\OE{}"},
    **{"ø": r"\o{}", "Ø": r"\O{}", "ł": r"\l{}", "Ł": r"\L{}"},
}
_ACCENTS = {
    "\N{COMBINING GRAVE ACCENT}": "`",
    "\N{COMBINING ACUTE ACCENT}": "'",
    "\N{COMBINING CIRCUMFLEX ACCENT}": "^",
    "\N{COMBINING TILDE}": "~",
    "\N{COMBINING MACRON}": "=",
    "\N{COMBINING BREVE}": "u",
    "\N{COMBINING DOT ABOVE}": ".",
    "\N{COMBINING DIAERESIS}": '"',
    "\N{COMBINING RING ABOVE}": "r",
    "\N{COMBINING DOUBLE ACUTE ACCENT}": "H",
    "\N{COMBINING CARON}": "v",
    "\N{COMBINING CEDILLA}": "c",
}


def escape(text: str) -> str:
    """Returns LaTeX that shows `text`, with code points for what the standard fonts lack."""
    return "".join(map(_character, _printable(text)))


@functools.lru_cache(maxsize=4096)
def printed_lines(text: str, width: int) -> tuple[str, ...]:
    """Wraps a table entry as it will be printed. The lines are not yet escaped."""
    return name_lines(_printable(text), width)


def _printable(text: str) -> str:
    line = unicodedata.normalize("NFC", " ".join(text.split()))
    return "".join(
        character if _character(character) else code_point(character) for character in line
    )


@functools.cache
def _character(character: str) -> str:
    """Returns the LaTeX for a character, which is empty if the standard fonts lack it."""
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if character.isascii() and character.isprintable():
        return character
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return rf"\{_ACCENTS[marks[0]]}{{{letter}}}"
    return ""
