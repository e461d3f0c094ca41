"""What is to be fitted: a method, its preprocessing, its decision rule and any tuning."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any, Self

from mlgcn.errors import InputError, unknown_name
from mlgcn.features.transformer import Preprocessing
from mlgcn.model.decisions import METHOD_DECIDES, Decision
from mlgcn.model.grids import Tuning, TuningOptions, listed_values
from mlgcn.settings import Rule, parse_literal

if TYPE_CHECKING:
    from mlgcn.methods.contract import Grid, Method

# The options that every method takes beside its own settings, with their defaults.
RECIPE_OPTIONS = {
    **METHOD_DECIDES.settings(),
    **Preprocessing.defaults(),
    **TuningOptions.defaults(),
    "drop_unlabelled": False,
}


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A method, and all that is done around it.

    Attributes:
        method: The method, with the settings that are not tuned.
        decision: The rule that turns its scores into labels.
        preprocessing: How numbers are scaled.
        tuning: The search for its other settings, if there is one.
        drop_unlabelled: Whether to drop the training rows with no known label even if the method
            can use them. Comparing the two shows what those rows add.
        keep_rows: Whether a model that explains keeps the training rows, with their ids and text.
        keeps_summary: Whether the model summarises its out-of-fold scores even if its rule does not
            need them, so that another rule can be chosen later.
        tuning_with_edges: The search for data that has edges, if that has a grid of its own.
    """

    method: Method
    decision: Decision = METHOD_DECIDES
    preprocessing: Preprocessing = dataclasses.field(default_factory=Preprocessing)
    tuning: Tuning | None = None
    drop_unlabelled: bool = False
    keep_rows: bool = False
    keeps_summary: bool = False
    tuning_with_edges: Tuning | None = None

    @classmethod
    def of(
        cls, method: Method, options: Mapping[str, Any], grid: Grid, fixed: Collection[str] = ()
    ) -> Self:
        """Makes a recipe from some of `RECIPE_OPTIONS`. `Tuning.of` takes `grid` and `fixed`."""

        def record(kind: Any) -> Any:
            names = (field.name for field in dataclasses.fields(kind))
            return kind(**{name: options[name] for name in names if name in options})

        tuning = Tuning.of(method, record(TuningOptions), grid, fixed)
        names = ("drop_unlabelled", "keep_rows")
        switches = {name: Rule(bool).check(name, options.get(name, False)) for name in names}
        maps_tails = not method.traits.long_tails
        preprocessing = dataclasses.replace(record(Preprocessing), maps_tails=maps_tails)
        recipe = cls(method, record(Decision), preprocessing, tuning, **switches)
        if (with_edges := method.with_edges()) is method:
            return recipe
        tuning = Tuning.of(with_edges, record(TuningOptions), grid, fixed)
        return dataclasses.replace(recipe, tuning_with_edges=tuning)

    @classmethod
    def from_text(cls, kind: type[Method], typed: Mapping[str, str]) -> Self:
        """Makes a recipe from settings and options as a user typed them, such as k=5/10."""
        valid = [*kind.defaults(), *RECIPE_OPTIONS]
        if unknown := typed.keys() - set(valid):
            raise unknown_name("setting", min(unknown), valid)
        own = {name: text for name, text in typed.items() if name not in RECIPE_OPTIONS}
        listed = listed_values(kind, own)
        method = kind.from_text({name: own[name] for name in own if name not in listed})
        grid = {name: [kind.read_value(name, text) for text in listed[name]] for name in listed}
        options = read_options({name: typed[name] for name in typed if name not in own})
        return cls.of(method, options, grid, fixed=own)

    def with_edges(self) -> Self:
        """Returns the recipe for data that has edges."""
        if (method := self.method.with_edges()) is self.method:
            return self
        tuning = self.tuning_with_edges or self.tuning
        recipe = dataclasses.replace(self, method=method, tuning=tuning)
        if any(each.traits.edges != method.traits.edges for each in recipe.candidates):
            raise InputError("tuning cannot choose whether to use the edges; compare two methods")
        return recipe

    def without_fitted_rule(self) -> Self:
        """Returns the recipe that needs no out-of-fold scores. The method decides instead."""
        threshold = None if self.decision.is_fitted else self.decision.threshold
        decision = dataclasses.replace(self.decision, threshold=threshold)
        return dataclasses.replace(self, decision=decision, keeps_summary=False)

    @property
    def scores_out_of_fold(self) -> bool:
        """Whether a fit also scores its training rows out of fold."""
        return self.decision.is_fitted or self.keeps_summary

    @property
    def candidates(self) -> list[Method]:
        """The method at each point of the grid, or as it is if nothing is tuned."""
        return [*map(self.method.with_values, self.tuning.points)] if self.tuning else [self.method]

    def settings(self) -> dict[str, Any]:
        """Returns the method's settings, the decision's, and any other options that are set."""
        own = self.method.settings()
        # A scikit-learn estimator may have a `threshold` of its own, which wins.
        rule = {name: value for name, value in self.decision.settings().items() if name not in own}
        tuning = self.tuning.settings() if self.tuning else {}
        unusual = {"scaling": self.preprocessing.scaling, "drop_unlabelled": self.drop_unlabelled}
        return own | rule | tuning | {n: v for n, v in unusual.items() if v != RECIPE_OPTIONS[n]}


def read_options(typed: Mapping[str, str]) -> dict[str, Any]:
    """Reads the values of `RECIPE_OPTIONS` as a user typed them."""
    return {name: parse_literal(text.strip().lower()) for name, text in typed.items()}
