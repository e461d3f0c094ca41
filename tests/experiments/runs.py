"""Starting the runner, and reading what it left."""

import os
import subprocess
import sys
import types
from pathlib import Path

import pandas as pd

from experiments import options
from experiments.results.documents import as_stored
from experiments.results.overview import MethodSettings
from mlgcn.engine.recipe import Recipe
from mlgcn.metrics import METRICS
from mlgcn.model.grids import Tuning

KEYS = ["dataset", "method", "noise", "repeat"]
GCN = "gcn:epochs=15:hidden=8"
# A background job ignores SIGINT, and its children inherit that unless they undo it.
IN_THE_FOREGROUND = (
    "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
    "from experiments.main import run; run()"
)


def config(*flags):
    return options.read_config(options.parse_flags(flags), flags)


def recipe(grid=None, metric="micro_f1", folds=3, **settings):
    """Returns a method's stored settings: exactly these fixed ones, and this grid."""
    method = types.SimpleNamespace(settings=lambda: settings | dict.fromkeys(grid or ()))
    tuning = Tuning(grid, metric, folds) if grid else None
    return MethodSettings.of(as_stored(Recipe(method, tuning=tuning).settings()))


def results(folder):
    return pd.read_csv(folder / "results.csv").set_index(KEYS)[list(METRICS)]


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("noise=*.json")}


def start(*arguments):
    return subprocess.Popen(
        [sys.executable, "-c", IN_THE_FOREGROUND, *arguments],
        cwd=Path(__file__).parents[2],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "1"},
    )
