"""The base class of the methods that use the solver in `numerics.linear`."""

import dataclasses
from typing import Any

from mlgcn.methods.contract import Grid, Method, TrainingSet
from mlgcn.numerics.linear import Axes, linear_bytes, principal_axes
from mlgcn.settings import setting
from mlgcn.validation import labelled_rows

SOLVER_ADVICE = "lower C"
# A text's TF-IDF or embedding has length 1 in all, so its small columns need large weights.
_C_FOR_NUMBERS, _C_FOR_TEXT = 1.0, 100.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class LinearMethod(Method):
    """A method that turns the problem into logistic or softmax regressions."""

    C: float | None = setting(
        None,
        "Inverse strength of the L2 penalty, as in scikit-learn; by default 1, or 100 with text.",
        float,
        above=0,
    )

    def chosen_c(self, has_text: bool) -> float:
        """Returns `C`, or the default for rows with or without text."""
        if self.C is not None:
            return self.C
        return _C_FOR_TEXT if has_text else _C_FOR_NUMBERS

    def c_for(self, data: TrainingSet) -> float:
        """Returns the C with which to fit these rows."""
        return self.chosen_c(has_text=data.views is not None)

    def precompute(self, data: TrainingSet) -> Axes:
        return principal_axes(data.x, labelled_rows(data.y))

    def tuning_grid(self) -> Grid:
        return {"C": (_C_FOR_NUMBERS, 0.01, 0.1, 10.0, _C_FOR_TEXT)}

    def holds_rows(self, state: Any) -> bool:
        return False

    def output_count(self, c: int, sizes: Any) -> int:
        """Returns how many linear outputs are fitted for c labels."""
        return c

    def working_bytes(self, n: int, d: int, c: int, sizes: Any) -> int:
        solver = linear_bytes(n, d, self.output_count(c, sizes))
        return super().working_bytes(n, d, c, sizes) + solver
