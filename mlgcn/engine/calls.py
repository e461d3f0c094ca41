"""The calls into a method, with checks on what it returns. Each can be traced if the method can."""

import copy
from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from mlgcn.errors import InputError, listing
from mlgcn.graph.neighbours import nearest
from mlgcn.methods.contract import FitInfo, Method, Prediction, TrainingSet
from mlgcn.numerics.sparse_rows import SparseRows

# Stands in for a traced setting whose default is None or 0.
_ANY_NUMBER = 0.5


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
        data = data.replace(precomputed=precompute(method, key, data))  # type: ignore[attr-defined]
    match _naming_traced_settings(method, lambda method: method.fit(key, data)):
        case (state, FitInfo() as info):
            # Several solvers may have run side by side.
            converged, diverged = jnp.all(info.converged), jnp.any(info.diverged)
            steps, diagnostics = jnp.max(info.steps), _checked_diagnostics(info)
            return state, FitInfo(info.losses, converged, steps, diverged, diagnostics)
    raise InputError("fit must return its state and an mlgcn.FitInfo, as in: state, FitInfo()")


def precompute(method: Method, key: Array, data: TrainingSet) -> Any:
    """Runs the method's `precompute`, with its real-valued settings hidden."""
    blinded = jax.tree.map(lambda _: _Unreadable(), method)
    return blinded.precompute(_in_working_precision(method, data).replace(key=key))  # type: ignore[attr-defined]


def predict(method: Method, state: Any, x: Any) -> Prediction:
    """Returns the method's scores and decisions for new rows."""
    x = _as_floats(x) if method.traits.traced_predict else x
    prediction = _naming_traced_settings(method, lambda method: method.predict(state, x))
    return _checked("predict", prediction, len(x))


def predict_fitted(method: Method, state: Any) -> Prediction:
    """Returns its scores and decisions for the rows that it was fitted on."""
    prediction = _naming_traced_settings(method, lambda method: method.predict_fitted(state))
    return _checked("predict_fitted", prediction, None)


def predict_nodes(method: Method, state: Any, data: TrainingSet, nodes: Array) -> Prediction:
    """Returns its scores and decisions for these nodes of a graph."""
    data = _in_working_precision(method, data)
    prediction = _naming_traced_settings(method, lambda m: m.predict_nodes(state, data, nodes))
    return _checked("predict_nodes", prediction, len(nodes))


def explain(method: Method, state: Any, x: Array) -> tuple[Array, Array]:
    """Returns the new rows' neighbours and their weights."""
    return method.explain(state, x)


def centred_rows(data: TrainingSet) -> Array:
    """Returns the training rows less their mean, as a neighbour search takes them."""
    if isinstance(data.x, SparseRows):
        raise InputError("neighbour_search needs dense rows, and this method keeps them sparse")
    return data.x - data.mean(data.x)


def _naming_traced_settings(method: Method, run: Callable[[Method], Any]) -> Any:
    """Returns run(method). If that needs the value of a traced setting, the error names it."""
    try:
        return run(method)
    except jax.errors.JAXTypeError as error:
        if not (names := _needed_as_numbers(method, run)):
            raise
        raise InputError(
            f"{type(method).__name__} needs {listing(names)} as a Python number, as an `if` or an "
            "optax schedule does, but a real-valued setting is traced; declare it with "
            "setting(..., static=True)"
        ) from error


def _needed_as_numbers(method: Method, run: Callable[[Method], Any]) -> list[str]:
    """Finds those settings by tracing again, with a number in the place of all but one."""
    defaults = method.defaults()
    traced = [name for name in defaults if isinstance(getattr(method, name), jax.core.Tracer)]

    def fails_on_a_tracer(still_traced: str | None) -> bool:
        probe = copy.copy(method)
        numbers = {name: defaults[name] or _ANY_NUMBER for name in traced if name != still_traced}
        vars(probe).update(numbers)
        try:
            jax.eval_shape(lambda: run(probe))
        except Exception as error:  # Any other error is the stand-in numbers' doing.
            return isinstance(error, jax.errors.JAXTypeError)
        return False

    if not traced or fails_on_a_tracer(None):
        return []  # The cause is something else, such as an `if` on the data.
    return list(filter(fails_on_a_tracer, traced))


def _in_working_precision(method: Method, data: TrainingSet) -> TrainingSet:
    """Casts the data to float64 in JAX's 64-bit mode, in which a method's constants are that."""
    if not method.traits.traced_fit:
        return data
    return data.replace(x=_as_floats(data.x), y=_as_floats(data.y))  # type: ignore[attr-defined]


def _as_floats(x: Any) -> Any:
    if isinstance(x, SparseRows):
        return x.with_values(jnp.asarray(x.values, float))
    return jnp.asarray(x, float)


def _checked_diagnostics(info: FitInfo) -> dict[str, Any] | None:
    for name, value in (info.diagnostics or {}).items():
        is_real = isinstance(value, Array | np.ndarray | np.number | int | float)
        if not (isinstance(name, str) and name.isidentifier() and is_real and np.ndim(value) <= 1):
            raise InputError(
                f"the diagnostic {name!r} must be a number or an array with one axis, under a name "
                "of letters, digits and _"
            )
    return dict(info.diagnostics) if info.diagnostics else None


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
