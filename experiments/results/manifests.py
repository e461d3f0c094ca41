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

from mlgcn.errors import InputError, listing, notify
from mlgcn.model.decisions import METHOD_DECIDES
from mlgcn.runtime.files import write_text

from ..sweep import Pair, Sweep
from .documents import ANOTHER_FOLDER, FORCE_OR_ANOTHER_FOLDER, read_json, to_json
from .migrations import (
    ALWAYS_DENSE,
    GROUPS,
    REVISION,
    UNWRITTEN_DATA_ENTRIES,
    settings_of_earlier_design,
)
from .store import CELL_FILES, FORMAT, Store, settings_text

_SOURCE, _TEST_ROWS = "source_sha256", "test_rows_sha256"
_DIFFERENT_HASHES = {
    _SOURCE: "from before its source code changed",
    REVISION: "from another design of that method",
    GROUPS: "with its rows grouped in another way, by --group or by ids that repeat",
    _TEST_ROWS: "with another standard split",
}
# Entries that are written only where they apply, so that their absence is a value too.
_ABSENT = {REVISION: None, "tune": None, "scaling": None, _TEST_ROWS: None}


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
        advice: What to do about a conflict.
    """

    path: Path
    subject: str
    content: Mapping[str, Any]
    defaults: Mapping[str, Any]
    advice: str = ANOTHER_FOLDER

    def check(self) -> None:
        """Raises `InputError` if results that were made in another way are stored here."""
        if any(self.path.parent.rglob(CELL_FILES)):
            self.confirm()

    def confirm(self) -> None:
        """Raises `InputError` unless this is the manifest on record, as another run's may be."""
        try:
            recorded = read_json(self.path, self.advice)
        except FileNotFoundError as error:
            raise ConflictError(
                f"{self.path} is missing, so what made the stored {self.subject} is not known; "
                f"{self.advice}"
            ) from error
        stored = json.loads(to_json(self.defaults)) | recorded
        for name, value in json.loads(to_json({**_ABSENT, **self.content})).items():
            if stored.get(name) != value:
                difference = _difference(name, stored.get(name), value)
                raise ConflictError(
                    f"this result folder holds {self.subject} {difference}; {self.advice}"
                )

    def write(self) -> None:
        """Records the manifest."""
        text = to_json(self.content)
        # On NFS, replacing a file fails the read of another shard that has it open.
        if not (self.path.exists() and self.path.read_bytes() == text.encode()):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_text(self.path, text)


class Manifests:
    """All the manifests of a sweep."""

    def __init__(self, sweep: Sweep, store: Store) -> None:
        config, self._store = sweep.config, store
        self._force = config.force
        self._protocol = Manifest(
            store.cells / "protocol.json",
            "results",
            {"format": FORMAT, **config.protocol.settings()},
            config.protocol.defaults(),
        )
        is_standard = config.protocol.is_standard
        self._data = {
            name: Manifest(
                store.folder_of(name) / "data.json",
                name,
                {"sha256": sweep.hashes[name], GROUPS: _hash_of(data.groups)}
                | {ALWAYS_DENSE: sweep.scaling.get(name) == "dense"}
                | ({_TEST_ROWS: _hash_of(data.standard_test)} if is_standard else {}),
                UNWRITTEN_DATA_ENTRIES,
            )
            for name, data in sweep.datasets.items()
        }
        self._sources = config.sources
        self._methods = {pair: _method_manifest(sweep, store, pair) for pair in sweep.pairs}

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
            if self._sources:
                self._notify_of_other_versions()

    def confirm(self, pair: Pair) -> None:
        """Raises `ConflictError` if another run has taken the folder since `write`."""
        for manifest in (self._protocol, self._data[pair.dataset], self._methods[pair]):
            manifest.confirm()

    def _notify_of_other_versions(self) -> None:
        """Names the results outside this sweep that an earlier version of its methods made."""
        current = {label.partition(":")[0]: sha256 for label, sha256 in self._sources.items()}
        stale = []
        for pair in sorted({result.pair for result in self._store.results()}):
            path = self._store.folder_of(*pair) / "settings.json"
            sha256 = current.get(pair.method.partition(":")[0])
            if sha256 and path.exists() and read_json(path).get(_SOURCE, sha256) != sha256:
                stale.append(str(pair))
        if stale:
            notify(
                f"results.csv also holds results from before the source changed: {listing(stale)}"
            )

    def _check_ownership(self) -> None:
        path, folder = self._protocol.path, self._store.folder
        if path.exists():
            stored = read_json(path, self._protocol.advice).get("format")
            if type(stored) is not int:
                raise InputError(f"{path} is damaged; {self._protocol.advice}")
            if stored != FORMAT:
                raise InputError(f"{folder} was written by a newer mlgcn; upgrade to open it")
            return
        self._protocol.check()
        for name in ("results.csv", "run.json", "report"):
            if (folder / name).exists():
                raise InputError(
                    f"{folder / name} exists and was not written by this runner; "
                    "choose another --out"
                )


def _method_manifest(sweep: Sweep, store: Store, pair: Pair) -> Manifest:
    recipe, sha256 = sweep.config.methods[pair.method], sweep.config.sources.get(pair.method)
    method, source = recipe.method, {_SOURCE: sha256} if sha256 else {}
    settings = recipe.settings() | ({REVISION: method.revision} if method.revision > 1 else {})
    return Manifest(
        store.folder_of(*pair) / "settings.json",
        str(pair),
        (settings_of_earlier_design(sweep, store, pair) or settings) | source,
        METHOD_DECIDES.settings() | method.defaults() | source,
        FORCE_OR_ANOTHER_FOLDER,
    )


def _difference(name: str, stored: Any, ours: Any) -> str:
    """Says how stored results differ from this run's in one entry."""

    def described(value: Any) -> str:
        if name == "tune" and isinstance(value, dict | None):
            return f"tuning over {settings_text(value)}" if value else "no tuning"
        return f"{name}={value}"

    usual = f"with {described(stored)}, and this run has {described(ours)}"
    return _DIFFERENT_HASHES.get(name, usual)


def _hash_of(values: np.ndarray | None) -> str | None:
    return None if values is None else hashlib.sha256(values.astype("<i8").tobytes()).hexdigest()
