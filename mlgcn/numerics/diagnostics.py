"""The diagnostics of a solver or a training loop."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from jax import Array


class FitInfo(NamedTuple):
    """The diagnostics that `fit` returns. A fit that does not iterate returns `FitInfo()`.

    Attributes:
        losses: The training loss before each step [steps], if the method records it.
        converged: False if a solver reached its step limit before its tolerance.
        steps: The steps taken. For several problems solved together, the largest number.
        diverged: Whether the result is unusable. The engine refuses such a fit.
    """

    losses: "Array | None" = None
    converged: "Array | bool" = True
    steps: "Array | int" = 0
    diverged: "Array | bool" = False


def all_finite(tree: Any) -> "Array":
    """Tells whether no array in `tree` holds NaN or infinity."""
    import jax  # A saved model has a `FitInfo`, and may be opened without JAX.
    import jax.numpy as jnp

    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()
