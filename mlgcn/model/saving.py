"""Saved models: one `.npz` of plain arrays and a JSON header, which the manual describes."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import msgspec
import numpy as np

from mlgcn import __version__
from mlgcn.data import Schema
from mlgcn.errors import InputError
from mlgcn.features.preprocessor import Preprocessor
from mlgcn.features.transformer import Preprocessing
from mlgcn.model.baseline import Baseline
from mlgcn.model.decisions import Decision
from mlgcn.model.fitted import HeldOut, Model, Names
from mlgcn.model.grids import TuningResult
from mlgcn.model.nodes import FittedNodes
from mlgcn.model.portable_method import PortableMethod
from mlgcn.model.score_summary import ScoreSummary
from mlgcn.numerics.diagnostics import FitInfo
from mlgcn.portable.scorers import SCORERS
from mlgcn.portable.trees import flat_arrays, nested
from mlgcn.runtime.files import atomic_write
from mlgcn.runtime.memory import require_memory
from mlgcn.runtime.outputs import Output

if TYPE_CHECKING:
    from mlgcn.methods.contract import Method

FORMAT = "mlgcn model"
VERSION = 3
NEWER = f"this model was saved by a newer mlgcn than {__version__}; upgrade to open it"
# What a `PortableMethod` holds beyond the entries of every header.
_PORTABLE_ENTRIES = ("probabilistic", "explains", "description")


class Packed(NamedTuple):
    """A model as it is stored, in a file or in a pickle.

    Attributes:
        header: Plain values.
        arrays: By path, such as "state/weights".
        state: In a pickle, the method's state itself, if that cannot be saved as arrays.
    """

    header: dict[str, Any]
    arrays: dict[str, np.ndarray]
    state: Any = None

    @property
    def opens_without_jax(self) -> bool:
        """Whether it is a portable model that needs no migration, and so no class of method."""
        return "portable" in self.header and self.header["version"] == VERSION


class _Fit(msgspec.Struct):
    losses: Any = None
    converged: bool | int = True
    steps: float = 0


class _Header(msgspec.Struct):
    """The entries that `unpack` reads, with the types that it checks."""

    settings: dict[str, Any]
    preprocessing: dict[str, Any]
    decision: dict[str, Any]
    tuning: dict[str, Any] | None
    seed: int
    fit: _Fit
    columns: int
    schema: Any
    labels: list[str]
    ids: list[str] | None
    texts: list[str] | None
    held_out: HeldOut | None = None
    node_ids: list[str] | None = None


def save_model(model: Model, name: str, path: Path, force: bool = False) -> None:
    """Writes a model of the method with this name. The file appears whole or not at all."""
    MODEL_FILE.require_replaceable(path, force)
    header, arrays, _ = pack(model, name)
    header["arrays"] = _types_and_shapes(arrays)
    content: dict[str, Any] = {"header": np.array(json.dumps(header).encode()), **arrays}
    with atomic_write(path, private=model.holds_rows) as file:
        np.savez(file, **content)


def read_packed(file: BinaryIO) -> Packed:
    """Reads what `save_model` of this or an earlier release wrote."""
    with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        assert archive.zip is not None
        size = sum(member.file_size for member in archive.zip.infolist())
        require_memory(size, "the model", "use a larger machine")
        header = json.loads(archive["header"].item()) if "header" in archive else None
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError("this .npz file is not an mlgcn model")
        if header["version"] > VERSION:
            raise InputError(NEWER)
        arrays = {name: np.asarray(archive[name]) for name in header["arrays"]}
    if _types_and_shapes(arrays) != header["arrays"]:
        raise ValueError("the arrays are not those that the header lists")
    return Packed(header, arrays)


def _is_model(path: Path) -> bool:
    with np.load(path, allow_pickle=False) as archive:
        return json.loads(archive["header"].item())["format"] == FORMAT


MODEL_FILE = Output("model", [".npz"], _is_model)


def require_saveable(method: "Method") -> None:
    """Raises `InputError` if the method's models cannot be saved."""
    if not method.traits.saveable:
        raise InputError(f"{type(method).__name__} declares that its state cannot be saved")


def pack(model: Model, name: str, state_as_arrays: bool = True) -> Packed:
    """Turns a model into plain values and arrays. A pickle may keep the state as it is."""
    tree = {
        "features": model.preprocessor.to_arrays(),
        "baseline": model.baseline,
        "summary": model.summary,
        "constants": model.constants,
        "thresholds": model.thresholds,
        "training": {"labels": model.training_labels, "row_numbers": model.names.row_numbers},
        "diagnostics": model.info.diagnostics,
        "nodes": model.nodes and model.nodes.to_arrays(),
    }
    fit = {name: getattr(model.info, name) for name in FitInfo._fields if name != "diagnostics"}
    if state_as_arrays:
        require_saveable(model.method)
        tree["state"] = model.method.state_to_arrays(model.state)
    header = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "method": name,
        "class": model.method.class_name if model.is_portable else type(model.method).__name__,
        "revision": model.method.revision,
        "settings": model.method.settings(),
        "preprocessing": model.preprocessor.settings.settings(),
        "decision": model.decision.settings(),
        "tuning": model.tuning.to_json() if model.tuning else None,
        "seed": model.seed,
        "fit": {name: np.asarray(each).tolist() for name, each in fit.items()},
        "columns": model.columns,
        "schema": model.names.schema.to_json(),
        "labels": model.names.labels,
        "ids": model.names.ids,
        "texts": model.names.texts,
        "held_out": model.held_out,
    }
    if model.nodes:
        header["node_ids"] = model.nodes.ids
    if model.is_portable:
        described = {name: getattr(model.method, name) for name in _PORTABLE_ENTRIES}
        header["portable"] = described | {"scorer": type(model.state).__name__}
    return Packed(header, flat_arrays(tree), None if state_as_arrays else model.state)


def unpack(packed: Packed, kind: "type[Method] | None") -> Model:
    """Undoes `pack`. Raises `ValueError` or the like if the parts do not fit together.

    A portable model needs no `kind` of method.
    """
    header = msgspec.convert(packed.header, _Header)
    tree = nested(packed.arrays)
    if "portable" in packed.header:
        method, state = _portable(packed.header, tree["state"])
    else:
        assert kind is not None
        method = kind(**header.settings)
        state = _state(method, tree, header.columns) if packed.state is None else packed.state
    losses: Any = None if header.fit.losses is None else np.array(header.fit.losses, np.float32)
    schema, training = Schema.from_json(header.schema), tree.get("training", {})
    preprocessing = Preprocessing(**header.preprocessing)
    preprocessor, nodes = Preprocessor.from_arrays(preprocessing, tree["features"]), None
    if "nodes" in tree:
        nodes = FittedNodes.from_arrays(tree["nodes"], header.node_ids, preprocessor.width)
    info = FitInfo(losses, bool(header.fit.converged), int(header.fit.steps))
    model = Model(
        method=method,
        state=state,
        info=info._replace(diagnostics=tree.get("diagnostics")),
        preprocessor=preprocessor,
        columns=header.columns,
        constants=tree["constants"],
        decision=Decision(**header.decision),
        thresholds=tree["thresholds"],
        names=Names(schema, header.labels, training.get("row_numbers"), header.ids, header.texts),
        seed=header.seed,
        training_labels=training.get("labels"),
        tuning=TuningResult.from_json(header.tuning) if header.tuning else None,
        baseline=Baseline(**tree["baseline"]) if "baseline" in tree else None,
        summary=ScoreSummary(**tree["summary"]) if "summary" in tree else None,
        held_out=header.held_out,
        nodes=nodes,
    )
    _check_lengths(model)
    return model


def _portable(header: dict[str, Any], state: dict[str, Any]) -> tuple[Any, Any]:
    """Returns a portable model's method and its scorer."""
    if not (scorer := SCORERS.get(header["portable"]["scorer"])):
        raise InputError(NEWER)
    common = {"class_name": header["class"], "revision": header["revision"]}
    fields = header["portable"] | common | {"values": header["settings"]}
    return msgspec.convert(fields, PortableMethod), scorer.from_arrays(state)


def _state(method: "Method", tree: dict[str, Any], d: int) -> Any:
    import jax

    state = method.state_from_arrays(flat_arrays(tree.get("state", {})), d)
    is_traced = method.traits.traced_fit or method.traits.traced_predict
    return jax.device_put(state) if is_traced else state


def _check_lengths(model: Model) -> None:
    names, c = model.names, len(model.names.labels)
    rows = 0 if model.training_labels is None else len(model.training_labels)
    per_row = [part for part in (names.row_numbers, names.ids, names.texts) if part is not None]
    per_label = [model.constants, model.thresholds, *(model.baseline or ())]
    per_label += [model.summary.tuned, model.summary.starts[1:]] if model.summary else []
    if (
        any(len(part) != rows for part in per_row)
        or any(part.shape != (c,) for part in per_label)
        or model.preprocessor.blank_row().shape[1] != len(names.schema.feature_names)
    ):
        raise ValueError("the header does not match the arrays")
    model.decision.check(c, model.method.traits.score_range)


def _types_and_shapes(arrays: dict[str, np.ndarray]) -> dict[str, list]:
    return {name: [array.dtype.name, *array.shape] for name, array in arrays.items()}
