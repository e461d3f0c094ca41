"""The result folder. `docs/reference/experiments.md` gives its format.

Each result is a small file of its own, written atomically, so that a killed run loses only its
unfinished fits and several processes can share a folder.
"""

import contextlib
import csv
import dataclasses
import hashlib
import io
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from mlgcn import __version__
from mlgcn.errors import InputError
from mlgcn.metrics import HEADLINE_METRICS, METRICS
from mlgcn.numerics.diagnostics import FitInfo
from mlgcn.runtime.files import atomic_write, file_lock, remove_abandoned, write_text
from mlgcn.runtime.spreadsheets import spreadsheet_text

from ..sweep import Cell, Pair
from . import training
from .answers import Answers
from .documents import as_tuples, read_json, to_json

FORMAT = 1
CELL_FILES = "noise=*.json"
_TIMINGS = ("fit_seconds", "predict_seconds")
_TRAINING = ".training.npz"
_MAX_REWRITES = 3
_Part = TypeVar("_Part")


class Result(NamedTuple):
    """One cell's metrics and times, with the release and the devices that made it.

    A tuned result also has the `chosen` settings, the `validation_scores` of the grid points, and
    the `tune_seconds` of the search. Earlier releases counted those in `fit_seconds`.
    `metric_sources` holds the hash of each metric that is the user's own.
    """

    pair: Pair
    cell: Cell
    metrics: Mapping[str, float]
    fit_seconds: float
    predict_seconds: float
    version: str = __version__
    device: str = ""
    chosen: Mapping[str, Any] = MappingProxyType({})
    validation_scores: Sequence[float] = ()
    tune_seconds: float = math.nan
    metric_sources: Mapping[str, str] = MappingProxyType({})

    @property
    def fit_includes_tuning(self) -> bool:
        """Whether `fit_seconds` is the time of the search and the fit together."""
        return bool(self.chosen) and math.isnan(self.tune_seconds)

    def as_row(self) -> dict[str, Any]:
        """Returns the result's row of `results.csv`, without the columns of tuning."""
        timings = {name: getattr(self, name) for name in _TIMINGS}
        return {**self.pair._asdict(), **self.cell._asdict(), **self.metrics, **timings}


class Failure(NamedTuple):
    """A method that could not be run on a data set."""

    dataset: str
    method: str
    reason: str


@dataclasses.dataclass(frozen=True)
class Store:
    """Reads and writes the results in a `folder`."""

    folder: Path

    @property
    def cells(self) -> Path:
        """The folder that holds the cells and their manifests."""
        return self.folder / "cells"

    def folder_of(self, *names: str) -> Path:
        """Returns the folder of a data set, or of a method on it."""
        return self.cells.joinpath(*map(file_name, names))

    def has(self, pair: Pair, cell: Cell) -> bool:
        """Returns whether a cell is finished."""
        return self._path(pair, cell).exists()

    def missing(self, pair: Pair, cells: Iterable[Cell]) -> list[Cell]:
        """Returns the cells that are not finished."""
        return [cell for cell in cells if not self.has(pair, cell)]

    def get(self, pair: Pair, cell: Cell) -> Result:
        """Reads a finished cell."""
        return self._read(self._path(pair, cell))

    def results(self) -> list[Result]:
        """Reads every finished cell."""
        return [self._read(path) for path in sorted(self.cells.glob(f"*/*/{CELL_FILES}"))]

    def answers(self, pair: Pair, cell: Cell) -> Answers | None:
        """Reads a finished cell's answers, if they were stored."""
        try:
            return Answers.read(self._path(pair, cell).with_suffix(".npz"))
        except FileNotFoundError:
            return None

    def training(self, pair: Pair, cell: Cell) -> FitInfo | None:
        """Reads how a finished cell's fit went, if it recorded anything."""
        try:
            return training.read(self._path(pair, cell).with_suffix(_TRAINING))
        except FileNotFoundError:
            return None

    def put(
        self, result: Result, answers: bytes | None = None, info: FitInfo | None = None
    ) -> None:
        """Stores a result. Its arrays are written first, because the JSON marks it finished."""
        path = self._path(result.pair, result.cell)
        for suffix, content in {
            ".npz": answers,
            _TRAINING: info and training.to_bytes(info),
        }.items():
            if content:
                with atomic_write(path.with_suffix(suffix)) as file:
                    file.write(content)
            else:  # A killed run may have left arrays that do not belong to this result.
                path.with_suffix(suffix).unlink(missing_ok=True)
        self.rewrite(result)

    def rewrite(self, result: Result) -> None:
        """Stores a result's figures, and leaves its arrays as they are."""
        metrics = {name: _null_for_nan(value) for name, value in result.metrics.items()}
        row = result.as_row() | metrics | {"mlgcn": result.version, "device": result.device}
        if result.chosen:
            row["tune_seconds"] = _null_for_nan(result.tune_seconds)
            row["chosen"] = dict(result.chosen)
            row["validation_scores"] = list(map(_null_for_nan, result.validation_scores))
        if result.metric_sources:
            row["metric_sources"] = dict(result.metric_sources)
        write_text(self._path(result.pair, result.cell), to_json(row))

    def discard(self, pair: Pair) -> int:
        """Removes a pair's results, and returns how many there were."""
        paths = list(self.folder_of(*pair).glob(CELL_FILES))
        for path in [*paths, *self.folder_of(*pair).glob("noise=*.npz")]:
            path.unlink()
        self.forget_failure(pair)
        return len(paths)

    def put_failure(self, pair: Pair, reason: str) -> None:
        """Stores why a method failed, for the other shards and the report."""
        write_text(self._failure_path(pair), to_json({"reason": reason}))

    def failure(self, pair: Pair) -> str | None:
        """Returns why a method last failed, if it did."""
        try:
            return read_json(self._failure_path(pair)).get("reason")
        except FileNotFoundError:
            return None

    def forget_failure(self, pair: Pair) -> None:
        """Removes the stored failure, if there is one."""
        self._failure_path(pair).unlink(missing_ok=True)

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Keeps other processes from writing in the folder."""
        self.cells.mkdir(parents=True, exist_ok=True)
        with file_lock(self.cells / ".lock"):
            yield

    def tidy(self) -> None:
        """Removes the temporary files of runs that were killed while writing."""
        for pattern in (".", "cells/**", "report/**"):
            remove_abandoned(self.folder, pattern)

    def write_csv(self) -> None:
        """Gathers every stored cell into `results.csv`."""
        # Without file locks, another shard may add results meanwhile, and this file could replace
        # its more complete one. So the file is rewritten if new results appear, but only a few
        # times, or busy shards would keep this one from ending.
        results: dict[Path, Result] = {}
        for attempt in range(_MAX_REWRITES):
            new = set(self.cells.glob(f"*/*/{CELL_FILES}")) - results.keys()
            if attempt and not new:
                return
            results |= {path: self._read(path) for path in new}
            write_text(self.folder / "results.csv", _to_csv(results.values()))

    def _read(self, path: Path) -> Result:
        """Reads a result. A metric that the file lacks is computed from its answers, or is NaN."""
        row = read_json(path)
        try:
            own = {n: math.nan if row[n] is None else float(row[n]) for n in row if "." in n}
            result = Result(
                Pair(row["dataset"], row["method"]),
                Cell(row["noise"], row["repeat"]),
                {name: _number(row.get(name), METRICS[name].highest) for name in METRICS} | own,
                _number(row["fit_seconds"]),
                _number(row["predict_seconds"]),
                version=str(row["mlgcn"]),
                device=str(row["device"]),
                chosen={name: as_tuples(value) for name, value in row.get("chosen", {}).items()},
                validation_scores=[_number(score) for score in row.get("validation_scores", ())],
                tune_seconds=_number(row.get("tune_seconds")),
                metric_sources=dict(row.get("metric_sources", {})),
            )
            if self._path(result.pair, result.cell) != path or type(result.cell.repeat) is not int:
                raise ValueError("the content does not match the file's name")
            if not row.keys() >= set(HEADLINE_METRICS):
                raise ValueError("a headline metric is missing")
        except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged; delete it and run again") from error
        missing = METRICS.keys() - row.keys()
        if missing and (answers := self.answers(result.pair, result.cell)):
            return result._replace(metrics={**result.metrics, **answers.metrics(missing)})
        return result

    def _failure_path(self, pair: Pair) -> Path:
        return self.folder_of(*pair) / "failure.json"

    def _path(self, pair: Pair, cell: Cell) -> Path:
        return self.folder_of(*pair) / f"noise={cell.noise!r},repeat={cell.repeat}.json"


def read_answers(
    folder: str | os.PathLike[str], dataset: str, method: str, noise: float = 0, repeat: int = 0
) -> Answers:
    """Reads the true labels, the scores and the predictions behind one row of `results.csv`.

    Args:
        folder: The result folder.
        dataset: The data set's name.
        method: The method's name in `results.csv`, such as "gcn:k=30".
        noise: The noise level.
        repeat: The repeat's number, counted from 0.

    Raises:
        InputError: If there is no such result, or its answers were not stored.
    """
    return _read_part(Store.answers, "scores", folder, Pair(dataset, method), noise, repeat)


def read_training(
    folder: str | os.PathLike[str], dataset: str, method: str, noise: float = 0, repeat: int = 0
) -> FitInfo:
    """Reads the losses, the steps and the diagnostics of the fit behind one row of `results.csv`.

    It takes the arguments of `read_answers`.

    Raises:
        InputError: If there is no such result, or its fit recorded nothing.
    """
    return _read_part(Store.training, "training", folder, Pair(dataset, method), noise, repeat)


def _read_part(
    read: Callable[[Store, Pair, Cell], _Part | None],
    what: str,
    folder: str | os.PathLike[str],
    pair: Pair,
    noise: float,
    repeat: int,
) -> _Part:
    store, cell = Store(Path(folder)), Cell(float(noise), int(repeat))
    subject = f"{pair} at noise {noise:g}, repeat {repeat}"
    if not store.has(pair, cell):
        raise InputError(f"{folder} holds no result of {subject}")
    if (part := read(store, pair, cell)) is None:
        raise InputError(f"{folder} holds the metrics of {subject}, but not its {what}")
    return part


def settings_text(settings: Mapping[str, Any], separator: str = ":") -> str:
    """Writes settings as `--methods` takes them, as in k=5/10:hidden=64."""

    def typed(value: Any) -> str:
        return "/".join(map(typed, value)) if isinstance(value, list | tuple) else str(value)

    return separator.join(f"{name}={typed(value)}" for name, value in settings.items())


def file_name(text: str) -> str:
    """Returns a short file name that is unique to the text, even where case is ignored."""
    plain = re.sub(r"[^a-z0-9_]+", "-", text.lower()).strip("-")[:48]
    digest = hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
    return text if plain == text else f"{plain}.{digest[:10]}".lstrip(".")


def _null_for_nan(value: float) -> float | None:
    """JSON has no NaN."""
    return None if math.isnan(value) else float(value)


def _number(value: Any, highest: float = math.inf) -> float:
    if value is None:
        return math.nan
    rounding = 1e-5  # A metric that was computed in float32 can lie just outside its range.
    if isinstance(value, bool) or not (
        math.isfinite(value) and -rounding <= value <= highest + rounding
    ):
        raise ValueError("no metric or time has this value")
    return float(value)


def _to_csv(results: Iterable[Result]) -> str:
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    results = sorted(results, key=lambda result: (result.pair, result.cell))
    tuned = any(result.chosen for result in results)
    timings = [*_TIMINGS, "tune_seconds"] if tuned else _TIMINGS
    metrics = [*METRICS, *sorted({name for r in results for name in r.metrics} - METRICS.keys())]
    table.writerow([*Pair._fields, *Cell._fields, *metrics, *timings, *["chosen"] * tuned])
    for result in results:
        values = [result.metrics.get(name, math.nan) for name in metrics]
        values += [getattr(result, name) for name in timings]
        numbers = ["" if math.isnan(value) else f"{value:.7g}" for value in values]
        chosen = [spreadsheet_text(settings_text(result.chosen))] if tuned else []
        table.writerow([*map(spreadsheet_text, result.pair), *result.cell, *numbers, *chosen])
    return text.getvalue()
