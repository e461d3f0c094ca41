import numpy as np
import pytest

from experiments.benchmarks.agreement import count_disagreements, work_agrees
from experiments.benchmarks.workloads import Work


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
