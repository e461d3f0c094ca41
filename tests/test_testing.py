"""`check_method` must fail each method that breaks a promise, and say which."""

import dataclasses
import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import pytest

from mlgcn import FitInfo, Method, Traits, setting
from mlgcn import functional as F
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.testing import check_method


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sound(Method):
    scale: float = setting(1.0, "")

    def fit(self, key, data):
        return {"p": self.scale * data.y.mean(axis=0)}, FitInfo()

    def predict(self, state, x):
        scores = jnp.tile(state["p"], (len(x), 1))
        return scores, scores > 0.5


class NoInfo(Sound):
    def fit(self, key, data):
        return super().fit(key, data)[0]


class NoDecisions(Sound):
    def predict(self, state, x):
        return super().predict(state, x)[0]


class ScoresTwice(Sound):
    def predict(self, state, x):
        return (super().predict(state, x)[0],) * 2


class BareSizes(Sound):
    def find_sizes(self, data):
        return 3


class OneLabel(Sound):
    def predict(self, state, x):
        return x[:, :1], x[:, :1] > 0


class Impure(Sound):
    traits, calls = Traits(traced_fit=False), itertools.count(1)

    def fit(self, key, data):
        return {"p": np.full(data.y.shape[1], 1 / next(self.calls))}, FitInfo()


class ReadsItsBatch(Sound):
    def predict(self, state, x):
        return super().predict({"p": state["p"] * x.mean() / 2}, x)


class UndeclaredRecord(Sound):
    class State(NamedTuple):
        p: np.ndarray

    def fit(self, key, data):
        return self.State(data.y.mean(axis=0)), FitInfo()

    def predict(self, state, x):
        return super().predict(state._asdict(), x)


class IgnoresUnknowns(Sound):
    traits = Traits(partial_labels=True)


class IgnoresPadding(Sound):
    traits = Traits(padding=True)

    def fit(self, key, data):
        return {"p": jnp.nan_to_num(data.y).mean(axis=0)}, FitInfo()


class DividesByVariance(Sound):
    def fit(self, key, data):
        return {"p": data.y.mean(axis=0) * data.x.var() / data.x.var()}, FitInfo()


class Unnormalised(IgnoresPadding):
    traits = Traits(explains=True)

    def explain(self, state, x):
        return F.Graph(jnp.zeros((len(x), 2), int), jnp.ones((len(x), 2)))


class ScoresOnlyTheLabelled(IgnoresPadding):
    traits = Traits(transductive=True)

    def predict_fitted(self, state):
        return self.predict(state, np.zeros((51, 1)))


class ClaimsToLeaveOut(Sound):
    traits = Traits(leaves_out=True)


class SeesItsTwin(Sound):
    """Scores a row by the other rows of its group."""

    traits = Traits(leaves_out=True, groups=True)

    def fit(self, key, data):
        others = (data.groups[:, None] == data.groups) & ~jnp.eye(len(data.y), dtype=bool)
        return {"p": data.y.mean(axis=0), "fitted": others @ data.y}, FitInfo()

    def predict_fitted(self, state):
        return state["fitted"], state["fitted"] > 0.5


class ReadsItsSparseBatch(Sound):
    traits = Traits(sparse=True)

    def predict(self, state, x):
        total = x.values.sum() if isinstance(x, SparseRows) else 0
        return super().predict({"p": state["p"] / (1 + total)}, x)


class OnTheHost(Sound):
    """Its scores are lost in float32."""

    traits = Traits(traced_fit=False, traced_predict=False)

    def fit(self, key, data):
        return {"p": 1e8 + data.y.mean(axis=0, dtype=float)}, FitInfo(converged=np.ones(5, bool))

    def predict(self, state, x):
        scores = np.tile(state["p"] - 1e8, (len(x), 1))
        return scores, scores > 0.5


def test_saving_keeps_a_host_methods_precision():
    assert check_method(OnTheHost) is None


def test_a_sound_method_passes_as_a_class_or_an_instance():
    assert check_method(Sound) is check_method(Sound(scale=0.5)) is None


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (dict, "not a subclass"),
        (NoInfo, "fit must return its state and an mlgcn.FitInfo"),
        (NoDecisions, "predict must return scores and decisions"),
        (ScoresTwice, "the second boolean"),
        (BareSizes, "must return a NamedTuple"),
        (OneLabel, "1 scores a row for 5 labels"),
        (Sound(scale=3), "scores must lie from 0 to 1"),
        (Impure, "the same key must give the same fit"),
        (ReadsItsBatch, "must not depend on the others"),
        (UndeclaredRecord, "state_type"),
        (IgnoresUnknowns, "not finite"),
        (IgnoresPadding, "padding and sizes must change nothing"),
        (DividesByVariance, "even constant ones"),
        (Unnormalised, "sum to 1"),
        (ScoresOnlyTheLabelled, "must score every fitted row"),
        (ClaimsToLeaveOut, "has predict_fitted, and it has none"),
        (SeesItsTwin, "must leave out the labels of a row and its group"),
        (ReadsItsSparseBatch, "on sparse rows, a new row's result must not depend"),
    ],
)
def test_a_broken_promise_is_named(method, message):
    with pytest.raises(AssertionError, match=message):
        check_method(method)
