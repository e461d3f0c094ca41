import dataclasses

import jax
import numpy as np
import optax
import pytest

import mlgcn
from mlgcn.engine import calls


@dataclasses.dataclass(frozen=True, kw_only=True)
class Scheduled(mlgcn.METHODS["prior"]):
    rate: float = mlgcn.setting(0.1, "It may be traced.")
    decay: float = mlgcn.setting(0.5, "optax tests it with an `if`.")

    def fit(self, key, data):
        optax.exponential_decay(self.rate, 10, self.decay)
        return super().fit(key, data)


def test_a_setting_that_cannot_be_traced_is_named_with_the_remedy(make_problem, registry):
    mlgcn.register("scheduled", Scheduled)
    with pytest.raises(mlgcn.InputError, match=r"needs 'decay' as a Python number.*static=True"):
        mlgcn.make_classifier("scheduled").fit(*make_problem())


def test_no_setting_is_blamed_for_an_if_on_the_data(make_problem):
    class Branching(Scheduled):
        def fit(self, key, data):
            return super().fit(key, data) if data.x.sum() > 0 else None

    data = mlgcn.TrainingSet(*make_problem(), np.ones(60, bool))
    with pytest.raises(jax.errors.TracerBoolConversionError):
        jax.eval_shape(calls.fit, Branching(), jax.random.key(0), data)


def test_work_that_a_grid_shares_gets_the_key_of_the_fit(make_problem, registry):
    class Keyed(mlgcn.METHODS["br"]):
        def precompute(self, data):
            return jax.random.key_data(data.key)

        def fit(self, key, data):
            state, _ = super().fit(key, data.replace(precomputed=None))
            return state, mlgcn.FitInfo(diverged=data.precomputed != jax.random.key_data(key))

    mlgcn.register("keyed", Keyed)
    model = mlgcn.make_classifier("keyed", tune=True, random_state=7).fit(*make_problem())
    assert np.isfinite(model._model.tuning.scores).all()
