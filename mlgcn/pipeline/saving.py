"""Saved models: one `.npz` of plain arrays and a JSON header. `docs/models.md` gives the format."""

import json
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from mlgcn import __version__
from mlgcn.errors import InputError, describe_error, quote
from mlgcn.methods.contract import FitInfo, Method
from mlgcn.methods.registry import BUILT_IN, METHODS
from mlgcn.pipeline.decisions import Decision
from mlgcn.pipeline.grids import Choice
from mlgcn.pipeline.model import Model, Names
from mlgcn.pipeline.preprocessing import STEPS, Preprocessor
from mlgcn.pipeline.prior import Prior
from mlgcn.pipeline.text_features import TextFeatures
from mlgcn.runtime.files import atomic_write
from mlgcn.runtime.memory import require_memory

FORMAT = "mlgcn model"
VERSION = 2

# The data layer's `Schema.from_json`.
SchemaReader = Callable[[object], Any]

_NEWER = f"this model was saved by a newer mlgcn than {__version__}; upgrade to open it"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    AssertionError,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    MemoryError,
)


class Packed(NamedTuple):
    """A model as it is stored, in a file or in a pickle."""

    header: dict[str, Any]
    arrays: dict[str, np.ndarray]


# From each older version of the format to the next.
MIGRATIONS: dict[int, Callable[[Packed], Packed]] = {
    # Version 2 adds preprocessing steps, which a model may lack, and version 1 would ignore.
    1: lambda packed: packed,
}


def save_model(model: Model, name: str, path: Path) -> None:
    """Writes a model of the method with this name. The file appears whole or not at all."""
    header, arrays = pack(model, name)
    content: dict[str, Any] = {"header": np.array(json.dumps(header).encode()), **arrays}
    with atomic_write(path) as file:
        np.savez(file, **content)


def load_model(
    path: Path, read_schema: SchemaReader, outside: type[Method] | None = None
) -> tuple[Model, str]:
    """Returns a model and its method's name, or raises `InputError` with what is wrong.

    Nothing that the file names is imported. Its method is a registered one, or else `outside`.
    """
    with path.open("rb") as file:
        try:
            packed = _read(file)
            return _open(packed, read_schema, outside), packed.header["method"]
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except _DAMAGE as error:
            raise InputError(
                f"{path}: this is not an mlgcn model, or it is truncated or damaged"
            ) from error


def holds_other_arrays(path: Path) -> bool:
    """Tells whether `path` is an `.npz` file of something other than a model."""
    return zipfile.is_zipfile(path) and not zipfile.Path(path, "header.npy").exists()


def require_saveable(method: Method) -> None:
    """Raises `InputError` if the method's models cannot be saved."""
    if not method.traits.saveable:
        raise InputError(f"{type(method).__name__} declares that its state cannot be saved")


def pack(model: Model, name: str) -> Packed:
    """Turns a model into plain values and arrays."""
    require_saveable(model.method)
    tree = {
        "state": model.method.state_to_arrays(model.state),
        **{name: step._asdict() for name, step in model.preprocessor.steps.items()},
        "text": model.preprocessor.text and model.preprocessor.text.to_arrays(),
        "prior": model.prior and model.prior._asdict(),
        "constants": model.constants,
        "thresholds": model.thresholds,
        "training": {"labels": model.training_labels, "row_numbers": model.names.row_numbers},
    }
    leaves = flatten_dict(tree, sep="/").items()
    arrays = {path: np.asarray(leaf) for path, leaf in leaves if leaf is not None}
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "method": name,
        "class": type(model.method).__name__,
        "settings": model.method.settings(),
        "decision": model.decision.settings(),
        "tuning": model.choice.to_json() if model.choice else None,
        "seed": model.seed,
        "fit": jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), model.info)._asdict(),
        "schema": model.names.schema.to_json(),
        "labels": model.names.labels,
        "ids": model.names.ids,
        "texts": model.names.texts,
        "arrays": _manifest(arrays),
    }
    return Packed(header, arrays)


def unpack(packed: Packed, kind: type[Method], read_schema: SchemaReader) -> Model:
    """Rebuilds a model that this release or an earlier one packed."""
    if packed.header["version"] > VERSION:
        raise InputError(_NEWER)
    for version in range(packed.header["version"], VERSION):
        packed = MIGRATIONS[version](packed)
    header, tree = packed.header, unflatten_dict(packed.arrays, sep="/")
    schema, training = read_schema(header["schema"]), tree.get("training", {})
    arrays = flatten_dict(tree.get("state", {}), sep="/")
    method = kind(**header["settings"])
    text = TextFeatures.from_arrays(tree["text"]) if "text" in tree else None
    state = method.state_from_arrays(arrays, text.width if text else len(schema.feature_names))
    steps = {key: STEPS[key](**tree[key]) for key in STEPS if key in tree}
    per_row = training.get("row_numbers"), header["ids"], header.get("texts")
    prior = Prior.of(training["labels"]) if "labels" in training else None
    is_numpy = not (method.traits.traced_fit or method.traits.traced_predict)
    return Model(
        method=method,
        state=state if is_numpy else jax.device_put(state),
        info=_read_info(**header.get("fit", {})),
        preprocessor=Preprocessor(steps, text),
        constants=tree["constants"],
        decision=Decision(**header["decision"]),
        thresholds=tree["thresholds"],
        names=Names(schema, header["labels"], *per_row),
        seed=header["seed"],
        training_labels=training.get("labels"),
        choice=Choice.from_json(header["tuning"]) if header.get("tuning") else None,
        prior=Prior(**tree["prior"]) if "prior" in tree else prior,
    )


def _read_info(losses: Any = None, converged: Any = True, steps: Any = 0, **_: Any) -> FitInfo:
    curve: Any = None if losses is None else np.array(losses, np.float32)
    return FitInfo(curve, bool(converged), int(steps))


def _read(file: BinaryIO) -> Packed:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        assert archive.zip is not None
        size = sum(member.file_size for member in archive.zip.infolist())
        require_memory(size, "the model", "use a larger machine")
        header = json.loads(archive["header"].item()) if "header" in archive else None
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError("this .npz file is not an mlgcn model")
        if header["version"] > VERSION:
            raise InputError(_NEWER)
        arrays = {name: np.asarray(archive[name]) for name in header["arrays"]}
    if _manifest(arrays) != header["arrays"]:
        raise ValueError("the arrays are not those that the header lists")
    return Packed(header, arrays)


def _open(packed: Packed, read_schema: SchemaReader, outside: type[Method] | None) -> Model:
    name = packed.header["method"]
    if name in BUILT_IN:
        if packed.header["settings"].keys() - METHODS[name].setting_fields().keys():
            raise InputError(_NEWER)
        return _tried(unpack(packed, METHODS[name], read_schema))
    if not (kind := outside or METHODS.get(name)):
        raise InputError(
            f"its method {name!r} is not registered. If it is your own, call mlgcn.register first, "
            "or give mlgcn predict --method=MODULE.CLASS; if not, a newer mlgcn saved it"
        )
    if outside and (saved := packed.header.get("class")) != outside.__name__:
        raise InputError(f"this is a model of {quote(str(saved))}, and not of {outside.__name__}")
    try:
        return _tried(unpack(packed, kind, read_schema))
    except Exception as error:  # A user's class may have changed in any way since it was saved.
        raise InputError(
            f"this model of {name!r} does not suit {kind.__name__}: {describe_error(error)}"
        ) from error


def _tried(model: Model) -> Model:
    """One prediction shows that the parts fit together, and compiles the program for later ones."""
    names, rows, text = model.names, model.training_labels, model.preprocessor.text
    per_row = [part for part in (names.row_numbers, names.ids, names.texts) if part is not None]
    if not (
        isinstance(names.labels, list)
        and all(isinstance(text, str) for text in [*names.labels, *(names.ids or ())])
        and all(isinstance(text, str) for text in names.texts or ())
        and len(names.schema.text_columns) == len(text.vocabularies if text else ())
        and all(part.shape == model.constants.shape for part in model.prior or ())
        and all(rows is not None and len(part) == len(rows) for part in per_row)
        and model.thresholds.shape == model.constants.shape
        and "scaling" in model.preprocessor.steps
        and type(model.seed) is int
    ):
        raise ValueError("the header does not match the arrays")
    model.decision.check(len(names.labels), model.method.traits.score_range)
    scores, _ = model.predict(model.blank_row())
    if scores.shape[1] != len(model.names.labels):
        raise ValueError("the label names do not match the arrays")
    return model


def _manifest(arrays: dict[str, np.ndarray]) -> dict[str, list]:
    return {name: [array.dtype.name, *array.shape] for name, array in arrays.items()}
