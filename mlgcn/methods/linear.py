"""The base class of the methods that use the solver in `numerics.linear`."""

import dataclasses
from typing import Any

from mlgcn.methods.contract import Grid, Method, TrainingSet
from mlgcn.numerics.linear import Axes, linear_bytes, principal_axes
from mlgcn.settings import setting
from mlgcn.validation import labelled_rows

SOLVER_ADVICE = "lower C"


@dataclasses.dataclass(frozen=True, kw_only=True)
class LinearMethod(Method):
    """A method that turns the problem into logistic or softmax regressions."""

    C: float = setting(1.0, "Inverse strength of the L2 penalty, as in scikit-learn.", above=0)

    def precompute(self, data: TrainingSet) -> Axes:
        return principal_axes(data.x, labelled_rows(data.y))

    def tuning_grid(self) -> Grid:
        return {"C": (1.0, 0.01, 0.1, 10.0, 100.0)}

    def output_count(self, c: int, sizes: Any) -> int:
        """Returns how many linear outputs are fitted for c labels."""
        return c

    def working_bytes(self, n: int, d: int, c: int, sizes: Any) -> int:
        solver = linear_bytes(n, d, self.output_count(c, sizes))
        return super().working_bytes(n, d, c, sizes) + solver
