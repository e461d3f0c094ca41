"""What metrics, noise and values are called, and how users' names are fitted to the page."""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from mlgcn.metrics import METRICS

# Where a name may break, from the best place to the worst.
_JOINTS = (r"(?<= )", r"(?<=[:,\]])|(?<=\D\.)", r"(?<=[_/=])|(?<=[a-z]-)", r"(?<=[a-z])(?=[A-Z])")


class NoiseWords(NamedTuple):
    """How to speak of one kind of noise: as a `quantity`, at level zero, and at some level."""

    quantity: str
    none: str
    some: str

    def at(self, level: float) -> str:
        return self.some.format(level=level, percent=100 * level) if level else self.none


NOISE_WORDS = {
    "test_features": NoiseWords(
        "noise on test features", "without noise", "with noise {level:.12g} on test features"
    ),
    "train_features": NoiseWords(
        "noise on training features",
        "without noise",
        "with noise {level:.12g} on training features",
    ),
    "label_flips": NoiseWords(
        "share of training labels flipped",
        "with no training label flipped",
        "with {percent:.12g}% of training labels flipped",
    ),
    "missing_labels": NoiseWords(
        "share of training labels missing",
        "with no training label missing",
        "with {percent:.12g}% of training labels missing",
    ),
    "unlabelled": NoiseWords(
        "share of training rows unlabelled",
        "with no training row unlabelled",
        "with {percent:.12g}% of training rows unlabelled",
    ),
}


def metric_title(metric: str) -> str:
    return METRICS[metric].title


def direction(metric: str) -> str:
    return "lower is better" if METRICS[metric].lower_is_better else "higher is better"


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
    """Returns whether a setting's value has a place on an axis."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


def file_stem(*words: str, noise: float | None = None, page: int = 0) -> str:
    """Returns a name such as `scores_one_error_noise_0p06_part_2`.

    It holds no user's text, and no dot, which older LaTeX takes for the start of the extension.
    """
    level = [] if noise is None else ["noise", value_text(noise).replace(".", "p")]
    part = ["part", str(page + 1)] if page else []
    return "_".join([*words, *level, *part])


def code_point(character: str) -> str:
    """Returns a stand-in for a character that a font lacks, which keeps names distinct."""
    return f"[U+{ord(character):04X}]"


@functools.lru_cache(maxsize=4096)
def name_lines(name: str, width: int) -> tuple[str, ...]:
    """Breaks a name into lines of at most `width` characters, at its own joints if it can."""
    lines = [""]
    for piece in _pieces(" ".join(name.split()), width, _JOINTS):
        if len((lines[-1] + piece).rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return tuple(line.strip() for line in lines)


def _pieces(text: str, width: int, joints: Sequence[str]) -> Iterator[str]:
    if len(text.rstrip()) <= width:
        yield text
    elif joints:
        for part in re.split(joints[0], text):
            yield from _pieces(part, width, joints[1:])
    else:
        yield from (text[start : start + width] for start in range(0, len(text), width))
