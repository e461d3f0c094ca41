"""The diagnostics of a solver or a training loop."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from jax import Array


class FitInfo(NamedTuple):
    """The diagnostics that `fit` returns. A fit that does not iterate returns `FitInfo()`.

    Attributes:
        losses: The training loss before each step [steps], if the method records it. After an
            early stop, the rest are NaN.
        converged: False if a solver reached its step limit before its tolerance.
        steps: The steps taken. For several problems solved together, the largest number.
        diverged: Whether the result is unusable. The engine refuses such a fit.
        diagnostics: Anything else to record, by name: numbers, or curves over the steps.
    """

    losses: "Array | None" = None
    converged: "Array | bool" = True
    steps: "Array | int" = 0
    diverged: "Array | bool" = False
    diagnostics: "Mapping[str, Any] | None" = None

    def with_diagnostics(self, **values: Any) -> "FitInfo":
        """Returns it with these further diagnostics."""
        return self._replace(diagnostics={**(self.diagnostics or {}), **values})


def all_finite(tree: Any) -> "Array":
    """Tells whether no array in `tree` holds NaN or infinity."""
    import jax  # A saved model has a `FitInfo`, and may be opened without JAX.
    import jax.numpy as jnp

    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()
