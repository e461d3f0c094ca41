"""Opening a saved model, with one line for whatever is wrong with it."""

import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from mlgcn.errors import InputError, describe_error, quote
from mlgcn.migrations.models import open_packed
from mlgcn.model.fitted import Model
from mlgcn.model.portable_method import PORTABLE_CLASSES
from mlgcn.model.saving import NEWER, Packed, read_packed
from mlgcn.workflows.predict import predict

if TYPE_CHECKING:
    from mlgcn.methods.contract import Method

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(AssertionError, AttributeError, LookupError, TypeError, ValueError),
)


def load_model(
    path: Path,
    users_class: "type[Method] | None" = None,
    before_jax: Callable[[], None] = lambda: None,
) -> tuple[Model, str]:
    """Returns a model and its method's name, or raises `InputError` with what is wrong.

    Nothing that the file names is imported. Its method is a registered one, or the `users_class`.
    `before_jax` is called first if the model needs JAX.
    """
    with path.open("rb") as file:
        try:
            packed = read_packed(file)
            if (name := packed.header["method"]) in PORTABLE_CLASSES and packed.opens_without_jax:
                return _tried(open_packed(packed, None)), name
            before_jax()
            return _open(packed, users_class), name
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except _DAMAGE as error:
            raise InputError(
                f"{path}: this is not an mlgcn model, or it is truncated or damaged"
            ) from error


def _open(packed: Packed, users_class: "type[Method] | None") -> Model:
    from mlgcn.methods.registry import BUILT_IN, METHODS

    name = packed.header["method"]
    if name in BUILT_IN:
        if packed.header["settings"].keys() - METHODS[name].setting_fields().keys():
            raise InputError(NEWER)
        return _tried(open_packed(packed, METHODS[name]))
    if not (kind := users_class or METHODS.get(name)):
        raise InputError(
            f"its method {name!r} is not registered. If it is your own, call mlgcn.register first, "
            "or give mlgcn predict --method=MODULE.CLASS; if not, a newer mlgcn saved it"
        )
    if users_class and (saved := packed.header.get("class")) != kind.__name__:
        raise InputError(f"this is a model of {quote(str(saved))}, and not of {kind.__name__}")
    try:
        return _tried(open_packed(packed, kind))
    except Exception as error:  # A user's class may have changed in any way since it was saved.
        raise InputError(
            f"this model of {name!r} does not suit {kind.__name__}: {describe_error(error)}"
        ) from error


def _tried(model: Model) -> Model:
    """One prediction shows that the parts fit together, and compiles the program for later ones."""
    if not model.nodes:
        predict(model, model.preprocessor.blank_row())
    return model
