"""Replacing a model that is not portable by a student that is, and measuring what that costs."""

import dataclasses
from typing import NamedTuple

import msgspec
import numpy as np
from scipy.sparse import csr_array

from mlgcn.data.loading import FileOrFrame, load_labelled_rows
from mlgcn.data.options import Options
from mlgcn.engine.prepare import Prepared
from mlgcn.engine.problem import Problem
from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, notify
from mlgcn.methods.registry import BUILT_IN, METHODS
from mlgcn.metrics import Comparison, compute
from mlgcn.model.fitted import Model, Names
from mlgcn.model.portable_method import PortableMethod
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.selection.fitting import fit_one, with_duplicates_grouped
from mlgcn.validation import Features
from mlgcn.workflows.hold_out import assign_parts
from mlgcn.workflows.predict import predict_prepared
from mlgcn.workflows.student import train_student

_METRICS = ("average_precision", "mean_average_precision", "micro_f1")
# A method that keeps its rows centred gives their zeros back only to within this.
_ROUNDING = 1e-6


class Cost(NamedTuple):
    """The scores of a `teacher` and of its `student`, on so many `rows` that neither saw."""

    rows: int
    teacher: dict[str, float]
    student: dict[str, float]


def distil(model: Model, name: str, data: "FileOrFrame | None") -> tuple[Model, Cost | None]:
    """Returns the student of a model of the method with this `name`, and what it loses.

    It learns near the rows in `data`, or else near those that the model holds.
    """
    x, y = training_rows(model, name) if data is None else _read(model, data)
    if model.names.schema.text_columns:
        notify("text distils poorly, but a new fit of gcn_plus on it is exported as it is")
    try:
        cost = _measure(model, name, x, y)
    except InputError as error:
        notify(f"what distilling costs could not be measured: {error}")
        cost = None
    return student_of(model, x, y), cost


def student_of(teacher: Model, x: Features, y: np.ndarray) -> Model:
    """Distils a model, given its prepared training rows [n, d] and their labels [n, c].

    The student keeps its thresholds. If its scores are not probabilities, it learns its labels.
    """
    is_probabilistic = teacher.method.traits.probabilistic

    def teach(rows: Features) -> np.ndarray:
        scores, labels = predict_prepared(teacher, rows)
        return (scores if is_probabilistic else labels).astype(np.float32)

    method = PortableMethod.of(teacher.method, teacher.state)
    method = msgspec.structs.replace(method, probabilistic=True)
    student = teacher.with_scorer(method, train_student(teach, x, y, teacher.seed))
    if is_probabilistic:
        return student
    return student.with_decision(dataclasses.replace(teacher.decision, threshold=None))


def training_rows(model: Model, name: str) -> tuple[Features, np.ndarray]:
    """Returns the prepared rows that a model holds, and their labels."""
    rows, y = model.method.training_rows(model.state), model.training_labels
    if rows is None or y is None:
        raise InputError(
            f"this model of {name} must be distilled into a network, which needs its training "
            "rows; give their file with --data (in Python, data=)"
        )
    x = rows.to_scipy() if isinstance(rows, SparseRows) else np.asarray(rows, np.float32)
    x, preprocessor = x[: len(y), : model.preprocessor.width], model.preprocessor
    if isinstance(x, np.ndarray):
        x = np.where(abs(x) < _ROUNDING, 0, x)
    is_dense = isinstance(preprocessor.apply(preprocessor.blank_row()), np.ndarray)
    return (x if is_dense else csr_array(x)), y


def _read(model: Model, data: FileOrFrame) -> tuple[Features, np.ndarray]:
    names = model.names
    rows, y, _ = load_labelled_rows(data, names.schema, names.labels, Options(sparse="auto"))
    return model.preprocessor.apply(rows.x), y


def _measure(model: Model, name: str, x: Features, y: np.ndarray) -> Cost:
    """Fits the method again without a fifth of the rows, distils that, and scores both on them."""
    # The class that predicts for an older design cannot fit it.
    kind = METHODS[name] if name in BUILT_IN else type(model.method)
    recipe = Recipe(kind(**model.method.settings()))
    names = Names(model.names.schema, model.names.labels)
    whole = Prepared(Problem.of_rows(x, y, names, model.seed), model.preprocessor, x)
    problem = with_duplicates_grouped(whole).problem
    held = assign_parts(problem) == 0
    rest = problem.keeping(~held).usable_by(recipe)
    refitted = fit_one(recipe, Prepared(rest, model.preprocessor, x[rest.rows]))
    teacher = dataclasses.replace(refitted, decision=model.decision, thresholds=model.thresholds)

    def scores(each: Model) -> dict[str, float]:
        found = compute(Comparison(np, y[held], *predict_prepared(each, x[held])), _METRICS)
        return {name: float(value) for name, value in found.items()}

    student = student_of(teacher, x[rest.rows], y[rest.rows])
    return Cost(int(held.sum()), scores(teacher), scores(student))
