import numpy as np
import pandas as pd
import pytest

from experiments.benchmarks.timing.runs import compare_programs


@pytest.mark.parametrize(("score", "agrees"), [(0.804, True), (0.794, False), (np.nan, False)])
def test_programs_agree_if_their_scores_are_within_the_limit(score, agrees):
    programs = {
        "ours": lambda: pd.DataFrame({"seconds": [1], "average_precision": 0.8}),
        "peer": lambda: pd.DataFrame({"seconds": [3], "average_precision": score}),
    }
    assert compare_programs(programs, {"average_precision": 0.005}) is agrees


def test_programs_take_turns_and_their_medians_are_compared(capsys):
    seconds = iter([2, 9, 4, 6, 3, 300])

    def program():
        return pd.DataFrame({"seconds": [next(seconds)]})

    compare_programs({"ours": program, "peer": program}, {}, turns=3)
    assert "ratio of the medians 3.0" in " ".join(capsys.readouterr().out.split())
