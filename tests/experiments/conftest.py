import shutil

import numpy as np
import pytest

from experiments.main import main


def toy_flags(make_problem, folder):
    x, y = make_problem()
    np.savez(folder / "toy.npz", x=x, y=y)
    return [f"--dataset={folder / 'toy.npz'}", "--repeats=4", "--noise=0,0.1", "--noreport"]


@pytest.fixture
def toy(make_problem, tmp_path):
    return toy_flags(make_problem, tmp_path)


@pytest.fixture(scope="session")
def finished(make_problem, tmp_path_factory):
    """The result folder of one uninterrupted run of `prior` and `br` on `toy`. Do not change it."""
    folder = tmp_path_factory.mktemp("finished")
    flags = [*toy_flags(make_problem, folder), "--methods=prior,br", f"--out={folder / 'out'}"]
    assert main(flags) == 0
    return folder / "out"


@pytest.fixture
def stored(finished, tmp_path):
    """A copy of `finished` that a test may change."""
    return shutil.copytree(finished, tmp_path / "stored")


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a report's time."""
    monkeypatch.setattr("experiments.report.figure_style.save", lambda *_: None)
