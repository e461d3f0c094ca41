import dataclasses

import numpy as np
import pytest

import mlgcn
from mlgcn.engine.predict import predict_batch
from mlgcn.engine.recipe import Recipe
from mlgcn.model.decisions import Decision
from mlgcn.runtime.resources import Resources
from mlgcn.workflows.predict import predict
from tests.fitting import fit_all, fit_batches, fit_one, problem, scores_of


@pytest.mark.parametrize(("name", "sizes"), [("br", [3, 1]), ("lp", [2, 1, 1])])
def test_many_problems_of_several_sizes_equal_single_fits(make_problem, name, sizes):
    x, y = make_problem()
    x.flags.writeable = y.flags.writeable = False
    recipe = Recipe(mlgcn.METHODS[name](), Decision("tuned"))
    problems = [problem(x, y, rows, rows[0]) for rows in [(0, 50), (3, 52), (10, 60), (1, 60)]]
    batches = fit_batches(recipe, problems)
    assert list(map(len, batches)) == sizes
    for batch in batches:
        queries = [x[np.arange(7 + 290 * i) % 60] for i in range(len(batch))]
        rows = [m.preprocessor.apply(q) for m, q in zip(batch.values(), queries, strict=True)]
        found = predict_batch(batch, rows, Resources())
        for (fit, model), query, (scores, _) in zip(batch.items(), queries, found, strict=True):
            alone = fit_one(recipe, fit.prepared.problem)
            np.testing.assert_allclose(scores, scores_of(alone, query), atol=1e-3)
            np.testing.assert_allclose(model.thresholds, alone.thresholds, atol=1e-3)


def test_one_diverged_fit_spoils_no_other_in_its_batch(make_problem):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Fragile(mlgcn.METHODS["prior"]):
        def fit(self, key, data):
            return super().fit(key, data)[0], mlgcn.FitInfo(diverged=data.mask.sum() == 20)

    x, y = make_problem()
    recipe, problems = Recipe(Fragile()), [problem(x, y, (0, n)) for n in (10, 20, 30)]
    models = fit_all(recipe, problems)
    np.testing.assert_allclose(scores_of(models[2], x)[0], y[:30].mean(axis=0))
    with pytest.raises(mlgcn.InputError, match="diverged"):
        scores_of(models[1], x)
    # Two thirds of those 30 rows diverge too, so no threshold can be trusted.
    with pytest.raises(mlgcn.InputError, match="diverged"):
        fit_one(Recipe(Fragile(), Decision("tuned")), problems[2])


@pytest.mark.parametrize("name", ["gcn", "gcn_plus", "cc", "mldt"])
def test_predictions_that_are_sharded_by_rows_equal_one_devices(make_problem, name):
    x, y = make_problem(c=5)
    settings = {"gcn": {"epochs": 12, "hidden": 8}, "gcn_plus": {"steps": 20}}.get(name, {})
    model = fit_one(Recipe(mlgcn.METHODS[name](**settings)), problem(x, y, (0, 60)))
    many = np.tile(x, (14, 1))  # Enough rows for every device, and a remainder.
    sharded = scores_of(model, many, Resources(least_rows_to_shard=100))
    np.testing.assert_allclose(sharded, np.tile(scores_of(model, x), (14, 1)), atol=1e-6)


def test_a_fitted_model_takes_another_rule_and_returns_to_its_own(make_problem):
    x, y = make_problem()
    tuned = fit_one(Recipe(mlgcn.METHODS["br"](), Decision("tuned")), problem(x, y, (0, 60)))
    kept = tuned.with_decision(Decision("tuned", at_least_one=True))
    np.testing.assert_array_equal(kept.thresholds, tuned.thresholds)
    scores, labels = predict(tuned.with_decision(Decision(0.55)), x)
    np.testing.assert_array_equal(labels, scores > 0.55)
    again = tuned.with_decision(Decision()).with_decision(Decision("tuned"))
    np.testing.assert_array_equal(again.thresholds, tuned.thresholds)


def test_dropping_unlabelled_rows_equals_never_having_them(make_problem):
    x, y = make_problem()
    y[40:] = np.nan
    kind, typed = mlgcn.METHODS["gcn"], {"epochs": "20", "hidden": "8"}
    keeps, drops = (Recipe.from_text(kind, typed | {"drop_unlabelled": b}) for b in ("no", "yes"))

    def scores(recipe, rows):
        return scores_of(fit_one(recipe, problem(x, y, (0, rows))), x)

    np.testing.assert_array_equal(scores(drops, 60), scores(keeps, 40))
    assert not np.allclose(scores(drops, 60), scores(keeps, 60), atol=1e-3)
