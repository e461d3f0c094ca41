"""Which settings to try, how they are judged, and what was chosen."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from mlgcn.errors import InputError, unknown_name
from mlgcn.metrics import METRICS
from mlgcn.settings import Settings, setting

if TYPE_CHECKING:
    from mlgcn.methods.contract import Grid, Method

MOST_POINTS = 1000


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuningOptions(Settings):
    """Whether and how a method's settings are chosen inside its training rows."""

    tune: bool = setting(False, "Choose the settings by validation inside the training rows.")
    tune_metric: str = setting("average_precision", "What tuning optimises.", choices=METRICS)
    tune_folds: int = setting(
        3, "Tuning's stratified folds; 1 validates once, on a fifth.", at_least=1, below=101
    )


@dataclasses.dataclass(frozen=True)
class Tuning:
    """A search of every combination in a `grid`, for the best mean `metric` over the `folds`."""

    grid: Mapping[str, tuple]
    metric: str
    folds: int

    @classmethod
    def of(
        cls, method: Method, options: TuningOptions, grid: Grid, fixed: Collection[str] = ()
    ) -> Self | None:
        """Returns the search that a user asked for, or None if there is nothing to choose.

        Args:
            method: It gives the settings that are not searched.
            options: The user's choices.
            grid: The user's own grid. If it is empty, the method's is searched.
            fixed: The settings that the user set, which the method's grid leaves alone.
        """
        if not options.tune:
            if grid:
                raise InputError(f"several values of {min(grid)} are a grid, which needs --tune")
            return None
        grid = grid or {key: each for key, each in method.tuning_grid().items() if key not in fixed}
        if not grid:
            return None
        if METRICS[options.tune_metric].needs_probabilities and not method.traits.probabilistic:
            raise InputError(
                f"tune_metric={options.tune_metric} needs probabilities, which this method lacks"
            )
        checked = {name: _checked_values(method, name, values) for name, values in grid.items()}
        if (count := math.prod(map(len, checked.values()))) > MOST_POINTS:
            raise InputError(
                f"the grid has {count:,} points, and at most {MOST_POINTS:,} are tried"
            )
        tuning = cls(checked, options.tune_metric, options.tune_folds)
        for point in tuning.points:
            method.with_values(point)  # Valid values may still clash with each other.
        return tuning

    @property
    def points(self) -> list[dict[str, Any]]:
        """Every combination, with the last setting changing fastest. The earliest wins a tie."""
        combinations = itertools.product(*self.grid.values())
        return [dict(zip(self.grid, values, strict=True)) for values in combinations]

    def settings(self) -> dict[str, Any]:
        """Returns it under the names of `TuningOptions`, with the grid as the value of `tune`."""
        return {"tune": dict(self.grid), "tune_metric": self.metric, "tune_folds": self.folds}


class TuningResult(NamedTuple):
    """What a `tuning` found: the mean validation `scores` of its points.

    A point that diverged, or that could not be fitted, has a score of NaN.
    """

    tuning: Tuning
    scores: Sequence[float]

    @property
    def order(self) -> list[int]:
        """The positions of the grid's points, best first. Those with a score of NaN come last."""
        losses = np.array(self.scores) * (1 if METRICS[self.tuning.metric].lower_is_better else -1)
        return np.argsort(losses, kind="stable").tolist()

    @property
    def best(self) -> dict[str, Any]:
        """The values that were chosen."""
        return self.tuning.points[self.order[0]]

    def ranked(self) -> list[tuple[dict[str, Any], float]]:
        """Returns each point with its score, in that `order`."""
        points = self.tuning.points
        return [(points[place], self.scores[place]) for place in self.order]

    def to_json(self) -> dict[str, Any]:
        """Returns it as plain values. JSON has no NaN, so such a score is None."""
        scores = [None if math.isnan(score) else score for score in self.scores]
        return dataclasses.asdict(self.tuning) | {"scores": scores}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> TuningResult:
        """Undoes `to_json`."""
        grid = {name: tuple(values) for name, values in stored["grid"].items()}
        scores = [math.nan if score is None else float(score) for score in stored["scores"]]
        return cls(Tuning(grid, stored["metric"], stored["folds"]), scores)


def listed_values(kind: type[Method], typed: Mapping[str, str]) -> dict[str, list[str]]:
    """Returns the scalar settings that were typed with several values, as in k=5/10/20.

    A slash in a list of whole numbers, or in free text, is part of one value.
    """
    rules = {name: field.metadata["rule"] for name, field in kind.setting_fields().items()}
    return {
        name: [part.strip() for part in text.split("/")]
        for name, text in typed.items()
        if "/" in text and name in rules and rules[name].is_scalar
    }


def _checked_values(method: Method, name: str, values: Any) -> tuple:
    if name not in method.settings():
        raise unknown_name("setting", name, method.settings())
    if isinstance(values, str) or not isinstance(values, Collection) or not len(values):
        raise InputError(f"the grid needs a list of values for {name}, not {values!r}")
    if field := method.setting_fields().get(name):
        values = [field.metadata["rule"].check(name, value) for value in values]
    # To scikit-learn, max_features=1 and 1.0 differ.
    return tuple({(type(value), value): value for value in values}.values())
