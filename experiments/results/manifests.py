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

from mlgcn.data import TextRows
from mlgcn.errors import InputError, listing, notify
from mlgcn.pipeline.decisions import METHOD_DECIDES
from mlgcn.pipeline.sparse_scaling import sparse_values
from mlgcn.runtime.files import write_text

from ..sweep import Pair, Sweep
from .documents import read_json, to_json
from .store import CELL_FILES, FORMAT, Store, settings_text

_SOURCE, _GROUPS, _TEST_ROWS = "source_sha256", "groups_sha256", "test_rows_sha256"
_ALWAYS_DENSE, _REVISION = "always_dense", "revision"
_DIFFERENT_HASHES = {
    _SOURCE: "from before its source code changed",
    _REVISION: "from another design of that method",
    _GROUPS: "with its rows grouped in another way, by --group or by ids that repeat",
    _TEST_ROWS: "with another standard split",
}
# Entries that are written only where they apply, so that their absence is a value too.
_ABSENT = {_REVISION: None, "tune": None, _TEST_ROWS: None}
_ANOTHER_FOLDER = "choose another --out"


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
    cure: str = _ANOTHER_FOLDER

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
        for name, value in json.loads(to_json({**_ABSENT, **self.content})).items():
            if stored.get(name) != value:
                difference = _difference(name, stored.get(name), value)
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
                {"sha256": sweep.hashes[name], _GROUPS: _hash_of(data.groups)}
                | {_ALWAYS_DENSE: name in sweep.always_dense}
                | ({_TEST_ROWS: _hash_of(data.standard_test)} if is_standard else {}),
                {_GROUPS: None, _ALWAYS_DENSE: True},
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
            stored = read_json(path, self._protocol.cure).get("format")
            if type(stored) is not int:
                raise InputError(f"{path} is damaged; {self._protocol.cure}")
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
    """An earlier design's results stand as they are, unless this run would add to them."""
    config, path = sweep.config, store.folder_of(*pair) / "settings.json"
    recipe, sha256 = config.methods[pair.method], config.sources.get(pair.method)
    method, source = recipe.method, {_SOURCE: sha256} if sha256 else {}
    revision = {_REVISION: method.revision} if method.revision > 1 else {}
    manifest = Manifest(
        path,
        str(pair),
        recipe.settings() | source | revision,
        METHOD_DECIDES.settings() | method.defaults() | source,
        "replace those results with --force, or choose another --out",
    )
    if not revision or config.force or not path.exists():
        return manifest
    recorded = read_json(path, manifest.cure)
    stored = [store.has(pair, cell) for cell in sweep.cells]
    stands = all(stored) if config.compute else any(stored)
    if not stands or recorded.get(_REVISION, 1) not in range(method.revision):
        return manifest
    notify(f"the results of {pair} are from an earlier design of it; --force replaces them")
    # The defaults were that design's own.
    left = {name for name, value in method.defaults().items() if getattr(method, name) == value}
    chosen = {name: value for name, value in recipe.settings().items() if name not in left}
    as_it_was = {name: recorded[name] for name in recorded if name in {*left, _REVISION}}
    return dataclasses.replace(manifest, content=chosen | as_it_was | source)


def as_it_was_run(sweep: Sweep, store: Store) -> Sweep:
    """Splits and scales each data set as its stored results were, if an older release made them."""
    datasets, always_dense = dict(sweep.datasets), set()
    for name, data in sweep.datasets.items():
        path = store.folder_of(name) / "data.json"
        if not (path.exists() and any(path.parent.rglob(CELL_FILES))):
            continue
        stored = read_json(path, _ANOTHER_FOLDER)
        if data.groups is not None and not data.named_group and not stored.get(_GROUPS):
            notify(
                f"{name}: the stored results part the rows of one id, which flatters every method, "
                f"and this run does the same; to keep them together, {_ANOTHER_FOLDER}"
            )
            datasets[name] = dataclasses.replace(data, groups=None)
        if stored.get(_ALWAYS_DENSE, True):
            always_dense.add(name)
            if not isinstance(data.x, TextRows) and sparse_values(data.x) is not None:
                notify(
                    f"{name}: the stored results scale each column apart and make it dense, and "
                    f"this run does the same; to keep the data sparse, {_ANOTHER_FOLDER}"
                )
    return dataclasses.replace(sweep, datasets=datasets, always_dense=frozenset(always_dense))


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
