import numpy as np
import pandas as pd
import pytest

from experiments.config import Presentation
from experiments.report import Study
from mlgcn.metrics import HEADLINE_METRICS, METRICS


@pytest.fixture(scope="session")
def make_run():
    """Builds results and their study from {(data set, method): the loss in each repeat}.

    Metrics for which higher is better get 1 - loss, so every metric agrees on the winner.
    Further arguments are fields of the study or of its presentation.
    """

    def make(losses, noise_levels=(0.0,), columns=HEADLINE_METRICS, **study):
        results = pd.DataFrame(
            {"dataset": dataset, "method": method, "noise": noise, "repeat": repeat}
            | {m: loss + noise if METRICS[m].lower_is_better else 1 - loss - noise for m in columns}
            | {"fit_seconds": 1.0 + repeat, "predict_seconds": 0.0001, "chosen": {}}
            for (dataset, method), repeats in losses.items()
            for noise in noise_levels
            for repeat, loss in enumerate(np.atleast_1d(repeats))
        )
        ratios = dict.fromkeys(results["dataset"], 0.25)
        shown = {name: study.pop(name) for name in vars(Presentation()) if name in study}
        study = {"transductive": (), "failures": (), "presentation": Presentation(**shown)} | study
        return results, Study("Random splits.", ratios, device="a CPU", **study)

    return make
