"""The x-axis of a curve: the values of a setting, or the noise levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .figure_style import drawable, text_width
from .names import is_number, value_text

_TICK_SIZE = 6.5
_TICK_GAP = 0.04  # inches


@dataclass(frozen=True)
class ValueAxis:
    """An axis with numbers to scale, or with any other `values` as evenly spaced categories.

    It can be logarithmic if the largest number is `min_log_ratio` times the smallest positive one.
    """

    quantity: str
    values: Sequence[Any]
    min_log_ratio: float = 8

    @cached_property
    def scale(self) -> str:
        """One of "names", "linear", "log", and "symlog" for a log axis with a place for zero."""
        if not all(map(is_number, self.values)):
            return "names"
        positive = np.unique([value for value in self.values if value > 0])
        if min(self.values) < 0 or len(positive) < 2 or len(self.values) < 3:
            return "linear"
        is_wide = positive[-1] >= self.min_log_ratio * positive[0]
        # The log scale is used only if it separates the closest values clearly better.
        places = np.log10(positive)
        if 0 in self.values:
            places = np.insert(places, 0, places[0] - 1)
        if not is_wide or _least_gap(places) < 1.5 * _least_gap(np.unique(self.values)):
            return "linear"
        return "symlog" if 0 in self.values else "log"

    @property
    def positions(self) -> np.ndarray:
        return np.array(range(len(self.values)) if self.scale == "names" else self.values, float)

    @property
    def title(self) -> str:
        notes = {"log": " (log scale)", "symlog": " (log scale above zero)"}
        return self.quantity + notes.get(self.scale, "")

    def is_rotated(self, width: float) -> bool:
        """Returns whether the tick labels must be vertical to fit an axis of `width` inches."""
        longest = max(text_width(text, _TICK_SIZE) for text in self._texts)
        return self.scale == "names" and longest + _TICK_GAP > width / len(self.values)

    def tick_height(self, width: float) -> float:
        """Returns the inches that the ticks and their labels take, under the axis."""
        if not self.is_rotated(width):
            return 0.22
        return 0.14 + max(text_width(text, _TICK_SIZE) for text in self._texts)

    def apply(self, axes: Axes, width: float, has_ticks: bool) -> None:
        """Scales the x-axis, `width` inches long, and labels the values that have room."""
        x = self.positions
        axes.xaxis.set_visible(has_ticks)
        if self.scale == "names":
            axes.set_xlim(-0.5, len(x) - 0.5)
            if has_ticks:
                axes.set_xticks(x, self._texts, rotation=90 if self.is_rotated(width) else 0)
            return
        if self.scale == "log":
            axes.set_xscale("log")
        elif self.scale == "symlog":
            axes.set_xscale("symlog", linthresh=x[x > 0].min())
        transform = axes.xaxis.get_transform()
        places = transform.transform(x)
        margin = 0.07 * np.ptp(places) or 1
        low, high = places.min() - margin, places.max() + margin
        axes.set_xlim(*transform.inverted().transform(np.array([low, high])))
        if has_ticks:
            shown = self._with_room((places - low) / (high - low) * width)
            axes.set_xticks(x[shown], [self._texts[index] for index in shown])
            axes.set_xticks(np.delete(x, shown), [""] * (len(x) - len(shown)), minor=True)

    @cached_property
    def _texts(self) -> list[str]:
        return [drawable(value_text(value), 1.2, _TICK_SIZE) for value in self.values]

    def _with_room(self, inches: np.ndarray) -> list[int]:
        """Returns the indices of tick labels that do not overlap, preferring the two ends."""
        reach = np.array([text_width(text, _TICK_SIZE) + _TICK_GAP for text in self._texts]) / 2
        order = np.argsort(inches)
        shown: list[int] = []
        for index in (order[0], *order[::-1]):
            if all(abs(inches[index] - inches[shown]) >= reach[index] + reach[shown]):
                shown.append(index)
        return sorted(shown)


def _least_gap(ascending: np.ndarray) -> float:
    return np.diff(ascending).min() / np.ptp(ascending)
