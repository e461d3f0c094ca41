import dataclasses

import jax
import numpy as np
import pytest

import mlgcn
from mlgcn.engine.plan import plan_fits, usual_shapes
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from mlgcn.numerics.sparse_rows import Capacity
from mlgcn.runtime.resources import DEFAULT_RESOURCES
from mlgcn.selection.fitting import fit_many, prepare_for
from mlgcn.selection.out_of_fold import make_fold
from tests.fitting import fit_batches, problem, scores_of

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")


@pytest.mark.parametrize(
    "method",
    [
        mlgcn.METHODS["br"](),
        mlgcn.METHODS["deep_mlp"](hidden=8, epochs=5),
        pytest.param(mlgcn.METHODS["gcn_plus"](steps=20), marks=pytest.mark.slow),
    ],
    ids=lambda method: type(method).__name__,
)
def test_padding_text_with_rows_columns_and_capacity_changes_no_score(method, make_tickets):
    data = mlgcn.load_dataset(make_tickets(60), tags="tags", id="id", text="text")
    recipe = Recipe(method)
    prepared = prepare_for(recipe, Problem.of_dataset(data, 0))
    own = prepared.shapes
    padded = own._replace(rows=75, columns=2 * own.columns, capacity=Capacity(2**15))
    [tight], [roomy] = (next(fit_many(recipe, [prepared], s)).values() for s in (own, padded))
    assert roomy.columns == 2 * tight.columns
    np.testing.assert_allclose(scores_of(roomy, data.x), scores_of(tight, data.x), atol=2e-3)


def test_a_fold_of_text_follows_the_plan_of_all_the_rows(make_tickets):
    data = mlgcn.load_dataset(make_tickets(60), tags="tags", id="id", text="text")
    recipe = Recipe(mlgcn.METHODS["gcn_plus"]())
    whole = prepare_for(recipe, Problem.of_dataset(data, 0))
    fold = make_fold(recipe, whole.problem, np.arange(60) < 12).training
    assert fold.size[1] < whole.size[1] < 1024
    [of_fold], [of_whole] = (
        plan_fits([(recipe.method, rows)], usual_shapes(whole), DEFAULT_RESOURCES)
        for rows in (fold, whole)
    )
    assert of_fold.plan == of_whole.plan


def test_a_method_checks_the_width_that_text_really_has(make_tickets):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Narrow(mlgcn.METHODS["prior"]):
        def check(self, n, d, c):
            if d > 10:
                raise mlgcn.InputError("too wide")

    data = mlgcn.load_dataset(make_tickets(60), tags="tags", id="id", text="text")
    assert data.x.shape[1] <= 10
    with pytest.raises(mlgcn.InputError, match="too wide"):
        fit_batches(Recipe(Narrow()), [Problem.of_dataset(data, 0)])


def test_prepared_rows_are_shared_with_jax_and_safe_from_a_method_on_the_host(make_problem):
    prepared = prepare_for(Recipe(mlgcn.METHODS["br"]()), problem(*make_problem()))
    assert jax.device_put(prepared.x).unsafe_buffer_pointer() == prepared.x.ctypes.data
    on_host = prepared.training_set(mlgcn.Traits(traced_fit=False), prepared.shapes)
    assert not np.shares_memory(on_host.x, prepared.x)


def test_fits_share_a_batch_only_if_their_method_chooses_one_plan_for_them(make_problem):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Planned(mlgcn.METHODS["prior"]):
        def choose_plan(self, data):
            return 0.25 if len(data.x) < 30 else 0.75

        def fit(self, key, data):
            state, info = super().fit(key, data)
            return state._replace(frequencies=0 * state.frequencies + data.plan), info

    x, y = make_problem()
    batches = fit_batches(Recipe(Planned()), [problem(x, y, (0, n)) for n in (20, 40, 25)])
    found = [[scores_of(model, x)[0, 0] for model in batch.values()] for batch in batches]
    assert found == [[0.25, 0.25], [0.75]]
