import numpy as np
import pytest

from experiments.benchmarks.inputs import protocol_rows
from experiments.protocol import Protocol


def test_the_chapters_protocol_written_out(tmp_path):
    x = np.random.RandomState(0).standard_normal((593, 4))
    x[:, 2] = 7
    y = (x > 0).astype(np.float32)
    np.savez(tmp_path / "data.npz", x=x, y=y)
    trial = protocol_rows(str(tmp_path / "data.npz"), 8, (0.12,))[7]

    rng = np.random.RandomState(7)
    train, test = np.split(rng.permutation(593), [474])
    low, spread = x[train].min(axis=0), np.ptp(x[train], axis=0) + np.array([0, 0, 1, 0])
    noisy = (x[test] - low) / spread + 0.12 * rng.standard_normal((119, 4))
    np.testing.assert_allclose(trial.x_train, (x[train] - low) / spread, atol=1e-6)
    np.testing.assert_allclose(trial.x_test[0], noisy, atol=1e-6)
    np.testing.assert_array_equal(trial.y_test, y[test])


@pytest.mark.parametrize("stratified", [False, True])
def test_each_round_of_folds_tests_every_row_once(stratified):
    y = np.random.RandomState(0).randint(2, size=(53, 3))
    splits = Protocol(folds=5, stratified=stratified).splits(y, 2)
    for one_round in (splits[:5], splits[5:]):
        assert sorted(np.concatenate([split.test for split in one_round])) == list(range(53))
    assert all(sorted([*split.train, *split.test]) == list(range(53)) for split in splits)
    assert set(splits[0].test) != set(splits[5].test)


def test_a_round_is_drawn_from_the_seed_plus_its_number():
    y = np.zeros((50, 1))
    np.testing.assert_array_equal(
        Protocol(seed=5).splits(y, 3)[2].test, Protocol().splits(y, 8)[7].test
    )
