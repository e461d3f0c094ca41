import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from mlgcn.nn.minibatches import hold_out, train_with_early_stopping

ROWS = np.arange(1000)
held_out = jax.jit(hold_out)


@pytest.mark.parametrize(("usable", "held"), [(1000, 100), (300, 50), (100, 20), (5, 1), (4, 0)])
def test_the_share_held_out_suits_the_number_of_rows(usable, held):
    chosen = held_out(jax.random.key(0), np.arange(1000) < usable, ROWS)
    assert chosen.sum() == chosen[:usable].sum() == held


def test_groups_stay_whole_and_most_rows_stay_in_training():
    groups = np.maximum(ROWS // 10, 59)
    for seed in range(3):
        chosen = np.asarray(held_out(jax.random.key(seed), ROWS >= 0, groups))
        assert chosen.sum() == 100
        assert not set(groups[chosen]) & set(groups[~chosen])
    assert not held_out(jax.random.key(0), ROWS >= 0, 0 * ROWS).any()


@jax.jit
def approach(targets, held, rate):
    """Moves one number from 0 towards the training rows' targets."""

    def loss(value, rows, counted, key):
        return jnp.mean((value - targets[rows]) ** 2 / 2, where=counted)

    schedule = {"batch_size": 4, "epochs": 30, "patience": 3}
    start, optimiser = jnp.zeros(()), optax.sgd(rate)
    return train_with_early_stopping(
        jax.random.key(0), loss, start, optimiser, ~held, held, **schedule
    )


def test_it_stops_early_and_returns_the_best_epoch_for_the_held_rows():
    # Each epoch's 16 steps leave 0.99^16 of the way to 1. The held rows' mean, 0.5, is nearest
    # after four. They fill one batch and a half, so the second must count for less.
    targets = np.array([1, 0.2, 0.2, 1, 0.2, 0.2, 1.1, 1.1, 1, 1])
    best, info = approach(targets, targets != 1, 0.01)
    assert best == pytest.approx(1 - 0.99**64, abs=1e-5)
    assert (info.steps, info.diverged) == (7, False)


def test_with_no_held_rows_it_trains_on_while_the_training_loss_falls():
    best, info = approach(np.ones(10), np.zeros(10, bool), 0.01)
    assert (best, info.steps) == pytest.approx((1 - 0.99**480, 30), abs=1e-5)


@pytest.mark.parametrize("rate", [2.1, 1e6])
def test_divergence_is_told(rate):
    assert approach(np.ones(10), np.arange(10) < 2, rate)[1].diverged
