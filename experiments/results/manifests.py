"""Manifests: the protocol, data, settings and source that the results in a folder were made with.

They keep results that were made in different ways from ever being mixed.
"""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mlgcn.errors import InputError, is_users_file, notify
from mlgcn.methods.contract import Method
from mlgcn.pipeline.decisions import METHOD_DECIDES
from mlgcn.runtime.files import write_text

from ..references import ImportedEstimator
from ..sweep import Pair, Sweep
from .documents import read_json, to_json
from .fingerprint import source_file, source_sha256
from .store import CELL_FILES, FORMAT, Store

_SOURCE = "source_sha256"
_OUR_PACKAGES = ("mlgcn", __name__.partition(".")[0])


class ConflictError(InputError):
    """The folder holds results that this run would not have made."""


@dataclasses.dataclass(frozen=True)
class Manifest:
    """What the results beside and below `path` are made with.

    Attributes:
        path: Its file.
        subject: Those results, in words.
        content: This run's values.
        defaults: What stands in for entries that an older release did not write.
        cure: What to do about a conflict.
    """

    path: Path
    subject: str
    content: Mapping[str, Any]
    defaults: Mapping[str, Any]
    cure: str = "choose another --out"

    def check(self) -> None:
        """Raises `InputError` if results that were made in another way are stored here."""
        if any(self.path.parent.rglob(CELL_FILES)):
            self.confirm()

    def confirm(self) -> None:
        """Raises `InputError` unless this is the manifest on record, as another run's may be."""
        try:
            recorded = read_json(self.path, self.cure)
        except FileNotFoundError as error:
            raise ConflictError(
                f"{self.path} is missing, so what made the stored {self.subject} is not known; "
                f"{self.cure}"
            ) from error
        stored = json.loads(to_json(self.defaults)) | recorded
        for name, value in json.loads(to_json(self.content)).items():
            if stored.get(name) == value:
                continue
            difference = f"with {name}={stored.get(name)}, and this run has {name}={value}"
            if name == _SOURCE:
                difference = "from before its source code changed"
            raise ConflictError(
                f"this result folder holds {self.subject} {difference}; {self.cure}"
            )

    def write(self) -> None:
        """Records the manifest."""
        text = to_json(self.content)
        # On NFS, replacing a file fails the read of another shard that has it open.
        if not (self.path.exists() and self.path.read_bytes() == text.encode()):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_text(self.path, text)


class Manifests:
    """All the manifests of a sweep. The source is hashed once, as it is when the run starts."""

    def __init__(self, sweep: Sweep, store: Store) -> None:
        config, self._store = sweep.config, store
        self._force = config.force
        self._protocol = Manifest(
            store.cells / "protocol.json",
            "results",
            {"format": FORMAT, **config.protocol.settings()},
            config.protocol.defaults(),
        )
        self._data = {
            name: Manifest(
                store.folder_of(name) / "data.json",
                name,
                {"sha256": sweep.hashes[name], "groups": _hash_of_groups(data.groups)},
                {"groups": None},
            )
            for name, data in sweep.datasets.items()
        }
        sources = {label: _source(recipe.method) for label, recipe in config.methods.items()}
        self._methods = {}
        for pair in sweep.pairs:
            recipe, source = config.methods[pair.method], sources[pair.method]
            self._methods[pair] = Manifest(
                store.folder_of(*pair) / "settings.json",
                str(pair),
                recipe.settings() | source,
                METHOD_DECIDES.settings() | recipe.method.defaults() | source,
                "replace those results with --force, or choose another --out",
            )

    def check(self) -> list[Pair]:
        """Raises `InputError` on a conflict. Returns the pairs that `--force` will replace."""
        self._check_ownership()
        for manifest in [self._protocol, *self._data.values()]:
            manifest.check()
        stale = []
        for pair, manifest in self._methods.items():
            try:
                manifest.check()
            except InputError:
                if not self._force:
                    raise
                stale.append(pair)
        return stale

    def write(self) -> None:
        """Checks the folder, and records what this sweep is made with."""
        self.check()  # First without the lock, so that a refused run leaves no file.
        with self._store.lock():
            for pair in self.check():
                notify(f"discarded {self._store.discard(pair)} stale results of {pair}")
            for manifest in [self._protocol, *self._data.values(), *self._methods.values()]:
                manifest.write()

    def confirm(self, pair: Pair) -> None:
        """Raises `ConflictError` if another run has taken the folder since `write`."""
        for manifest in (self._protocol, self._data[pair.dataset], self._methods[pair]):
            manifest.confirm()

    def _check_ownership(self) -> None:
        path, folder = self._protocol.path, self._store.folder
        if path.exists():
            if read_json(path, self._protocol.cure).get("format") != FORMAT:
                raise InputError(f"{folder} was written by a newer mlgcn; upgrade to open it")
            return
        self._protocol.check()
        for name in ("results.csv", "run.json", "report"):
            if (folder / name).exists():
                raise InputError(
                    f"{folder / name} exists and was not written by this runner; "
                    "choose another --out"
                )


def _hash_of_groups(groups: np.ndarray | None) -> str | None:
    return (
        None if groups is None else hashlib.sha256(groups.astype("<i8").tobytes()).hexdigest()[:16]
    )


def _source(method: Method) -> dict[str, str]:
    """Returns the entry for the source of a method that is not ours."""
    modules = [
        kind.__module__
        for kind in type(method).__mro__
        if issubclass(kind, Method) and kind.__module__.partition(".")[0] not in _OUR_PACKAGES
    ]
    if isinstance(method, ImportedEstimator):
        # An installed estimator's parameters are recorded, and an upgrade is no edit.
        named = {name: source_file(name) for name in method.modules()}
        modules = [name for name, path in named.items() if path and is_users_file(path)]
    sha256 = source_sha256(modules)
    return {_SOURCE: sha256} if sha256 else {}
