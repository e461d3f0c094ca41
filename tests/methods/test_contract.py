"""What every method promises, and what a method is to JAX."""

import dataclasses
import math

import jax
import numpy as np
import pytest

import mlgcn
from mlgcn.engine import calls
from mlgcn.runtime.resources import SCRATCH_BYTES
from mlgcn.testing import check_method
from tests.add_released import QUICK, VARIANTS

CASES = {name: (name, {}) for name in mlgcn.METHODS if name != "gcn_inductive"}
CASES["gcn_plus"] = ("gcn_plus", {"steps": 20})
CASES |= {case: VARIANTS[case] for case in ("gcn_beta", "pcc_sampled")}


def quick(name, settings):
    fields = mlgcn.METHODS[name].setting_fields()
    return {key: value for key, value in QUICK.items() if key in fields} | settings


@pytest.mark.parametrize("case", CASES)
def test_our_methods_keep_the_contract(case):
    name, settings = CASES[case]
    # Rank-SVM's solver stops at a tolerance, which rounding can move by a round.
    tolerance = 0.02 if name == "mlsvm" else 5e-4
    check_method(mlgcn.METHODS[name](**quick(name, settings)), tolerance=tolerance)


@pytest.mark.parametrize("name", ["cc", "pcc", "ecc", "lp", "rakel", "mlknn", "mldt", "csmlc"])
def test_partly_known_rows_are_refused_by_a_method_that_cannot_use_them(name, make_problem):
    x, y = make_problem()
    y[::4, 0] = np.nan
    with pytest.raises(mlgcn.InputError, match=r"partly unknown \(15 here\)"):
        mlgcn.make_classifier(name).fit(x, y)


@pytest.mark.parametrize("name", mlgcn.METHODS)
def test_a_tuning_grid_is_small_starts_with_the_defaults_and_holds_valid_values(name):
    method = mlgcn.METHODS[name]()
    assert 1 < math.prod(map(len, method.tuning_grid().values())) <= 24 or name == "prior"
    for key, values in method.tuning_grid().items():
        tried = [method.with_values({key: value}) for value in values]
        assert tried[0] == method or (key, values[0]) == ("C", method.chosen_c(has_text=False))
        assert len(set(tried)) == len(tried) > 1


def test_real_settings_are_leaves_unless_they_are_static_or_off():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Fixed(mlgcn.METHODS["mlp"]):
        margin: float = mlgcn.setting(0.5, "Stays a Python float.", static=True)

    assert jax.tree.leaves(Fixed(learning_rate=0.2)) == [0.2, 0.0]
    assert jax.tree.leaves(Fixed(dropout=0.3)) == [0.01, 0.0, 0.3]
    doubled = jax.tree.map(lambda leaf: 2 * leaf, Fixed(hidden=3, dropout=0.3))
    assert doubled == Fixed(hidden=3, dropout=0.6, learning_rate=0.02)


def test_only_a_real_setting_can_be_traced():
    with pytest.raises(mlgcn.InputError, match="hidden is a static setting"):
        jax.jit(lambda hidden: mlgcn.METHODS["mlp"](hidden=hidden))(3)
    with pytest.raises(mlgcn.InputError, match="above 0"):
        mlgcn.METHODS["br"](C=jax.numpy.float32(-1))


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["gcn", "gcn_plus", "br", "clr", "mlknn", "mlsvm", "rethinknet", "lift", "deep_mlp"]
)
def test_the_memory_estimate_is_near_what_the_compiler_plans(name):
    n, d, c, method = 8000, 300, 20, mlgcn.METHODS[name]()
    y = (np.arange(n * c).reshape(n, c) % 7 == 0).astype(np.float32)
    data = mlgcn.TrainingSet(np.zeros((n, d), np.float32), y, np.ones(n, bool))
    data = data.replace(sizes=method.find_sizes(data), plan=method.choose_plan(data))
    plan = jax.jit(calls.fit).lower(method, jax.random.key(0), data).compile().memory_analysis()
    planned = plan.argument_size_in_bytes + plan.temp_size_in_bytes + plan.output_size_in_bytes
    estimate = method.working_bytes(n, d, c, data.sizes)
    assert estimate / 3 < planned < estimate + SCRATCH_BYTES / 2
