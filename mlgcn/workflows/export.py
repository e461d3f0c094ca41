"""Writing a model as a Python package that needs only NumPy.

The package is a copy of `mlgcn.portable` and `mlgcn.errors`, beside the model's arrays.
"""

import dataclasses
import hashlib
import json
import keyword
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mlgcn import __version__, errors, portable
from mlgcn.data import Schema
from mlgcn.data.loading import FileOrFrame
from mlgcn.errors import InputError, listing, notify, quote
from mlgcn.features import pretrained
from mlgcn.features.encoder import Encoder
from mlgcn.model.fitted import Model
from mlgcn.portable.columns import Feature
from mlgcn.portable.tagger import SETTINGS_FILE, WEIGHTS_FILE
from mlgcn.portable.trees import flat_arrays
from mlgcn.runtime.files import atomic_folder
from mlgcn.workflows.model_card import model_card, requirements
from mlgcn.workflows.predict import require_row_by_row

if TYPE_CHECKING:
    from mlgcn.workflows.distil import Cost

# Lists the hash of each file, so that a later export can tell whether the user has changed any.
_RECORD = ".mlgcn-export.json"
# What importing and installing leave in the folder.
_LEFTOVERS = ("__pycache__", "build/lib", "build/bdist.*", "*.egg-info", ".DS_Store")
_TAKEN_NAMES = {*sys.stdlib_module_names, "mlgcn", "numpy"}

_INIT = '''"""Tags rows with a model from mlgcn. README.md is its model card."""

from pathlib import Path

from .errors import InputError
from .portable.reasons import DEFAULT_TOP
from .portable.tagger import Tagger

__all__ = ["COLUMNS", "LABELS", "InputError", "explain_tags", "predict_proba", "predict_tags"]

_tagger = Tagger(Path(__file__).parent)

COLUMNS, LABELS = _tagger.columns, _tagger.labels


def predict_tags(rows):
    """Returns each row's tags. A row is a dictionary whose keys are the `COLUMNS`."""
    return _tagger.predict_tags(rows)


def predict_proba(rows):
    """Returns each row's probability of each of the `LABELS`, as an array."""
    return _tagger.predict_proba(rows)


def explain_tags(rows, top=DEFAULT_TOP):
    """Returns the `top` words and columns that count most for each row's tags."""
    return _tagger.explain_tags(rows, top)
'''
_PYPROJECT = """[build-system]
requires = ["setuptools>=64"]
build-backend = "setuptools.build_meta"

[project]
name = "{name}"
version = "1.0"
description = "A tagger exported by mlgcn {version}"
readme = "README.md"
requires-python = ">=3.11"
dependencies = {dependencies}
classifiers = ["Private :: Do Not Upload"]

[tool.setuptools]
packages = ["{name}", "{name}.portable"]
package-dir = {{ "{name}" = "." }}
package-data = {{ "{name}" = {data} }}
"""


def export_model(
    model: Model, name: str, folder: Path, data: "FileOrFrame | None", force: bool
) -> "Cost | None":
    """Writes the model of the method with this `name`, or else a student of it.

    Returns:
        What the student loses, if there is one and that could be measured.
    """
    require_row_by_row(model, "be exported")
    check_folder(folder, force)
    model, cost = model.as_portable(), None
    if is_student := not model.is_portable:
        from mlgcn.workflows.distil import distil  # Imports JAX.

        model, cost = distil(model, name, data)
    elif data is not None:
        notify(f"this model of {name} is exported as it is, so it needs no data")
    package, schema = folder.resolve().name, model.names.schema
    with atomic_folder(folder) as draft:
        _write_code(draft, package, schema)
        _write_model(draft, model)
        card = model_card(package, model, name, is_student, cost)
        (draft / "README.md").write_text(card, "utf-8")
        (draft / _RECORD).write_text(json.dumps(_hashes(draft), indent=1))
        check_folder(folder, force)  # It may have changed during a long distillation.
    return cost


def check_folder(folder: Path, force: bool, inputs: Iterable[Path] = ()) -> None:
    """Raises `InputError` unless Python could import this folder, and writing it loses nothing."""
    name = (real := folder.resolve()).name
    is_name = name.isascii() and name.isidentifier() and "_" not in (name[0], name[-1])
    if not is_name or keyword.iskeyword(name):
        raise InputError(
            f"Python cannot import a folder called {quote(name)}; give it a name of letters, "
            "digits and underscores, such as tagger"
        )
    if name in _TAKEN_NAMES:
        raise InputError(f"{quote(name)} is the name of another Python module; choose another")
    if not (real.parent.is_dir() and os.access(real.parent, os.W_OK)):
        raise InputError(f"cannot write {folder}: the folder above it is missing or read-only")
    if inside := [path for path in (*inputs, Path.cwd()) if path.resolve().is_relative_to(real)]:
        raise InputError(f"writing {folder} would replace {inside[0]}; choose another name")
    if real.exists() and not (real.is_dir() and not any(real.iterdir())):
        _require_earlier_export(folder, force)


def _require_earlier_export(folder: Path, force: bool) -> None:
    try:
        written = dict(json.loads((folder / _RECORD).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise InputError(
            f"{folder} exists, and is no export that mlgcn wrote; choose another name, or remove it"
        ) from None
    found = {} if force else _hashes(folder)
    if changed := [name for name, digest in found.items() if written.get(name) != digest]:
        raise InputError(
            f"{folder} has files that were added or changed since its export, such as "
            f"{listing(changed, most=3)}; choose another name, or delete them with --force (in "
            "Python, force=True)"
        )


def _hashes(folder: Path) -> dict[str, str]:
    def files(within: Path) -> Iterator[Path]:
        for path in sorted(within.iterdir()):
            if path.name != _RECORD and not any(map(path.match, _LEFTOVERS)):
                yield from files(path) if path.is_dir() and not path.is_symlink() else [path]

    def digest(path: Path) -> str:
        if not path.is_file():
            return "a link, or no plain file"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    return {path.relative_to(folder).as_posix(): digest(path) for path in files(folder)}


def _write_code(folder: Path, package: str, schema: Schema) -> None:
    (folder / "__init__.py").write_text(_INIT)
    shutil.copyfile(errors.__file__, folder / "errors.py")
    (folder / "portable").mkdir()
    for module in Path(portable.__file__).parent.glob("*.py"):
        shutil.copyfile(module, folder / "portable" / module.name)
    needs = [f"{name.lower()}>={version}" for name, version in requirements(schema).items()]
    data = ["README.md", SETTINGS_FILE, WEIGHTS_FILE, *(f"{name}/**/*" for name in schema.encoders)]
    fields = {"dependencies": json.dumps(needs), "data": json.dumps(data)}
    project = _PYPROJECT.format(name=package, version=__version__, **fields)
    (folder / "pyproject.toml").write_text(project)


def _write_model(folder: Path, model: Model) -> None:
    arrays: dict[str, Any] = {
        "features": model.preprocessor.to_arrays(),
        "scorer": model.state,
        "constants": model.constants,
        "thresholds": model.thresholds,
    }
    np.savez(folder / WEIGHTS_FILE, **flat_arrays(arrays))  # type: ignore[arg-type]
    schema = model.names.schema
    settings = {
        "labels": list(model.names.labels),
        "features": list(map(_without_defaults, schema.features)),
        "reading": _reading(schema),
        **{option: _write_encoder(folder, each) for option, each in schema.encoders.items()},
        "scorer": type(model.state).__name__,
        "rule": {"top_k": model.decision.top_k, "at_least_one": model.decision.at_least_one},
    }
    (folder / SETTINGS_FILE).write_text(json.dumps(settings))


def _without_defaults(feature: Feature) -> dict[str, Any]:
    pairs = ((field, getattr(feature, field.name)) for field in dataclasses.fields(feature))
    return {field.name: value for field, value in pairs if value != field.default}


def _reading(schema: Schema) -> dict[str, Any]:
    others = [*filter(None, [schema.id_column]), *schema.label_columns, *schema.unused_columns]
    shared = ("named", "decimal_mark", "durations_in_ticks")
    return {name: getattr(schema, name) for name in shared} | {"other_columns": others}


def _write_encoder(folder: Path, encoder: Encoder) -> dict[str, Any]:
    """Returns how to load it. One from a folder is copied, since no other machine could find it."""
    place: dict[str, Any] = {"source": encoder.name, "revision": encoder.revision}
    if pretrained.is_folder(encoder.revision):
        option = encoder.medium.option
        source = pretrained.folder_of(encoder.name, encoder.revision, option)
        shutil.copytree(source, folder / option, ignore=shutil.ignore_patterns(".*", "*.md"))
        place = dict.fromkeys(place)
    return place | {"width": encoder.width, "prompt": encoder.prompt, "probes": encoder.probes}
