"""Matrix factorisations that take one matrix at a time, even under `vmap`.

On a CPU, a batched LAPACK call waits for XLA's thread pool from inside that pool. With a fit on
every core, all threads can end up waiting for each other (seen in jaxlib 0.10).
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.custom_batching import sequential_vmap


@sequential_vmap
def thin_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Returns U [n, r], the singular values [r] and V' [r, d], with r = min(n, d)."""
    left, values, right = jnp.linalg.svd(matrix, full_matrices=False)
    return left, values, right


@sequential_vmap
def eigenvectors(matrix: Array) -> Array:
    """Returns the orthonormal eigenvectors of a symmetric matrix, one in each row."""
    return jnp.linalg.eigh(matrix)[1].T


@sequential_vmap
def positive_definite_solve(matrix: Array, right: Array) -> Array:
    """Returns matrix^-1 @ right for a symmetric positive definite matrix, by Cholesky.

    Only its upper triangle is read, which spares a copy into LAPACK's column-major order.
    """
    return jax.scipy.linalg.cho_solve(jax.scipy.linalg.cho_factor(matrix.T, lower=True), right)


@sequential_vmap
def least_squares(design: Array, targets: Array) -> Array:
    """Returns the minimum-norm w that minimises |design @ w - targets|, at any rank."""
    return jnp.linalg.lstsq(design, targets, rcond=1e-4)[0]
