import re
import shlex
from pathlib import Path

import pandas as pd

from mlgcn.cli.main import main

GUIDE = Path(__file__).parents[1] / "docs" / "guide.md"


def test_the_guides_examples_run_and_the_default_method_learns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(
        r"```(python|sh)\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL
    ):
        if language == "python":
            exec(code, names)
        else:
            assert [main(shlex.split(line)[1:]) for line in code.splitlines()] == [0, 0, 0]

    predicted = pd.read_csv("predictions.csv", dtype={"id": str})
    truth = names["pets"][100:]
    assert predicted["id"].tolist() == truth["id"].tolist()
    assert ((predicted["score_fluffy"] > 0.5) == (truth["fur"].to_numpy() > 0.5)).mean() >= 0.9
    assert len(pd.read_csv("why.csv")) == 200
    assert names["points"].shape == (100, 2)
