"""Short ways into the engine, for tests that need more than an estimator shows."""

import jax
import numpy as np

from mlgcn.data import Schema
from mlgcn.engine.predict import predict
from mlgcn.engine.prepare import Shapes
from mlgcn.engine.problem import Problem
from mlgcn.model.fitted import Names
from mlgcn.selection import fitting
from mlgcn.workflows.predict import predict_prepared


def problem(x, y, rows=(0, 60), seed=0, **more):
    names = Names(Schema.numeric(x.shape[1]), list(map(str, range(y.shape[1]))))
    return Problem(jax.random.key(seed), seed, x, y, np.arange(*rows), names, **more)


def fit_batches(recipe, problems, rows=None):
    """Returns the batches, padded to these `rows` or else to the largest problem's."""
    prepared = [fitting.prepare_for(recipe, each) for each in problems]
    shapes = Shapes(rows or max(each.size[0] for each in prepared))
    return list(fitting.fit_many(recipe, prepared, shapes))


def fit_all(recipe, problems):
    prepared = [fitting.prepare_for(recipe, each) for each in problems]
    batches = fitting.fit_many(recipe, prepared, Shapes(max(each.size[0] for each in prepared)))
    models = {fit.prepared: model for batch in batches for fit, model in batch.items()}
    return [models[each] for each in prepared]


def fit_one(recipe, problem):
    return fitting.fit_one(recipe, fitting.prepare_for(recipe, problem))


def scores_of(model, x, *resources):
    run = predict if resources else predict_prepared
    return run(model, model.preprocessor.apply(x), *resources)[0]
