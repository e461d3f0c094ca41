"""The pieces of work that `versus_release` and `gpu` time, each in a new process with no cache."""

import contextlib
import dataclasses
import json
import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import mlgcn

from . import timed_estimator
from .measure import Usage, run_python
from .timed_estimator import Parts
from .topics import documents

# What `--methods=all` meant in the first release.
_STUDY_METHODS = (
    "gcn,gcn_inductive,gcn_plus,br,cc,pcc,clr,lp,rakel,mlknn,mlsvm,mldt,csmlc,rethinknet,bpmll,mlp,"
    "prior,svm_rbf,extra_trees"
)
_TEST_SHARE = 0.2


@dataclasses.dataclass(frozen=True)
class Sizes:
    """How much work there is.

    Attributes:
        most_rows: Of a catalogue's data set, or None for all.
        large_rows: Of the large data set, a fifth of which are predicted.
        sample: How many of those the earlier checkout predicts, and both are scored on.
        sparse: The training rows and the columns of the sparse data.
        study: The study's flags.
    """

    most_rows: int | None = None
    large_rows: int = 1_000_000
    sample: int = 10_000
    sparse: tuple[int, int] = (20_000, 200_000)
    study: tuple[str, ...] = (
        "--dataset=emotions,water_quality,scene,yeast",
        f"--methods={_STUDY_METHODS}",
    )


TOY = Sizes(150, 500, 50, (120, 2_000), ("--methods=prior", "--repeats=2", "--noise=0"))


class Side(NamedTuple):
    """A checkout of mlgcn, and the platform that JAX must use, if any."""

    checkout: Path = Path(__file__).resolve().parents[2]
    is_earlier: bool = False
    platform: str | None = None

    def run(self, *arguments: object) -> Usage:
        """Runs Python on this checkout, with the working directory as the user's cache."""
        variables = {
            "PYTHONPATH": str(self.checkout),
            "XDG_CACHE_HOME": str(Path.cwd()),
            "JAX_ENABLE_COMPILATION_CACHE": "true",
            "JAX_COMPILATION_CACHE_DIR": None,
            "JAX_PLATFORMS": self.platform or os.environ.get("JAX_PLATFORMS"),
        }
        return run_python("-P", *arguments, environment=variables)


class Work(NamedTuple):
    """A line of the table. `measure` runs in an empty working directory."""

    title: str
    measure: Callable[[Side], Parts]
    is_new: bool = False

    def on(self, side: Side) -> Parts:
        """Measures the work once."""
        with _empty_directory():
            return self.measure(side)


def workloads(method: str, sizes: Sizes) -> dict[str, Work]:
    """Returns all the work by name."""

    def on_rows(task: str, dataset: str) -> Callable[[Side], Parts]:
        return lambda side: _estimator(side, task, method, _split(dataset, sizes.most_rows))

    def sparse(name: str) -> Work:
        n, d = sizes.sparse
        title = f"`{name}` on sparse {n:,} x {d:,}"
        return Work(title, lambda side: _sparse(side, name, n, d), is_new=True)

    large = (
        f"{sizes.large_rows:,} x 64 (the earlier prediction is timed on {sizes.sample:,} rows and "
        f"scaled to {round(_TEST_SHARE * sizes.large_rows):,}; both are scored on those rows)"
    )
    return {
        "small_file": Work("`mlgcn fit` on 100 rows", lambda side: _small_file(side, method)),
        "yeast_fit": Work("A yeast fit, compiled", on_rows("compiled_fit", "yeast")),
        "20ng": Work("Fit and predict on 20ng", on_rows("fit_and_predict", "20ng")),
        "bibtex": Work("Fit and predict on bibtex", on_rows("fit_and_predict", "bibtex")),
        "one_row": Work("One new row of yeast", on_rows("one_row", "yeast")),
        "model_size": Work("The saved yeast model", on_rows("saved_size", "yeast")),
        "yeast_command": Work("`./launch.sh --dataset=yeast`", _yeast_command),
        "study": Work(
            "19 methods on the chapter's four data sets",
            lambda side: {"": _runner(side, *sizes.study)},
        ),
        "million": Work(large, lambda side: _large(side, method, sizes)),
        **{f"sparse_{name}": sparse(name) for name in ("gcn_plus", "br", "deep_mlp")},
    }


def _small_file(side: Side, method: str) -> Parts:
    features = np.random.RandomState(0).uniform(size=(100, 3)).round(3)
    pets = pd.DataFrame(features, columns=["size", "fur", "noise"])
    pets.insert(0, "id", [f"{number:04}" for number in range(len(pets))])
    pets["tags"] = ["; ".join(np.array(["large", "fluffy", "loud"])[row > 0.5]) for row in features]
    pets.to_csv("train.csv", index=False)
    flags = ["--tags=tags", "--id=id", "--model=model.npz", f"--method={method}"]
    return {"": side.run("-m", "mlgcn", "fit", "train.csv", *flags)._asdict()}


def _yeast_command(side: Side) -> Parts:
    return {"empty cache": _runner(side), "warm cache": _runner(side)}


def _runner(side: Side, *flags: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as out:
        return side.run("-m", "experiments.main", *flags, f"--out={out}")._asdict()


def _large(side: Side, method: str, sizes: Sizes) -> Parts:
    return _estimator(
        side,
        "fit_then_predict",
        method,
        _split(f"synthetic:rows={sizes.large_rows}"),
        {} if side.is_earlier else {"search": "approximate"},
        scored=sizes.sample,
        extrapolates=side.is_earlier,
    )


def _sparse(side: Side, method: str, n: int, d: int) -> Parts:
    tested = n // 10
    x, y = documents(n + tested, d, words=100, labels=100)
    arrays = x[:n], y[:n], x[n:], y[n:]
    return _estimator(side, "fit_then_predict", method, arrays, scored=tested, extrapolates=False)


def _split(dataset: str, most_rows: int | None = None) -> tuple[np.ndarray, ...]:
    """Loads with this checkout, so that both get the same arrays, whatever names each knows."""
    data = mlgcn.load_dataset(dataset)
    rows = np.random.RandomState(0).permutation(len(data.y))[:most_rows]
    train, test = np.split(rows, [int((1 - _TEST_SHARE) * len(rows))])
    return data.x[train], data.y[train], data.x[test], data.y[test]


def _estimator(
    side: Side,
    task: str,
    method: str,
    arrays: tuple[Any, ...],
    settings: dict[str, Any] | None = None,
    **options: Any,
) -> Parts:
    """Runs a task of `timed_estimator.Job`. Every part gets the whole process's peak memory."""
    job, answer = Path("job.pickle"), Path("measures.json")
    with job.open("wb") as file:
        pickle.dump((task, options, method, settings or {}, arrays), file, protocol=5)
    usage = side.run(timed_estimator.__file__, job, answer)
    found = json.loads(answer.read_text("utf-8"))
    if not Path(found["package"]).is_relative_to(side.checkout):
        raise ChildProcessError(f"{found['package']} ran in the place of {side.checkout}")
    return {name: part | {"gigabytes": usage.gigabytes} for name, part in found["parts"].items()}


@contextlib.contextmanager
def _empty_directory() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield
