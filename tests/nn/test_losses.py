import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mlgcn.nn.losses import LOSSES, asymmetric, pairwise_exponential, squared_error


def test_bpmll_skips_rows_without_pairs():
    y, outputs = jnp.array([[1.0, 0], [0, 0], [1, 1]]), jnp.tile(jnp.array([0.6, 0.3]), (3, 1))
    total_loss = jax.value_and_grad(lambda f: pairwise_exponential(f, y).sum())
    total, gradient = jax.jit(total_loss)(outputs)
    assert total == pytest.approx(0.74082, abs=1e-5)
    np.testing.assert_allclose(gradient, [[-0.74082, 0.74082], [0, 0], [0, 0]], atol=1e-5)


def test_bpmll_equals_the_sum_over_pairs_even_where_its_factors_overflow():
    rng = np.random.RandomState(0)
    outputs, y = 200 + rng.standard_normal((5, 9)), np.tile([1, 0, np.nan], (5, 3))
    expected = [
        np.exp(f[t == 0] - f[t == 1][:, None]).mean() for f, t in zip(outputs, y, strict=True)
    ]
    np.testing.assert_allclose(jax.jit(pairwise_exponential)(outputs, y), expected, rtol=1e-4)


def test_squared_error_is_the_mean_over_known_labels():
    logits = jnp.log(jnp.array([[3.0, 9.0, 1.0]]))
    assert jax.jit(squared_error)(logits, jnp.array([[1, np.nan, 0]])) == pytest.approx(
        (0.25**2 + 0.5**2) / 2
    )


@pytest.mark.parametrize("loss", LOSSES.values())
def test_an_unknown_label_has_no_gradient(loss):
    y = jnp.array([[1, np.nan, 0], [np.nan] * 3])
    gradient = jax.jit(jax.grad(loss.function))(jnp.full((2, 3), 0.3), y)
    np.testing.assert_array_equal(gradient != 0, ~np.isnan(y))


def test_the_asymmetric_loss_by_hand():
    p, y = np.array([[0.25, 0.55, 0.04, 0.9]]), jnp.array([[1, 0, 0, np.nan]])
    value, gradient = jax.jit(jax.value_and_grad(asymmetric))(np.log(p / (1 - p)), y)
    assert value == pytest.approx((np.log(4) + 0.5**4 * np.log(2)) / 3)
    of_negative = (4 * 0.5**3 * np.log(2) + 0.5**4 / 0.5) * 0.55 * 0.45
    np.testing.assert_allclose(3 * gradient, [[-0.75, of_negative, 0, 0]], rtol=1e-5)


def test_without_focusing_and_margin_it_is_cross_entropy_even_at_extremes():
    logits, y = jnp.array([[-80.0, 80, 0.3, 80]]), jnp.array([[1.0, 0, 0, 1]])
    ours = jax.jit(jax.value_and_grad(asymmetric))(logits, y, 0.0, 0.0)
    expected = jax.jit(jax.value_and_grad(LOSSES["bce"].function))(logits, y)
    np.testing.assert_allclose(jnp.append(*ours), jnp.append(*expected), atol=1e-5)
