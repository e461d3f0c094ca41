"""Adds the files in `tests/released/` that a new method lacks. It never replaces one.

    python tests/add_released.py

Each case gets a folder under `cases/`: a saved model, a pickled estimator, and the scores that a
new fit must give through the estimator and through the runner. A later revision of a method gets
cases of its own.
"""

import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import mlgcn

CASES = Path(__file__).parent / "released" / "cases"
QUICK = {"epochs": 12, "hidden": 8, "trees": 5, "min_leaf": 5}
# Beside each method's defaults: settings that change what its state holds, or how it is fitted.
VARIANTS = {
    "gcn_beta": ("gcn", {"beta": 0.3, "symmetric": True, "dropout": 0.2, "loss": "bpmll"}),
    "gcn_plus_graph_only": ("gcn_plus", {"kernels": False, "ranks": False, "denoising": False}),
    "gcn_plus_kernels_only": ("gcn_plus", {"graph": False, "metric": False, "gating": False}),
    "pcc_sampled": ("pcc", {"max_exact": 0, "loss": "f1", "samples": 50}),
}
RUNNER_ONLY = ("svm_rbf", "extra_trees:trees=5")
RUNNER_FLAGS = ("--repeats=2", "--noise=0,0.1", "--seed=3", "--noreport")


def current_case(name):
    revision = mlgcn.METHODS[name].revision
    return name if revision == 1 else f"{name}_{revision}"


def problem(case=None):
    """Returns training rows, their labels and new rows. One label is constant, and some rows
    are unlabelled."""
    rng = np.random.RandomState(0)
    x = rng.uniform(size=(66, 5))
    logits = (x - 0.5) @ rng.standard_normal((5, 5)) + 0.15 * rng.standard_normal((66, 1))
    y = (logits[:60] > 0).astype(float)
    y[:, 3] = 0
    y[[7, 31]] = np.nan
    frame = pd.DataFrame(x * [1, 10, 100, 1, 1] + 3, columns=list("abcde"))
    if case and case.startswith("gcn_plus_text"):
        frame["e"] = [" ".join(f"Word{j}{round(3 * v)}" for j, v in enumerate(row)) for row in x]
    if case == "br_wild":
        frame["b"] = np.exp(frame["b"] * 1.5)
        frame.loc[[5, 62], "c"] = -9999, 1e6
    return frame[:60], pd.DataFrame(y, columns=list("vwxyz")), frame[60:]


def write_dataset(folder):
    x, y, _ = problem()
    np.savez(folder / "toy.npz", x=x, y=y)
    return folder / "toy.npz"


def read_cells(out):
    """Returns the metrics of each result in a folder that holds one method."""
    skipped = {"dataset", "method", "mlgcn", "device"}
    skipped |= {"fit_seconds", "tune_seconds", "predict_seconds"}
    cells = [json.loads(path.read_text()) for path in sorted(out.rglob("noise=*.json"))]
    return [{name: cell[name] for name in cell if name not in skipped} for cell in cells]


def through_runner(spec):
    with tempfile.TemporaryDirectory() as scratch:
        data, out = write_dataset(Path(scratch)), Path(scratch, "out")
        flags = [f"--dataset={data}", f"--methods={spec}", f"--out={out}", *RUNNER_FLAGS]
        command = [sys.executable, "-m", "experiments.main", *flags]
        subprocess.run(command, check=True, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE)
        return {"spec": spec, "cells": read_cells(out)}


def add_estimator(case, name, settings, **shared):
    fields = mlgcn.METHODS[name].setting_fields()
    settings = {key: value for key, value in QUICK.items() if key in fields} | settings
    parameters = settings | shared | {"random_state": 3}
    x, y, new = problem(case)
    model = mlgcn.make_classifier(name, **parameters).fit(x, y)
    expected = {
        "estimator": {
            "name": name,
            "revision": mlgcn.METHODS[name].revision,
            "parameters": parameters,
            "scores": model.decision_function(new).round(6).tolist(),
            "labels": model.predict(new).tolist(),
            "thresholds": model.thresholds_.round(6).tolist(),
        }
    }
    if not shared:
        spec = ":".join([name, *(f"{key}={value}" for key, value in settings.items())])
        expected["runner"] = through_runner(spec)
    folder = write_expected(case, expected)
    mlgcn.save(model, folder / "model.npz")
    (folder / "estimator.pkl").write_bytes(pickle.dumps(model))


def write_expected(case, expected):
    folder = CASES / case
    folder.mkdir(parents=True)
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    print(f"Added {folder}")
    return folder


def main():
    cases = {current_case(name): (name, {}) for name in mlgcn.METHODS} | VARIANTS
    for case, (name, settings) in cases.items():
        if not (CASES / case).exists():
            add_estimator(case, name, settings)
    if not (CASES / "br_tuned").exists():
        add_estimator("br_tuned", "br", {}, threshold="tuned", at_least_one=True)
    if not (CASES / "br_wild").exists():
        add_estimator("br_wild", "br", {}, at_least_one=True)
    with_text = f"gcn_plus_text_{mlgcn.METHODS['gcn_plus'].revision}"
    if not (CASES / with_text).exists():
        add_estimator(with_text, "gcn_plus", {}, text=["e"])
    for spec in RUNNER_ONLY:
        case = spec.partition(":")[0]
        if not (CASES / case).exists():
            write_expected(case, {"runner": through_runner(spec)})


if __name__ == "__main__":
    main()
