"""Saving, loading and exporting a fitted estimator."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from sklearn.utils.validation import check_is_fitted

from mlgcn.data.loading import FileOrFrame
from mlgcn.errors import InputError
from mlgcn.estimators import Classifier, estimator_of
from mlgcn.model.saving import save_model
from mlgcn.workflows.export import export_model
from mlgcn.workflows.loading import load_model

if TYPE_CHECKING:
    from mlgcn.workflows.distil import Cost


def save(model: Classifier, path: str | os.PathLike, *, force: bool = False) -> None:
    """Saves a fitted estimator as one `.npz` file, without pickle.

    It replaces an earlier model, and with `force` any other file. Only its owner can read a model
    that holds its training rows.
    """
    if not isinstance(model, Classifier):
        raise InputError(f"only mlgcn's estimators can be saved, not a {type(model).__name__}")
    check_is_fitted(model)
    save_model(model._model, model._method_name, Path(path).expanduser(), force)


def load(
    path: str | os.PathLike,
    *,
    encoder: str | os.PathLike | None = None,
    image_encoder: str | os.PathLike | None = None,
) -> Classifier:
    """Loads a model that `save` or `mlgcn fit` wrote, as a fitted estimator.

    A method of your own must be registered first: nothing that the file names is imported. A tuned
    model has the chosen values as its parameters, so fitting it again does not tune. Give the
    folder of its `encoder` or `image_encoder` if that has moved.
    """
    model, name = load_model(Path(path).expanduser())
    schema = model.names.schema.with_encoders_in(encoder=encoder, image_encoder=image_encoder)
    model, preprocessing = model.with_schema(schema), model.preprocessor.settings
    parameters = model.method.settings() | model.decision.settings() | preprocessing.settings()
    parameters["keep_rows"] = model.names.ids is not None or model.names.texts is not None
    for feature in schema.raw_features:
        parameters.setdefault(feature.kind, []).append(feature.name)
    parameters |= {option: used.source for option, used in schema.encoders.items()}
    if schema.encoder:
        parameters["encoder_prompt"] = schema.encoder.prompt or None
    return estimator_of(model, name, parameters | {"random_state": model.seed})


def export(
    model: Classifier,
    folder: str | os.PathLike,
    *,
    data: FileOrFrame | None = None,
    force: bool = False,
) -> Cost | None:
    """Writes a fitted estimator as a Python package that needs only NumPy, like `mlgcn export`.

    Args:
        model: Its rule for choosing labels goes with it; see `with_rule`.
        folder: Its last part is the package's name. It replaces an earlier export, and with `force`
            one that has been changed.
        data: The labelled training rows, for a model that must be distilled and does not hold them.
        force: See `folder`.

    Returns:
        What distilling cost. It is None if the package gives the model's own scores, or if a notice
        says that the cost could not be measured.
    """
    if not isinstance(model, Classifier):
        raise InputError(f"only mlgcn's estimators can be exported, not a {type(model).__name__}")
    check_is_fitted(model)
    return export_model(model._model, model._method_name, Path(folder).expanduser(), data, force)
