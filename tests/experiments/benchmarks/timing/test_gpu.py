"""The checks run for real, with the CPU in the place of a card."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

from experiments.benchmarks.timing import gpu

TINY = "synthetic:rows=60:features=5:labels=4"
FLAGS = [f"--dataset={TINY}", "--methods=prior", "--repeats=1", "--noise=0"]


@pytest.mark.slow
def test_the_cpu_agrees_with_itself(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[4])
    checks = {
        "graph": partial(gpu.neighbours_agree, TINY),
        "scores": partial(gpu.scores_agree, FLAGS, ["average_precision"]),
    }
    assert gpu.failures(checks, "cpu") == []


@pytest.mark.slow
def test_a_check_fails_without_its_device_and_stops_no_other(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[4])
    checks = {
        "scores": partial(gpu.scores_agree, FLAGS, ["average_precision"]),
        "differs": lambda platform: False,
        "agrees": lambda platform: True,
    }
    assert gpu.failures(checks, "missing") == ["scores", "differs"]


@pytest.mark.parametrize(("farthest", "agrees"), [(2.000001, True), (2.001, False)])
def test_neighbours_may_differ_only_by_a_tie(farthest, agrees, monkeypatch):
    def search(module, dataset, kind, path, platform):
        np.savez(path, true_distances=[[1, 2], [1, 2 if platform == "cpu" else farthest]])

    monkeypatch.setattr(gpu, "run_module", search)
    assert gpu.neighbours_agree(TINY, "cuda") is agrees
