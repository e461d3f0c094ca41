"""The contract test, for mlgcn's methods and for your own."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from mlgcn.data import Schema, load_edges
from mlgcn.engine.plan import find_sizes
from mlgcn.engine.predict import explain, predict, predict_batch, predict_nodes, predict_test_rows
from mlgcn.engine.prepare import Shapes
from mlgcn.engine.problem import Problem, check_problem
from mlgcn.engine.recipe import Recipe
from mlgcn.engine.run import Batch
from mlgcn.errors import InputError
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import check_method_class
from mlgcn.metrics import METRICS, Comparison
from mlgcn.model.fitted import Model, Names
from mlgcn.model.saving import Packed, pack, unpack
from mlgcn.runtime.padding import CHUNK_ROWS, padded_rows
from mlgcn.runtime.resources import DEFAULT_RESOURCES, Resources
from mlgcn.selection.fitting import fit_many, prepare_for
from mlgcn.selection.out_of_fold import out_of_fold_scores

__all__ = ["check_method"]

_FEATURES, _LABELS, _NEW_ROWS = 5, 5, 9
# The same program on the same rows may still round differently at another place in a block.
_ROUNDING = 1e-5
# Rows with this many columns, all but `_FEATURES` of them mostly 0, stay sparse.
_SPARSE_FEATURES, _SPARSE_SHARE = 2048, 0.005
# Chance gives 0.5, give or take 0.05.
_MOST_AUC_ON_RANDOM_LABELS = 0.75


def check_method(method: Method | type[Method], *, rows: int = 60, tolerance: float = 1e-3) -> None:
    """Fits a method to small random problems, and raises `AssertionError` at a broken promise.

    It checks that the class is well formed; that scores are finite, in range, repeatable and
    independent of the other new rows; that saving changes nothing; that a batch of fits equals
    single fits; that constant labels and features are harmless; and each trait that it declares.
    An error in the method's own code is raised as it is. How well the method learns is not judged.
    A method with the trait `edges` is checked on a random graph.

    Args:
        method: A class, or an instance whose settings make it quick.
        rows: The training rows of each problem. Raise it for a method that needs more.
        tolerance: By how much batching or padding may move a score.

    Example:
        >>> import mlgcn
        >>> check_method(mlgcn.METHODS["prior"])
    """
    try:
        check_method_class(method if isinstance(method, type) else type(method))
        recipe = Recipe(method() if isinstance(method, type) else method)
        check = _check_on_a_graph if recipe.method.traits.edges else _check_on_rows
        check(recipe, rows, tolerance)
    except InputError as error:
        raise AssertionError(str(error)) from error


def _check_on_rows(recipe: Recipe, rows: int, tolerance: float) -> None:
    problems = [_problem(recipe.method, rows, seed) for seed in range(3)]
    check_problem(recipe, problems[0])
    shapes = _shapes(recipe, problems, padded_rows(rows, _FEATURES))
    alone = [_fit(recipe, problem, shapes) for problem in problems]
    _check_answers(alone[0], _fit(recipe, problems[0], shapes))
    _check_saving(alone[0])
    _check_batches(recipe, problems, shapes, alone, tolerance)
    _check_shapes(recipe, problems[0], shapes, alone[0], tolerance)
    _check_explanation(alone[0])
    _check_transduction(recipe, problems[0], shapes)
    _check_out_of_fold_scores(recipe, problems[0], shapes)
    _check_sparse_rows(recipe, problems[0], shapes)
    _check_degenerate_data(recipe, rows)


def _check_on_a_graph(recipe: Recipe, rows: int, tolerance: float) -> None:
    """The graph has a loop and an isolated node. Its last nodes are tested."""
    pairs = np.random.RandomState(0).randint(1, rows, size=(3 * rows, 2))
    edges, nodes = load_edges([*pairs, (1, 1)], rows), np.arange(rows)
    parts: dict[str, Any] = {"rows": nodes[:-_NEW_ROWS], "test_rows": nodes[-_NEW_ROWS:]}
    made = (_problem(recipe.method, rows, seed) for seed in range(2))
    problems = [dataclasses.replace(problem, edges=edges, **parts) for problem in made]
    check_problem(recipe, problems[0])
    shapes = _shapes(recipe, problems, padded_rows(rows, _FEATURES))

    def tested(problem: Problem, shapes: Shapes) -> np.ndarray:
        return predict_test_rows(_fit_alone(recipe, problem, shapes))[0][0]

    alone = [tested(problem, shapes) for problem in problems]
    _require(np.isfinite(alone).all(), "predict_nodes must give finite scores")
    again = tested(problems[0], shapes)
    _require_close(alone[0], again, _ROUNDING, "the same key must give the same fit")
    if recipe.method.traits.padding:
        unpadded = tested(problems[0], Shapes(sizes=shapes.sizes))
        _require_close(alone[0], unpadded, tolerance, "padding must change nothing")
    single = {
        prepare_for(recipe, p): scores for p, scores in [*zip(problems, alone, strict=True)] * 3
    }
    for batch in fit_many(recipe, list(single), shapes, Resources(fits_per_device=2)):
        for fit, (scores, _) in zip(batch, predict_test_rows(batch), strict=True):
            promise = "a batch of fits must equal single fits"
            _require_close(scores, single[fit.prepared], tolerance, promise)

    [(fit, model)] = _fit_alone(recipe, problems[0], shapes).items()
    x, y = fit.prepared.x, problems[0].labels()
    grown, _ = predict_nodes(
        _saved(model), x[[*nodes, 0]], y, edges.padded(rows + 1), parts["test_rows"]
    )
    _require_close(
        alone[0], grown, tolerance, "saving, and a new isolated node, must change nothing"
    )
    whole = dataclasses.replace(problems[0], rows=nodes, test_rows=None)
    _check_out_of_fold_scores(recipe, whole, shapes)


def _problem(method: Method, n: int, seed: int) -> Problem:
    """Makes learnable labels, two of them constant, with all the unknowns that the method takes."""
    rng = np.random.RandomState(seed)
    x = rng.uniform(size=(n, _FEATURES))
    logits = (x - 0.5) @ rng.standard_normal((_FEATURES, _LABELS))
    y = (logits + 0.15 * rng.standard_normal((n, 1)) > 0).astype(np.float32)
    y[:, 1], y[:, 3] = 0, 1
    if method.traits.partial_labels:
        y[::4, 0] = np.nan
    if method.traits.unlabelled_rows:
        y[1::7] = np.nan
    return _as_problem(x, y, seed)


def _as_problem(x: np.ndarray, y: np.ndarray, seed: int = 0) -> Problem:
    names = Names(Schema.numeric(x.shape[1]), [str(j) for j in range(y.shape[1])])
    return Problem.of_rows(x, y, names, seed)


def _new_rows(d: int = _FEATURES) -> np.ndarray:
    return _widened(np.random.RandomState(9).uniform(size=(_NEW_ROWS, _FEATURES)), d)


def _widened(x: np.ndarray, d: int) -> np.ndarray:
    """Adds columns that are mostly 0, until there are d."""
    draws = np.random.RandomState(len(x)).uniform(size=(len(x), d - x.shape[1]))
    return np.hstack([x, np.where(draws < _SPARSE_SHARE, draws / _SPARSE_SHARE, 0)])


def _rows_for(model: Model) -> Any:
    return model.preprocessor.apply(_new_rows(model.preprocessor.width))


def _shapes(recipe: Recipe, problems: Sequence[Problem], rows: int) -> Shapes:
    """Returns the shapes of so many rows, with sizes that hold all these problems."""
    pairs = ((recipe.method, prepare_for(recipe, problem)) for problem in problems)
    return Shapes(rows, sizes=find_sizes(pairs, Shapes(rows)))


def _fit_alone(recipe: Recipe, problem: Problem, shapes: Shapes) -> Batch:
    [batch] = fit_many(recipe, [prepare_for(recipe, problem)], shapes)
    return batch


def _fit(recipe: Recipe, problem: Problem, shapes: Shapes) -> Model:
    [model] = _fit_alone(recipe, problem, shapes).values()
    return model


def _scores(model: Model) -> np.ndarray:
    """Scores the new rows together. They are repeated, since a few would go one at a time."""
    x = _rows_for(model)
    return predict(model, x[np.arange(CHUNK_ROWS) % _NEW_ROWS])[0][:_NEW_ROWS]


def _require(holds: object, promise: str) -> None:
    if not holds:
        raise AssertionError(promise)


def _require_close(first: np.ndarray, second: np.ndarray, tolerance: float, promise: str) -> None:
    gap = np.abs(first - second).max()
    _require(gap <= tolerance, f"{promise}, but the scores differ by {gap:.2g}")


def _check_answers(model: Model, again: Model) -> None:
    x, traits = _rows_for(model), model.method.traits
    scores, (low, high) = _scores(model), traits.score_range
    _require(
        low - _ROUNDING <= scores.min() and scores.max() <= high + _ROUNDING,
        f"scores must lie from {low:g} to {high:g}, or its score_range must say otherwise",
    )
    _require_close(scores, _scores(again), _ROUNDING, "the same key must give the same fit")
    one_by_one = np.vstack([predict(model, x[row : row + 1])[0] for row in range(_NEW_ROWS)])
    _require_close(
        scores, one_by_one, _ROUNDING, "a new row's result must not depend on the others"
    )


def _check_saving(model: Model) -> None:
    _require_close(_scores(model), _scores(_saved(model)), _ROUNDING, "saving must change nothing")


def _saved(model: Model) -> Model:
    """Returns the model as it is once saved and loaded, if it can be."""
    if not model.method.traits.saveable:
        return model
    header, arrays, _ = pack(model, "checked")
    loaded = unpack(Packed(json.loads(json.dumps(header)), arrays), type(model.method))
    _require(loaded.method == model.method, "saving must keep the settings")
    return loaded


def _check_batches(
    recipe: Recipe,
    problems: Sequence[Problem],
    shapes: Shapes,
    alone: Sequence[Model],
    tolerance: float,
) -> None:
    # Twice over, so that every device has several fits.
    single = {
        prepare_for(recipe, p): model for p, model in [*zip(problems, alone, strict=True)] * 2
    }
    resources = Resources(fits_per_device=2)
    for batch in fit_many(recipe, list(single), shapes, resources):
        found = predict_batch(batch, list(map(_rows_for, batch.values())), resources)
        for fit, (scores, _) in zip(batch, found, strict=True):
            expected = _scores(single[fit.prepared])
            _require_close(scores, expected, tolerance, "a batch of fits must equal single fits")


def _check_shapes(
    recipe: Recipe, problem: Problem, shapes: Shapes, model: Model, tolerance: float
) -> None:
    """Compares the usual shapes with no padding, and with sizes that are larger than needed."""
    if recipe.method.traits.padding or shapes.sizes is not None:
        larger = shapes.sizes and type(shapes.sizes)(*(size + 1 for size in shapes.sizes))
        scores = _scores(_fit(recipe, problem, Shapes(sizes=larger)))
        _require_close(scores, _scores(model), tolerance, "padding and sizes must change nothing")


def _check_explanation(model: Model) -> None:
    if model.method.traits.explains:
        weights = explain(model, _rows_for(model)).weights
        sound = (weights >= 0).all() and np.allclose(weights.sum(axis=1), 1, atol=1e-4)
        _require(sound, "each row's weights from explain must be at least 0, and sum to 1")


def _check_transduction(recipe: Recipe, problem: Problem, shapes: Shapes) -> None:
    if recipe.method.traits.transductive:
        kept, added = problem.rows[:-_NEW_ROWS], problem.rows[-_NEW_ROWS:]
        problem = dataclasses.replace(problem, rows=kept, test_rows=added)
        [(scores, _)] = predict_test_rows(_fit_alone(recipe, problem, shapes))
        _require(np.isfinite(scores).all(), "predict_fitted must give finite scores")


def _check_out_of_fold_scores(recipe: Recipe, problem: Problem, shapes: Shapes) -> None:
    """A score can predict random labels only if it has seen them, in the row or in its group."""
    if not (traits := recipe.method.traits).leaves_out:
        return
    twins = problem.rows // 2 if traits.groups else problem.rows
    y = np.random.RandomState(0).randint(2, size=problem.y.shape).astype(np.float32)[twins]
    problem = dataclasses.replace(problem, x=problem.x[twins], y=y, groups=twins)
    [scores] = out_of_fold_scores(recipe, _fit_alone(recipe, problem, shapes), DEFAULT_RESOURCES)
    _require(np.isfinite(scores).all(), "predict_fitted must give finite scores")
    auc = METRICS["macro_auc"].function(Comparison(np, y, scores, y == 1))
    _require(
        auc <= _MOST_AUC_ON_RANDOM_LABELS,
        f"predict_fitted must leave out the labels of a row and its group, but it has an AUC of "
        f"{auc:.2f} on random ones",
    )


def _check_sparse_rows(recipe: Recipe, problem: Problem, shapes: Shapes) -> None:
    if recipe.method.traits.sparse:
        problem = _as_problem(_widened(np.asarray(problem.x), _SPARSE_FEATURES), problem.y)
        model, again = (_fit(recipe, problem, Shapes(shapes.rows)) for _ in range(2))
        try:
            _check_answers(model, again)
            _check_saving(model)
            _check_explanation(model)
        except (AssertionError, InputError) as error:
            raise AssertionError(f"on sparse rows, {error}") from error


def _check_degenerate_data(recipe: Recipe, n: int) -> None:
    """One feature and one label, either of which may be constant, and a new row far away."""
    try:
        recipe.method.check(n, 1, 1)
    except InputError:
        return  # It refuses such data, as it may.
    ramp, label = np.arange(n, dtype=float)[:, None], (np.arange(n) % 3 == 0)[:, None]
    problems = [
        _as_problem(x, y) for x, y in [(ramp, label), (0 * ramp, label), (0 * ramp, 0 * label)]
    ]
    shapes = _shapes(recipe, problems, n)
    for problem in problems:
        try:
            model = _fit(recipe, problem, shapes)
            predict(model, model.preprocessor.apply(np.array([[0], [1e30]])))
        except InputError as error:
            promise = "one feature and one label, even constant ones, must give finite scores"
            raise AssertionError(f"{promise}: {error}") from error
