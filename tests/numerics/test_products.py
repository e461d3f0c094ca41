import jax
import numpy as np
import pytest

from mlgcn.numerics.products import tall_product, transposed_copy


@pytest.mark.parametrize("n", [7, 20_000])
@pytest.mark.parametrize(("d", "h", "fixed"), [(3, 5, False), (5, 3, False), (4, 4, True)])
def test_every_layout_gives_the_gradients_of_a_product(n, d, h, fixed):
    rng = np.random.RandomState(0)
    x, w, g = (rng.standard_normal(shape) for shape in [(n, d), (d, h), (n, h)])

    def total(x, w):
        return (tall_product(x, w, transposed_copy(x) if fixed else None) * g).sum()

    for_x, for_w = jax.jit(jax.grad(total, (0, 1)))(x, w)
    np.testing.assert_allclose(for_x, g @ w.T, atol=1e-5)
    np.testing.assert_allclose(for_w, x.T @ g, atol=1e-2)
