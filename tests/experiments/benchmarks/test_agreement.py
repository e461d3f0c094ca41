import numpy as np
import pytest

from experiments.benchmarks.agreement import count_disagreements, work_agrees
from experiments.benchmarks.workloads import Side, Work


def test_a_tie_may_swap_and_a_farther_row_may_not():
    x = np.array([[0.0], [1], [-1], [5]])
    nearest = np.array([[1], [0], [0], [1]])
    assert count_disagreements(x, nearest, np.array([[2], [0], [0], [1]])) == 0
    assert count_disagreements(x, nearest, np.array([[3], [0], [0], [0]])) == 2


@pytest.mark.parametrize(("on_card", "agrees"), [(0.804, True), (0.794, False), (np.nan, False)])
def test_work_agrees_if_its_average_precision_is_near_the_cpus(on_card, agrees):
    def measure(side):
        score = {"cpu": 0.8, "cuda": on_card}[side.platform]
        return {"fit": {"seconds": 3}, "predict": {"seconds": 1, "average_precision": score}}

    assert work_agrees(Work("Both", measure), "cuda") is agrees


@pytest.mark.parametrize(("platform", "expected"), [("cuda", "cuda"), (None, "tpu")])
def test_a_side_runs_on_its_platform_or_else_the_users(platform, expected, monkeypatch, tmp_path):
    monkeypatch.setenv("JAX_PLATFORMS", "tpu")
    told = tmp_path / "platform"
    script = "import os, sys; open(sys.argv[1], 'w').write(os.environ['JAX_PLATFORMS'])"
    Side(platform=platform).run("-c", script, told)
    assert told.read_text() == expected
