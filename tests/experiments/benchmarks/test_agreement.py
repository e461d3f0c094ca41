import numpy as np

from experiments.benchmarks.agreement import count_disagreements


def test_a_tie_may_swap_and_a_farther_row_may_not():
    x = np.array([[0.0], [1], [-1], [5]])
    nearest = np.array([[1], [0], [0], [1]])
    assert count_disagreements(x, nearest, np.array([[2], [0], [0], [1]])) == 0
    assert count_disagreements(x, nearest, np.array([[3], [0], [0], [0]])) == 2
