import json
import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments import report
from experiments.main import main
from experiments.results import read_answers
from experiments.results.store import Store, file_name
from mlgcn.metrics import METRICS, Metric
from tests.experiments.runs import results, stamps

RELEASED = Path(__file__).parents[2] / "released"


def test_the_report_waits_for_another_process_that_is_writing(toy, stored, monkeypatch):
    def write_while_a_rival_waits(*_):
        rivals.append(pool.submit(take_a_turn))
        with pytest.raises(TimeoutError):
            rivals[0].result(timeout=0.2)

    def take_a_turn():
        with Store(stored).lock():
            return "had its turn"

    rivals = []
    monkeypatch.setattr(report, "report_on", write_while_a_rival_waits)
    with ThreadPoolExecutor(1) as pool:
        assert main([*toy, "--methods=prior,br", "--report", f"--out={stored}"]) == 0
    assert rivals[0].result() == "had its turn"


def test_a_later_shard_keeps_manifests_and_removes_only_abandoned_files(toy, tmp_path):
    arguments = [*toy, "--methods=prior", f"--out={tmp_path}"]
    main([*arguments, "--shard=0/2"])
    manifest, name = tmp_path / "cells/protocol.json", f".{'a' * 32}.partial"
    abandoned = [tmp_path / name, tmp_path / "cells/toy/prior" / name]
    mine, recent = tmp_path / ".mine.partial", tmp_path / "cells" / name
    for path in [*abandoned, mine, manifest]:
        path.touch()
        os.utime(path, (0, 0))
    recent.touch()
    assert main([*arguments, "--shard=1/2"]) == 0
    assert set(tmp_path.rglob("*.partial")) == {mine, recent}
    assert manifest.stat().st_mtime == 0


def test_a_released_result_folder_opens_whole(tmp_path):
    out = shutil.copytree(RELEASED / "results_1", tmp_path / "out")
    before, old = stamps(out), pd.read_csv(out / "results.csv")
    flags = ["--dataset=yeast", "--methods=gcn,br", "--noise=0,0.06", "--repeats=2", "--noreport"]
    assert main([*flags, f"--out={out}"]) == 0
    assert stamps(out) == before
    pd.testing.assert_frame_equal(pd.read_csv(out / "results.csv")[old.columns], old)


@pytest.mark.usefixtures("no_figures")
def test_a_new_metric_is_filled_from_stored_scores_and_is_blank_without_them(
    toy, tmp_path, monkeypatch
):
    arguments = [*toy, "--methods=prior,br", "--noise=0", f"--out={tmp_path}"]
    assert main([*arguments, "--repeats=1", "--scores_mb=0"]) == main(arguments) == 0
    before = stamps(tmp_path)
    monkeypatch.setitem(METRICS, "top", Metric("Top score", lambda of: of.scores.max()))
    assert main([*arguments, "--report", "--nocompute", "--metrics=top"]) == 0
    tops = [read_answers(tmp_path, "toy", "br", 0, repeat).scores.max() for repeat in (1, 2, 3)]
    np.testing.assert_allclose(results(tmp_path).loc["toy", "br", 0]["top"], [np.nan, *tops], 1e-6)
    assert "Top score" in (tmp_path / "report" / "report.md").read_text()
    assert stamps(tmp_path) == before


@pytest.mark.parametrize(
    "edit",
    [
        {"hamming_loss": 7},
        {"micro_f1": "good"},
        {"repeat": 3},
        {"noise": None},
        {"method": 5},
        {"fit_seconds": 10**400},
    ],
)
def test_a_cell_that_was_edited_gets_one_line_with_its_name(toy, stored, capsys, edit):
    path = stored / "cells/toy/prior/noise=0.0,repeat=0.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | edit))
    assert main([*toy, "--methods=prior", f"--out={stored}"]) == 1
    assert capsys.readouterr().err == f"error: {path} is damaged; delete it and run again\n"


def test_file_names_are_plain_short_and_distinct():
    texts = ["gcn", "GCN", "gcn:k=3", "gcn-k-3", "../x", "", "é", "x" * 300, "x" * 301]
    names = list(map(file_name, texts))
    assert (names[0], len(set(names))) == ("gcn", len(texts))
    assert all(re.fullmatch(r"(?!\.)[a-z0-9_.-]{1,60}", name) for name in names[:5] + names[6:])
