import csv
import re
import shutil
import string
import subprocess
import types
import warnings

import numpy as np
import pandas as pd
import pytest

from experiments.config import Curve
from experiments.protocol import Protocol
from experiments.report import write_report
from experiments.results.contents import DataFacts
from experiments.results.ownership import replaceable_parts
from tests.experiments.runs import recipe

AWKWARD = ["../données $\\frac$ 情感\x1b[2J", string.punctuation]
METHODS = ["[a]:k=30", "*sklearn.ensemble.RandomForestClassifier:n_estimators=50", "c"]
LABELS = ["=1+1", "a,\rb", "007"]


@pytest.fixture(scope="module")
def folder(make_run, tmp_path_factory):
    """A report with awkward names and missing scores, written over an earlier one."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "report.md").write_text("![A](figures/noise_old.png) [B](tables/scores_old.tex)")
    for name in ("figures/noise_old.png", "figures/noise_mine.png", "tables/scores_old.tex"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    losses = {(dataset, method): [0.1, 0.2] for dataset in AWKWARD for method in METHODS}
    del losses[AWKWARD[0], METHODS[0]]
    no_positives = types.SimpleNamespace(
        x=np.zeros((10, 2)), y=np.zeros((10, 3)), label_names=LABELS, groups=None, edges=None
    )
    facts = DataFacts.of(no_positives, Protocol().splits(no_positives.y, 1)[0])
    tuned = recipe({"c": (1, 2, 3)}, "brier", folds=1, a_b=AWKWARD[1])
    results, study = make_run(
        losses,
        (0.05, 0.1),
        ["hamming_loss"],
        metrics=["hamming_loss"],  # Drawing is slow.
        transductive=METHODS[:1],
        unknown_as_absent=METHODS[:2],
        names={METHODS[2]: "=$\\frac$ ßøłçőą"},
        curves=[Curve(AWKWARD[0], "$k^", {METHODS[0]: "$\\a$", METHODS[1]: None})],
        datasets=dict.fromkeys(AWKWARD, facts),
        methods=dict.fromkeys(METHODS, recipe()) | {METHODS[1]: tuned},
        per_label=pd.DataFrame({"method": METHODS, "label": LABELS, "auc": [0.5, np.nan, 1]}),
    )
    results["chosen"] = [{"c": 3} if method == METHODS[1] else {} for method in results["method"]]
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # A missing glyph or a collapsed layout.
        warnings.simplefilter("error", RuntimeWarning)
        assert write_report(results, folder, study) == folder / "report.md"
    return folder


def test_the_page_links_exactly_the_files_written_and_a_users_own_file_survives(folder):
    page = (folder / "report.md").read_text(encoding="utf-8")
    linked = set(re.findall(r"\]\(((?:figures|tables)/[\w.]+)\)", page))
    files = {path.relative_to(folder).as_posix() for path in folder.glob("*/*")}
    assert files == linked | {"figures/noise_mine.png"}
    assert {"figures/comparison_noise_0p05.png", "figures/curve_1_hamming_loss.pdf"} <= files
    assert "(per_label.csv)" in page


def test_a_later_report_would_remove_every_file_of_this_one(folder):
    others = set(folder.glob("*/*")) - set(replaceable_parts(folder, []))
    assert [path.name for path in others] == ["noise_mine.png"]


def test_names_in_the_spreadsheet_stay_text(folder):
    with (folder / "per_label.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["'=1+1", *LABELS[1:]]
    assert [row["auc"] for row in rows] == ["0.5", "", "1"]
    assert rows[2]["display_name"].startswith("'=")


def test_figures_embed_truetype_fonts(folder):
    pdf = (folder / "figures/ranks_hamming_loss_noise_0p1.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_tables_compile_and_fit_the_page(folder):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "tables.tex"]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
    log = (folder / "tables.log").read_text(encoding="latin-1")
    assert not re.search("Overfull|Float too large|Missing character", log)
