"""The text of metrics, values and file names, and the wrapping of long names."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any

from mlgcn.metrics import metric_named

# Where a name may break, best first: spaces, then punctuation, then inside words and camel case.
_BREAKS = (r"(?<= )", r"(?<=[:,\]])|(?<=\D\.)", r"(?<=[_/=])|(?<=[a-z]-)", r"(?<=[a-z])(?=[A-Z])")
# Terminal controls, those that reverse the direction of text, and what no UTF-8 file should hold.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def metric_title(metric: str) -> str:
    return metric_named(metric).title


def direction(metric: str) -> str:
    return "lower is better" if metric_named(metric).lower_is_better else "higher is better"


def value_text(value: Any) -> str:
    """Returns a setting's value, or a noise level, as it is typed on the command line."""
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.12g}"
    if isinstance(value, list | tuple):
        return f"({', '.join(map(value_text, value))})"
    return str(value)


def is_number(value: Any) -> bool:
    """Returns whether a setting's value can be plotted on a numeric axis."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def file_stem(*words: str, noise: float | None = None, page: int = 0) -> str:
    """Returns a name such as `scores_one_error_noise_0p06_part_2`.

    It contains no dot, at which older LaTeX would start the extension.
    """
    level = [] if noise is None else ["noise", value_text(noise).replace(".", "p")]
    part = ["part", str(page + 1)] if page else []
    return "_".join([*words, *level, *part]).replace(".", "-")


def code_point(character: str) -> str:
    """Returns text such as [U+60C5], to show a character that a font lacks."""
    return f"[U+{ord(character):04X}]"


def visible_line(text: str) -> str:
    """Returns the text on one line, with the code point of each control character in its place."""
    return _CONTROLS.sub(lambda found: code_point(found[0]), " ".join(text.split()))


@functools.lru_cache(maxsize=4096)
def name_lines(name: str, width: int) -> tuple[str, ...]:
    """Wraps a name into lines of at most `width` characters, at the best of `_BREAKS`."""
    lines = [""]
    for piece in _pieces(" ".join(name.split()), width, _BREAKS):
        if len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return tuple(line.strip() for line in lines)


def _pieces(text: str, width: int, breaks: Sequence[str]) -> Iterator[str]:
    if len(text.rstrip()) <= width:
        yield text
    elif breaks:
        for part in re.split(breaks[0], text):
            yield from _pieces(part, width, breaks[1:])
    else:
        yield from (text[start : start + width] for start in range(0, len(text), width))
