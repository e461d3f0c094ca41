"""Saved models: one `.npz` of plain arrays and a JSON header. `docs/models.md` gives the format."""

import dataclasses
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from mlgcn import __version__
from mlgcn.data import Schema
from mlgcn.errors import InputError
from mlgcn.methods import METHODS, method_name
from mlgcn.pipeline.decisions import Decision
from mlgcn.pipeline.model import Model, Names
from mlgcn.pipeline.preprocessing import Scaling
from mlgcn.runtime.files import atomic_write
from mlgcn.runtime.memory import require_memory

FORMAT = "mlgcn model"
VERSION = 1

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    LookupError,
    TypeError,
    ValueError,
    MemoryError,
)


def save_model(model: Model, path: Path) -> None:
    """Writes a model. The file appears whole or not at all."""
    tree = {
        "state": model.state,
        "scaling": model.scaling._asdict(),
        "constants": model.constants,
        "thresholds": model.thresholds,
        "training": {"labels": model.training_labels, "row_numbers": model.names.row_numbers},
    }
    arrays: dict[str, Any] = {
        name: np.asarray(leaf)
        for name, leaf in flatten_dict(tree, sep="/").items()
        if leaf is not None
    }
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "method": method_name(model.method),
        "settings": model.method.settings(),
        "decision": dataclasses.asdict(model.decision),
        "seed": model.seed,
        "schema": model.names.schema.to_json(),
        "labels": model.names.labels,
        "ids": model.names.ids,
        "arrays": _manifest(arrays),
    }
    with atomic_write(path) as file:
        np.savez(file, header=np.array(json.dumps(header).encode()), **arrays)


def load_model(path: Path) -> Model:
    """Reads a model, or raises `InputError` with what is wrong with the file."""
    with path.open("rb") as file:
        try:
            return _assemble(*_read(file))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        except _DAMAGE as error:
            raise InputError(
                f"{path}: this is not an mlgcn model, or it is truncated or damaged"
            ) from error


def holds_other_arrays(path: Path) -> bool:
    """Tells whether `path` is an `.npz` file of something other than a model."""
    return zipfile.is_zipfile(path) and not zipfile.Path(path, "header.npy").exists()


def _read(file: BinaryIO) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        assert archive.zip is not None
        require_memory(
            sum(member.file_size for member in archive.zip.infolist()),
            "the model",
            "use a larger machine",
        )
        header = json.loads(archive["header"].item()) if "header" in archive else None
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError("this .npz file is not an mlgcn model")
        kind = METHODS.get(header["method"]) if header["version"] <= VERSION else None
        if kind is None or header["settings"].keys() - kind.setting_fields().keys():
            raise InputError(
                f"this model was saved by a newer mlgcn than {__version__}; upgrade to open it"
            )
        arrays = {name: np.asarray(archive[name]) for name in header["arrays"]}
    if _manifest(arrays) != header["arrays"]:
        raise ValueError("the arrays are not those that the header lists")
    return header, arrays


def _assemble(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    tree = unflatten_dict(arrays, sep="/")
    training = tree.get("training", {})
    model = Model(
        method=METHODS[header["method"]](**header["settings"]),
        state=jax.device_put(tree["state"]),
        scaling=Scaling(**tree["scaling"]),
        constants=tree["constants"],
        decision=Decision(**header["decision"]),
        thresholds=tree["thresholds"],
        names=Names(
            Schema.from_json(header["schema"]),
            header["labels"],
            training.get("row_numbers"),
            header["ids"],
        ),
        seed=header["seed"],
        training_labels=training.get("labels"),
    )
    # One prediction shows that the parts fit together, and compiles the program for later ones.
    scores, _ = model.predict(np.full((1, len(model.names.schema.feature_names)), np.nan))
    if scores.shape[1] != len(model.names.labels):
        raise ValueError("the label names do not match the arrays")
    return model


def _manifest(arrays: dict[str, np.ndarray]) -> dict[str, list]:
    return {name: [array.dtype.name, *array.shape] for name, array in arrays.items()}
