"""The result folder. `docs/experiments.md` gives its format.

Every finished cell is a small file of its own, written atomically, so that a killed run loses only
its work in hand and several processes can share a folder. Beside the cells lie claims: what
protocol, data and settings they were made with. Only the files that sum up the cells need a lock.
"""

import contextlib
import csv
import dataclasses
import hashlib
import io
import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mlgcn import __version__
from mlgcn.errors import InputError
from mlgcn.metrics import METRICS
from mlgcn.runtime.files import remove_abandoned, spreadsheet_text, take_turns, write_text

from .fitting import Cell

FORMAT = 1
KEY_COLUMNS = ("dataset", "method", "noise", "repeat")
VALUE_COLUMNS = (*METRICS, "fit_seconds", "predict_seconds")
_LOOKS = 3

Row = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Claim:
    """What the results under `path` were made with.

    `defaults` stand in for entries that an older release did not write.
    """

    path: Path
    subject: str
    content: Mapping[str, Any]
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def check(self) -> None:
        """Raises `InputError` if results that were made in another way are stored here."""
        if self.path.exists() and any(self.path.parent.rglob("noise=*.json")):
            self.confirm()

    def confirm(self) -> None:
        """Raises `InputError` unless this is the claim on record; another run may have taken it."""
        stored = json.loads(_to_json(self.defaults)) | _read_json(self.path)
        for name, value in json.loads(_to_json(self.content)).items():
            if stored.get(name) != value:
                raise InputError(
                    f"this result folder holds {self.subject} with {name}={stored.get(name)}, "
                    f"and this run has {name}={value}; choose another --out"
                )

    def write(self) -> None:
        """Records the claim."""
        text = _to_json(self.content)
        # On NFS, replacing a file fails the read of another shard that has it open.
        if not (self.path.exists() and self.path.read_bytes() == text.encode()):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_text(self.path, text)


@dataclasses.dataclass(frozen=True)
class Store:
    """The finished cells under `folder`."""

    folder: Path

    def protocol_claim(self, settings: Mapping[str, Any], defaults: Mapping[str, Any]) -> Claim:
        """Returns the claim on the whole folder, after checking that the folder is ours."""
        path = self.folder / "cells" / "protocol.json"
        ours = [self.folder / name for name in ("results.csv", "run.json", "report")]
        for other in ours:
            if other.exists() and not path.exists():
                raise InputError(
                    f"{other} exists and was not written by this runner; choose another --out"
                )
        if path.exists() and _read_json(path).get("format") != FORMAT:
            raise InputError(f"{self.folder} was written by a newer mlgcn; upgrade to open it")
        return Claim(path, "results", {"format": FORMAT, **settings}, defaults)

    def data_claim(self, dataset: str, sha256: str) -> Claim:
        """Returns the claim on a data set's name."""
        return Claim(self._folder_of(dataset) / "data.json", dataset, {"sha256": sha256})

    def method_claim(
        self, dataset: str, method: str, settings: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> Claim:
        """Returns the claim on a method's label."""
        return Claim(
            self._folder_of(dataset, method) / "settings.json",
            f"{method} on {dataset}",
            settings,
            defaults,
        )

    def has(self, dataset: str, method: str, cell: Cell) -> bool:
        """Tells whether a cell is finished."""
        return self._path(dataset, method, cell).exists()

    def get(self, dataset: str, method: str, cell: Cell) -> Row:
        """Reads a finished cell."""
        return _read_row(self._path(dataset, method, cell))

    def put(
        self, dataset: str, method: str, cell: Cell, values: Mapping[str, float], device: str
    ) -> None:
        """Stores a finished cell. JSON has no NaN, so an undefined metric is null."""
        row = {"dataset": dataset, "method": method, **cell._asdict()}
        row |= {name: None if math.isnan(value) else value for name, value in values.items()}
        write_text(
            self._path(dataset, method, cell),
            _to_json(row | {"mlgcn": __version__, "device": device}),
        )

    def put_failure(self, dataset: str, method: str, reason: str) -> None:
        """Stores why a method failed, for the other shards and the report."""
        write_text(self._failure_path(dataset, method), _to_json({"reason": reason}))

    def failure(self, dataset: str, method: str) -> str | None:
        """Returns why a method last failed, if it did."""
        try:
            return _read_json(self._failure_path(dataset, method)).get("reason")
        except FileNotFoundError:
            return None

    def forget_failure(self, dataset: str, method: str) -> None:
        """Removes the stored failure, if there is one."""
        self._failure_path(dataset, method).unlink(missing_ok=True)

    def turn(self) -> contextlib.AbstractContextManager[None]:
        """Keeps other processes from writing `results.csv`, `run.json` and the report."""
        return take_turns(self.folder / "cells" / ".lock")

    def tidy(self) -> None:
        """Removes the temporary files of runs that were killed while writing."""
        for pattern in (".", "cells/**", "report/**"):
            remove_abandoned(self.folder, pattern)

    def write_csv(self) -> None:
        """Gathers every stored cell into `results.csv`."""
        rows: dict[Path, Row] = {}
        # Without locks, this file may replace a fuller one from another shard, so look again.
        # The looks are limited, or busy shards could keep this one here until they end.
        for look in range(_LOOKS):
            new = set(self.folder.glob("cells/*/*/noise=*.json")) - rows.keys()
            if look and not new:
                return
            rows |= {path: _read_row(path) for path in new}
            write_text(self.folder / "results.csv", _to_csv(rows.values()))

    def write_record(self, record: Mapping[str, Any]) -> None:
        """Writes `run.json`."""
        write_text(self.folder / "run.json", _to_json(record))

    def _folder_of(self, *names: str) -> Path:
        return self.folder.joinpath("cells", *map(file_name, names))

    def _failure_path(self, dataset: str, method: str) -> Path:
        return self._folder_of(dataset, method) / "failure.json"

    def _path(self, dataset: str, method: str, cell: Cell) -> Path:
        return self._folder_of(dataset, method) / f"noise={cell.noise!r},repeat={cell.repeat}.json"


def file_name(text: str) -> str:
    """Turns any text into a short file name that no other text gets, whatever the file system."""
    plain = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:48]
    digest = hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
    return text if plain == text else f"{plain}.{digest[:10]}".lstrip(".")


def _to_csv(rows: Iterable[Row]) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow([*KEY_COLUMNS, *VALUE_COLUMNS])
    for row in sorted(rows, key=lambda row: [row[name] for name in KEY_COLUMNS]):
        names = [spreadsheet_text(row["dataset"]), spreadsheet_text(row["method"])]
        values = ["" if math.isnan(row[name]) else f"{row[name]:.7g}" for name in VALUE_COLUMNS]
        table.writerow([*names, row["noise"], row["repeat"], *values])
    return text.getvalue()


def _to_json(content: Mapping[str, Any]) -> str:
    return json.dumps(content, indent=1) + "\n"


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged; delete it and run again") from error


def _read_row(path: Path) -> Row:
    row = _read_json(path)
    if not row.keys() >= {*KEY_COLUMNS, *VALUE_COLUMNS}:
        raise InputError(f"{path} is damaged; delete it and run again")
    return {name: math.nan if value is None else value for name, value in row.items()}
