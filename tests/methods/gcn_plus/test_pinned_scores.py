"""The default method's scores on real data. Only a new revision of it may change them."""

import json
from pathlib import Path

import numpy as np
import pytest

import mlgcn

PINNED = json.loads((Path(__file__).parents[2] / "released" / "gcn_plus_scores.json").read_text())

pytestmark = pytest.mark.slow


def assert_as_pinned(name, data, is_test):
    model = mlgcn.make_classifier("gcn_plus").fit(data.x[~is_test], data.y[~is_test])
    x, y = data.x[is_test], data.y[is_test]
    scores, pinned = model.decision_function(x), PINNED[name]
    metrics = mlgcn.evaluate(y, scores, model.predict(x))
    # Another processor rounds differently, and the network's training magnifies that.
    np.testing.assert_allclose(scores[:5], pinned["first_scores"], atol=0.005)
    assert {key: metrics[key] for key in pinned["metrics"]} == pytest.approx(
        pinned["metrics"], abs=0.0025
    )


def test_on_yeast():
    data = mlgcn.load_dataset("yeast")
    assert_as_pinned("yeast", data, np.arange(len(data.y)) >= 1500)


def test_on_text(data_dir):
    if not (path := data_dir.parent / "text" / "nlupp.csv").exists():
        pytest.skip("there is no file text/nlupp.csv beside MLGCN_DATA")
    data = mlgcn.load_dataset(path, tags="tags", id="id", text="text", split_column="split")
    assert_as_pinned("nlupp", data, data.standard_test)
