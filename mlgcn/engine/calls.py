"""The calls into a method, with checks on what it returns. Each can be traced if the method can."""

from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.errors import InputError
from mlgcn.graph.neighbours import nearest
from mlgcn.methods.contract import FitInfo, Method, Prediction, TrainingSet
from mlgcn.numerics.sparse_rows import SparseRows


class _Unreadable:
    """Replaces a real-valued setting in `precompute`, whose result a grid's points share."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise InputError(
            "precompute cannot read a real-valued setting, as a grid's points share its result; "
            "move that step to fit, or declare the setting with static=True"
        )

    __float__ = __int__ = __bool__ = __array__ = __jax_array__ = __neg__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __rpow__ = _refuse
    __truediv__ = __rtruediv__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _refuse


def fit(method: Method, key: Array, data: TrainingSet) -> tuple[Any, FitInfo]:
    """Runs the method's neighbour search and `precompute`, unless they are done, and its fit."""
    data = _in_working_precision(method, data)
    if data.neighbours is None and (search := method.neighbour_search(data.sizes)):
        rows = centred_rows(data)
        found = nearest(rows, rows, search.count, jnp.arange(len(rows)), data.mask)
        data = data.replace(neighbours=found)  # type: ignore[attr-defined]
    if data.precomputed is None:
        data = data.replace(precomputed=precompute(method, data))  # type: ignore[attr-defined]
    match method.fit(key, data):
        case (state, FitInfo() as info):
            # Several solvers may have run side by side.
            converged, diverged = jnp.all(info.converged), jnp.any(info.diverged)
            return state, FitInfo(info.losses, converged, jnp.max(info.steps), diverged)
    raise InputError("fit must return its state and an mlgcn.FitInfo, as in: state, FitInfo()")


def precompute(method: Method, data: TrainingSet) -> Any:
    """Runs the method's `precompute`, with its real-valued settings hidden."""
    blinded = jax.tree.map(lambda _: _Unreadable(), method)
    return blinded.precompute(_in_working_precision(method, data))


def predict(method: Method, state: Any, x: Any) -> Prediction:
    """Returns the method's scores and decisions for new rows."""
    x = _as_floats(x) if method.traits.traced_predict else x
    return _checked("predict", method.predict(state, x), len(x))


def predict_fitted(method: Method, state: Any) -> Prediction:
    """Returns its scores and decisions for the rows that it was fitted on."""
    return _checked("predict_fitted", method.predict_fitted(state), None)


def explain(method: Method, state: Any, x: Array) -> tuple[Array, Array]:
    """Returns the new rows' neighbours and their weights."""
    return method.explain(state, x)


def centred_rows(data: TrainingSet) -> Array:
    """Returns the training rows less their mean, as a neighbour search takes them."""
    if isinstance(data.x, SparseRows):
        raise InputError("neighbour_search needs dense rows, and this method keeps them sparse")
    return data.x - data.mean(data.x)


def _in_working_precision(method: Method, data: TrainingSet) -> TrainingSet:
    """Casts the data to float64 in JAX's 64-bit mode, in which a method's constants are that."""
    if not method.traits.traced_fit:
        return data
    return data.replace(x=_as_floats(data.x), y=_as_floats(data.y))  # type: ignore[attr-defined]


def _as_floats(x: Any) -> Any:
    if isinstance(x, SparseRows):
        return x.with_values(jnp.asarray(x.values, float))
    return jnp.asarray(x, float)


def _checked(name: str, prediction: Any, m: int | None) -> Prediction:
    match prediction:
        case (scores, labels) if np.ndim(scores) == 2 and np.shape(scores) == np.shape(labels):
            is_typed = jnp.issubdtype(scores.dtype, jnp.floating) and labels.dtype == bool
            if is_typed and m in (None, len(scores)):
                return scores, labels
    raise InputError(
        f"{name} must return scores and decisions for every row: two matrices of one shape, the "
        "first real and the second boolean"
    )
