import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlgcn
from mlgcn import estimators
from mlgcn.migrations.models import open_packed
from mlgcn.model.saving import read_packed

RELEASED = Path(__file__).parents[1] / "released"


def test_a_users_setting_whose_name_is_now_taken_opens_under_its_new_name():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Coded(mlgcn.METHODS["br"]):
        own_encoder: str = mlgcn.setting("linear", "It was called encoder.")

    with (RELEASED / "models_2" / "br_sparse" / "model.npz").open("rb") as file:
        packed = read_packed(file)
    packed.header["settings"]["encoder"] = "deep"
    assert open_packed(packed, Coded).method.settings() == {"C": 1, "own_encoder": "deep"}


def test_a_pickled_estimator_keeps_that_setting_too():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Scaled(mlgcn.METHODS["br"]):
        own_scaling: float = mlgcn.setting(1.0, "It was called scaling.")

    estimator = estimators._estimator_class("scaled", Scaled)()
    del estimator.own_scaling
    estimator.__setstate__({"scaling": 3.0})
    assert (estimator.own_scaling, estimator.scaling) == (3.0, "auto")


def test_a_model_without_label_frequencies_is_scored_beside_those_of_the_test_rows():
    model = mlgcn.load(RELEASED / "cases" / "br" / "model.npz")
    rng = np.random.RandomState(0)
    rows = pd.DataFrame(rng.uniform(size=(8, 5)) + 3, columns=list("abcde"))
    rows[list("vwxyz")] = np.arange(8)[:, None] < [1, 2, 3, 7, 8]
    with pytest.warns(mlgcn.Notice, match="holds no label frequencies"):
        evaluation = mlgcn.evaluate_model(model, rows, labels="v,w,x,y,z")
    assert evaluation.prior["hamming_loss"] == pytest.approx((1 + 2 + 3 + 1) / 40)


def test_an_older_model_still_reads_a_duration_in_its_own_unit(tmp_path):
    mlgcn.save(mlgcn.load(RELEASED / "cases" / "br" / "model.npz"), tmp_path / "again.npz")
    model = mlgcn.load(tmp_path / "again.npz")
    rows = pd.DataFrame(np.full((2, 5), 3.5), columns=list("abcde")).assign(a=[3, 4])
    timed = rows.assign(a=rows["a"].astype("timedelta64[ms]"))
    np.testing.assert_array_equal(model.predict_proba(timed), model.predict_proba(rows))
