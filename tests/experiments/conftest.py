import numpy as np
import pytest


@pytest.fixture
def toy(make_problem, tmp_path):
    x, y = make_problem()
    np.savez(tmp_path / "toy.npz", x=x, y=y)
    return [f"--dataset={tmp_path / 'toy.npz'}", "--repeats=4", "--noise=0,0.1", "--noreport"]
