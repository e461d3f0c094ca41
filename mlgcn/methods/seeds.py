"""Seeds for the methods that fit on the host."""

import jax
from jax import Array


def seed_from(key: Array) -> int:
    """Derives a `random_state` for scikit-learn from a key."""
    return int(jax.random.randint(key, (), 0, 2**31 - 1))
