"""What metrics and noise levels are called, and how users' names are fitted to the page."""

import re
import textwrap

from mlgcn.metrics import METRICS

LINE_WIDTH = 24


def metric_title(metric: str) -> str:
    return METRICS[metric].title


def direction(metric: str) -> str:
    return "lower is better" if METRICS[metric].lower_is_better else "higher is better"


def noise_text(noise: float) -> str:
    return f"{noise:.12g}"


def noise_phrase(noise: float) -> str:
    return f"at noise {noise_text(noise)}" if noise else "without noise"


def file_stem(*words: str, noise: float | None = None, page: int = 0) -> str:
    """Returns a name such as `scores_one_error_noise_0p06_part_2`.

    It holds no user's text, and no dot, which older LaTeX takes for the start of the extension.
    """
    level = [] if noise is None else ["noise", noise_text(noise).replace(".", "p")]
    part = ["part", str(page + 1)] if page else []
    return "_".join([*words, *level, *part])


def code_point(character: str) -> str:
    """Returns a stand-in for a character that a font lacks, which keeps names distinct."""
    return f"[U+{ord(character):04X}]"


def name_lines(name: str, width: int = LINE_WIDTH) -> list[str]:
    """Breaks a name into lines, at its own joints where it has them."""
    lines = [""]
    for word in re.split(r"(?<=[:_ \]])|(?<=\D\.)", name):
        if len(lines[-1] + word) > width:
            lines.append("")
        lines[-1] += word
    # A word that is only a little too long reads better whole.
    return [part for line in lines for part in textwrap.wrap(line, width + width // 3)] or [""]
