"""How a solver or a training loop went."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class FitInfo(NamedTuple):
    """What comes back beside a fitted state. `FitInfo()` suits a fit that does not iterate.

    Attributes:
        losses: The training loss before each step [steps], where one is tracked.
        converged: False if a solver reached its cap on steps before its tolerance.
        steps: The steps taken; of several problems solved together, the most.
        diverged: Whether the result is unusable. The engine refuses such a fit.
    """

    losses: Array | None = None
    converged: Array | bool = True
    steps: Array | int = 0
    diverged: Array | bool = False


def all_finite(tree: Any) -> Array:
    """Tells whether no array in `tree` holds NaN or infinity."""
    return jnp.array([jnp.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)]).all()
