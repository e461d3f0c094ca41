"""Opening a saved model, with one line for whatever is wrong with it."""

import zipfile
import zlib
from pathlib import Path

from mlgcn.engine.predict import predict
from mlgcn.errors import InputError, describe_error, quote
from mlgcn.methods.contract import Method
from mlgcn.methods.registry import BUILT_IN, METHODS
from mlgcn.migrations.models import open_packed
from mlgcn.model.fitted import Model
from mlgcn.model.saving import NEWER, Packed, read_packed

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(AssertionError, AttributeError, LookupError, TypeError, ValueError),
)


def load_model(path: Path, users_class: type[Method] | None = None) -> tuple[Model, str]:
    """Returns a model and its method's name, or raises `InputError` with what is wrong.

    Nothing that the file names is imported. Its method is a registered one, or the `users_class`.
    """
    with path.open("rb") as file:
        try:
            packed = read_packed(file)
            return _open(packed, users_class), packed.header["method"]
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except _DAMAGE as error:
            raise InputError(
                f"{path}: this is not an mlgcn model, or it is truncated or damaged"
            ) from error


def _open(packed: Packed, users_class: type[Method] | None) -> Model:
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
    predict(model, model.preprocessor.apply(model.preprocessor.blank_row()))
    return model
