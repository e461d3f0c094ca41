import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import mlgcn
from mlgcn import functional as F

KEY = jax.random.key(0)


def bowl(w, key=None):
    return jnp.sum(jnp.array([1.0, 5.0]) * (w - 3) ** 2)


def test_any_optimiser_takes_the_steps_that_a_plain_loop_would():
    optimiser = optax.chain(optax.clip(1), optax.sgd(optax.linear_schedule(0.1, 0, 9), 0.9))
    w, moments, losses = jnp.zeros(2), optimiser.init(jnp.zeros(2)), []
    for _ in range(9):
        losses.append(bowl(w))
        updates, moments = optimiser.update(jax.grad(bowl)(w), moments, w)
        w += updates
    found, info = F.train(KEY, bowl, jnp.zeros(2), epochs=9, optimiser=optimiser)
    np.testing.assert_allclose(found, w, rtol=1e-6)
    np.testing.assert_allclose(info.losses, losses, rtol=1e-6)


def test_an_optimiser_with_a_line_search_works_too():
    found, _ = F.train(KEY, bowl, jnp.zeros(2), epochs=8, optimiser=optax.lbfgs())
    np.testing.assert_allclose(found, 3, atol=1e-3)
    with pytest.raises(mlgcn.InputError, match="not both"):
        F.train(KEY, bowl, jnp.zeros(2), optimiser=optax.lbfgs(), learning_rate=0.1)


def test_early_stopping_keeps_the_best_epoch_of_each_fit_in_a_batch():
    def fit(target):
        # Each step adds 1 to w.
        stop = {"validation": lambda w: abs(w - target), "patience": 2, "epochs": 9}
        return F.train(KEY, lambda w, _: -w, 0.0, optimiser=optax.sgd(1), **stop)

    w, info = jax.vmap(fit)(jnp.array([3.0, 5.0, 20.0]))
    assert w.tolist() == info.diagnostics["best_step"].tolist() == [3, 5, 9]
    assert info.steps.tolist() == [5, 7, 9]
    assert not info.diverged.any()
    curve = info.diagnostics["validation_loss"][0]
    np.testing.assert_array_equal(curve, [2, 1, 0, 1, 2, *[np.nan] * 4])


def test_a_network_with_patience_stops_on_noise_and_saves_its_curves(tmp_path):
    rng = np.random.RandomState(0)
    x, y = rng.uniform(size=(60, 5)), rng.randint(2, size=(60, 4))
    model = mlgcn.make_classifier("mlp", patience=5, learning_rate=0.1).fit(x, y)
    mlgcn.save(model, tmp_path / "model.npz")
    curve = mlgcn.load(tmp_path / "model.npz").diagnostics_["validation_loss"]
    assert len(curve) == len(model.loss_curve_) == model.n_iter_ == curve.argmin() + 1 + 5 < 200
