"""Manifests record the protocol, data, settings and source code that made a folder's results.

A run compares them with its own, so that results made in different ways are never mixed.
"""

import dataclasses
import hashlib
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mlgcn.errors import InputError, listing, notify

from ..sweep import Pair, Sweep
from . import migrations
from .contents import write_contents
from .documents import (
    ANOTHER_FOLDER,
    FORCE_OR_ANOTHER_FOLDER,
    as_stored,
    read_json,
    to_json,
    write_if_changed,
)
from .fingerprint import function_sha256
from .migrations import ALWAYS_DENSE, COPIES, COPIES_FILE, GROUPS, OWN_NOISE, REVISION, SOURCE
from .ownership import foreign_file, require_own_files
from .store import CELL_FILES, FORMAT, Store, settings_text

_TEST_ROWS = "test_rows_sha256"
# How a conflict is described for the entries whose values would mean nothing to a user.
_DIFFERENCES = {
    SOURCE: "from before its source code changed",
    OWN_NOISE: "from before the source code of their noise changed",
    REVISION: "from another design of that method",
    GROUPS: "with its rows grouped in another way, by --group or by ids that repeat",
    COPIES: "with its copies kept together, and this run would split them otherwise",
    _TEST_ROWS: "with another standard split",
}
# These entries are written only where they apply, so they are compared even if this run has none.
_OPTIONAL_ENTRIES = {REVISION: None, "tune": None, "scaling": None, _TEST_ROWS: None}


class ConflictError(InputError):
    """The folder holds results that this run would not have made."""


@dataclasses.dataclass(frozen=True)
class Manifest:
    """One JSON file that describes all the results in its folder and subfolders.

    Attributes:
        path: The file.
        subject: What an error message calls those results.
        content: This run's values.
        defaults: The values to assume for entries that an older release did not write.
        advice: What an error message tells the user to do about a conflict.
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
        """Raises `InputError` unless the stored manifest agrees with this one."""
        try:
            recorded = read_json(self.path, self.advice)
        except FileNotFoundError as error:
            raise ConflictError(
                f"{self.path} is missing, so the origin of the stored {self.subject} is unknown; "
                f"{self.advice}"
            ) from error
        stored = as_stored(self.defaults) | recorded
        for name, value in as_stored({**_OPTIONAL_ENTRIES, **self.content}).items():
            if stored.get(name) != value:
                difference = describe_difference(name, stored.get(name), value)
                raise ConflictError(
                    f"this result folder holds {self.subject} {difference}; {self.advice}"
                )

    def write(self) -> None:
        """Writes the file, unless it already has this content."""
        write_if_changed(self.path, to_json(self.content).encode())


class Manifests:
    """A sweep's manifests: one for the protocol, one per data set, and one per pair."""

    def __init__(self, sweep: Sweep, store: Store) -> None:
        protocol = sweep.config.protocol
        self._sweep, self._config, self._store = sweep, sweep.config, store
        content = {"format": FORMAT, **protocol.settings()}
        if own := protocol.own_noise:
            content[OWN_NOISE] = {"corrupts": own.corrupts, SOURCE: function_sha256(own.path)}
        self._protocol = Manifest(
            store.cells / "protocol.json", "results", content, protocol.defaults()
        )
        self._data = {name: _data_manifest(sweep, store, name) for name in sweep.datasets}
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
                if not self._config.force:
                    raise
                stale.append(pair)
        return stale

    def write(self) -> None:
        """Checks the folder, discards the results that `--force` replaces, and writes the files."""
        self.check()  # First without the lock, so that a refused run leaves no file.
        with self._store.lock():
            for pair in self.check():
                notify(f"discarded {self._store.discard(pair)} stale results of {pair}")
            self._protocol.write()
            self._write_copies()
            for manifest in [*self._data.values(), *self._methods.values()]:
                manifest.write()
            write_contents(self._sweep, self._store)
            if self._config.sources:
                self._notify_of_other_versions()

    def confirm(self, pair: Pair) -> None:
        """Raises `ConflictError` if another run has changed a manifest since `write`."""
        for manifest in (self._protocol, self._data[pair.dataset], self._methods[pair]):
            manifest.confirm()

    def _notify_of_other_versions(self) -> None:
        """Warns of results outside this sweep that came from older source code of its methods."""
        current = {name.partition(":")[0]: sha256 for name, sha256 in self._config.sources.items()}
        stale = []
        for pair in sorted({result.pair for result in self._store.results()}):
            path = self._store.folder_of(*pair) / "settings.json"
            sha256 = current.get(pair.method.partition(":")[0])
            if sha256 and path.exists() and read_json(path).get(SOURCE, sha256) != sha256:
                stale.append(str(pair))
        if stale:
            notify(
                f"results.csv also holds results from before the source changed: {listing(stale)}"
            )

    def _check_ownership(self) -> None:
        """Refuses a folder that a newer release, or another program, has written to."""
        folder, config = self._store.folder, self._config
        if not require_known_format(self._store):
            self._protocol.check()
            # Without their cells, even another run's results could not be written again.
            taken = [folder / name for name in ("results.csv", "run.json", "report")]
            taken = [*filter(Path.exists, taken), *self._store.cells.glob("[!.]*")]
            # Another shard may have just begun. The protocol is the first file that it writes.
            if taken and not self._protocol.path.exists():
                raise foreign_file(taken[0])
        require_own_files(folder, report=config.report and len(config.methods) > 1)

    def _write_copies(self) -> None:
        for name in self._data:
            if (groups := self._sweep.copy_groups(name)) is not None:
                np.save(content := io.BytesIO(), groups)
                write_if_changed(self._store.folder_of(name) / COPIES_FILE, content.getvalue())


def require_known_format(store: Store) -> bool:
    """Returns whether the folder is a result folder, and refuses one of a newer release."""
    if not (path := store.cells / "protocol.json").exists():
        return False
    stored = read_json(path, ANOTHER_FOLDER).get("format")
    if type(stored) is not int:
        raise InputError(f"{path} is damaged; {ANOTHER_FOLDER}")
    if stored != FORMAT:
        raise InputError(f"{store.folder} was written by a newer mlgcn; upgrade to open it")
    return True


def _data_manifest(sweep: Sweep, store: Store, name: str) -> Manifest:
    data = sweep.datasets[name]
    content = {
        "sha256": sweep.hashes[name],
        GROUPS: _hash_of(data.groups),
        COPIES: _hash_of(sweep.copy_groups(name)),
        ALWAYS_DENSE: sweep.scaling.get(name) == "dense",
    }
    if sweep.config.protocol.is_standard:
        content[_TEST_ROWS] = _hash_of(data.standard_test)
    return Manifest(store.folder_of(name) / "data.json", name, content, migrations.DATA_DEFAULTS)


def _method_manifest(sweep: Sweep, store: Store, pair: Pair) -> Manifest:
    recipe, sha256 = sweep.config.methods[pair.method], sweep.config.sources.get(pair.method)
    if sweep.datasets[pair.dataset].edges is not None:
        recipe = recipe.with_edges()
    method, source = recipe.method, {SOURCE: sha256} if sha256 else {}
    settings = migrations.recorded_settings(recipe, sweep.datasets[pair.dataset])
    settings |= {REVISION: method.revision} if method.revision > 1 else {}
    return Manifest(
        store.folder_of(*pair) / "settings.json",
        str(pair),
        (migrations.settings_of_earlier_design(sweep, store, pair) or settings) | source,
        migrations.setting_defaults(method, sha256),
        FORCE_OR_ANOTHER_FOLDER,
    )


def describe_difference(name: str, stored: Any, ours: Any) -> str:
    """Says how stored results differ from this run's in one entry."""

    def described(value: Any) -> str:
        if name == "tune" and isinstance(value, dict | None):
            return f"tuning over {settings_text(value)}" if value else "no tuning"
        return f"{name}={value}"

    usual = f"with {described(stored)}, and this run has {described(ours)}"
    return _DIFFERENCES.get(name, usual)


def _hash_of(values: np.ndarray | None) -> str | None:
    return None if values is None else hashlib.sha256(values.astype("<i8").tobytes()).hexdigest()
