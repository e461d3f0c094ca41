"""Rows that repeat training rows. The templates' tags are unrelated to their features."""

import numpy as np
import pytest

import mlgcn
from mlgcn.methods.gcn_plus import GCNPlus
from mlgcn.methods.gcn_plus.folds import design_effect

pytestmark = pytest.mark.filterwarnings("ignore:gcn_plus has learned next to nothing")


def templates(count, flipped=0.0, jitter=0.0):
    """Returns a model of 150 copies of so many templates; those, their tags, and new rows."""
    rng = np.random.RandomState(0)
    x, y = rng.uniform(size=(count + 100, 5)), rng.uniform(size=(count, 4)) < 0.35
    which = np.arange(150) % count
    rows = x[which] + jitter * rng.standard_normal((150, 5))
    tags = y[which] ^ (rng.uniform(size=(150, 4)) < flipped)
    model = mlgcn.make_classifier("gcn_plus").fit(rows, tags, groups=which)
    return model, x[:count], y, x[count:]


@pytest.mark.parametrize(("count", "jitter"), [(6, 0), (30, 0), (75, 0), (30, 0.005)])
def test_a_repeated_row_gets_its_tags_and_a_new_row_stays_in_doubt(count, jitter):
    model, repeated, tags, new = templates(count, jitter=jitter)
    assert abs(model.predict_proba(repeated) - tags).max() < 0.1
    assert np.mean(abs(model.predict_proba(new) - 0.5) > 0.45) < 0.1


def test_copies_that_disagree_give_the_share_that_agree():
    model, repeated, tags, _ = templates(10, flipped=0.15)
    np.testing.assert_array_equal(model.predict(repeated), tags)
    assert np.mean(abs(model.predict_proba(repeated) - tags)) == pytest.approx(0.17, abs=0.05)


def test_copies_whose_tags_are_coin_tosses_are_not_believed():
    unrelated, agreeing = (templates(75, flipped)[0]._model.state.repeats for flipped in (0.5, 0))
    assert unrelated.trust < 0.15
    assert agreeing.trust > 10


@pytest.mark.slow
def test_templates_with_a_name_and_a_number_filled_in_get_their_tags():
    rng = np.random.RandomState(0)
    words = ["".join(rng.choice(list("abcdefghiklmnoprstu"), 6)) for _ in range(300)]
    bodies = [" ".join(rng.choice(words, 5)) for _ in range(25)]
    tags, which = rng.uniform(size=(25, 4)) < 0.35, np.arange(150) % 25

    def messages():
        return [f"{rng.choice(words)}, {bodies[i]} #{rng.randint(10**5)}" for i in which]

    model = mlgcn.make_classifier("gcn_plus").fit(messages(), tags[which], groups=which)
    errors = abs(model.predict_proba(messages()) - tags[which])
    assert np.mean(errors < 0.3) > 0.98
    assert np.mean(errors < 0.5) > 0.995
    new = model.predict_proba([" ".join(rng.choice(words, 7)) for _ in range(100)])
    assert np.mean(abs(new - 0.5) > 0.35) < 0.1


def test_the_design_effect_is_the_size_of_a_group_of_copies_and_1_for_unrelated_rows():
    y, groups = np.random.RandomState(0).randint(2, size=(600, 8)) * 1.0, np.arange(600) // 5
    assert design_effect(y[groups], groups) == pytest.approx(5, rel=1e-4)
    assert design_effect(y, groups) < 1.15


def test_only_groups_of_labelled_rows_change_the_plan(make_problem):
    (x, y), pair = make_problem(), np.r_[0, :59]

    def repeats(groups):
        return GCNPlus().choose_plan(mlgcn.TrainingSet(x, y, np.ones(60), groups=groups)).repeats

    assert [repeats(groups) for groups in (None, np.arange(60), pair)] == [False, False, True]
    y[0] = np.nan
    assert not repeats(pair)
