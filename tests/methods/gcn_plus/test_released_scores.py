"""On real data, the default method scores about as well as that of release f650a2a, or better."""

import json
from pathlib import Path

import numpy as np
import pytest

import mlgcn
from mlgcn.metrics import METRICS

RELEASED = json.loads((Path(__file__).parents[2] / "released" / "gcn_plus_scores.json").read_text())

pytestmark = pytest.mark.slow


def assert_as_good(name, data, is_test, seeds=1):
    x, y, by_seed = data.x[is_test], data.y[is_test], []
    for seed in range(seeds):
        model = mlgcn.make_classifier("gcn_plus", random_state=seed)
        model.fit(data.x[~is_test], data.y[~is_test])
        by_seed.append(mlgcn.evaluate(y, model.decision_function(x), model.predict(x)))
    for key, released in RELEASED[name]["metrics"].items():
        mean = np.mean([metrics[key] for metrics in by_seed])
        loss = (mean - released) * (1 if METRICS[key].lower_is_better else -1)
        assert loss < (0.005 if key in ("hamming_loss", "average_precision") else 0.01), key


def test_on_yeast():
    data = mlgcn.load_dataset("yeast")
    assert_as_good("yeast", data, np.arange(len(data.y)) >= 1500)


def test_on_text(data_dir):
    if not (path := data_dir.parent / "text" / "nlupp.csv").exists():
        pytest.skip("there is no file text/nlupp.csv beside MLGCN_DATA")
    data = mlgcn.load_dataset(path, tags="tags", id="id", text="text", split_column="split")
    # On these 601 rows, the seed alone moves the average precision by up to 0.004.
    assert_as_good("nlupp", data, data.standard_test, seeds=3)
