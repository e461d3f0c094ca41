import numpy as np
import pandas as pd
import pytest

from experiments.benchmarks.inputs import protocol_rows
from experiments.main import main
from experiments.protocol import Protocol
from experiments.results import read_answers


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


@pytest.mark.parametrize(
    ("share", "n", "trained", "words"),
    [(0.2, 593, 474, "80/20"), (0.4, 2417, 1450, "60/40"), (0.9, 10, 1, "10/90")],
)
def test_the_test_share_cuts_the_same_order_elsewhere(share, n, trained, words):
    protocol = Protocol(test_share=share)
    [split], order = protocol.splits(np.zeros((n, 1)), 1), np.random.RandomState(0).permutation(n)
    assert (list(split.train), list(split.test)) == (list(order[:trained]), list(order[trained:]))
    assert words in protocol.describe(1)


def test_a_users_own_split_serves_every_repeat_and_is_never_mixed_with_another(
    make_problem, tmp_path, capsys
):
    def run(tested):
        table = pd.DataFrame(np.hstack([x, y])).add_prefix("c")
        table.insert(0, "part", np.where(tested, "test", "train"))
        table.to_csv(tmp_path / "own.csv", index=False)
        flags = [f"--dataset={tmp_path / 'own.csv'}", "--labels=-4", "--split_column=part"]
        return main([*flags, "--methods=br", "--repeats=2", "--noise=0,0.1", f"--out={out}"])

    (x, y), out = make_problem(), tmp_path / "out"
    assert run(np.arange(60) % 5 == 1) == 0
    assert "2 runs on the standard split" in capsys.readouterr().out
    clean, noisy = (
        [read_answers(out, "own", "br", level, r) for r in (0, 1)] for level in (0, 0.1)
    )
    assert [list(answers.rows) for answers in clean] == [list(range(1, 60, 5))] * 2
    np.testing.assert_array_equal(clean[0].scores, clean[1].scores)
    assert (noisy[0].scores != noisy[1].scores).any()
    assert run(np.arange(60) % 5 == 2) == 1
    assert "with another standard split" in capsys.readouterr().err
