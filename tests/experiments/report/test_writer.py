import re
import shutil
import string
import subprocess
import warnings

import numpy as np
import pytest

from experiments.report import outline, write_report
from mlgcn.errors import InputError

AWKWARD = ["../données $\\frac$ 情感", string.punctuation]
METHODS = ["[a]:k=30", "*sklearn.ensemble.RandomForestClassifier:n_estimators=50", "ßøłçőą"]


@pytest.fixture(scope="module")
def folder(make_run, tmp_path_factory):
    """A report with awkward names and missing scores, written over an earlier one."""
    folder = tmp_path_factory.mktemp("report")
    for name in ("figures/noise_old.png", "figures/mine.png", "tables/scores_old.tex"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    losses = {(dataset, method): [0.1, 0.2] for dataset in AWKWARD for method in METHODS}
    del losses[AWKWARD[0], METHODS[0]]
    metrics = ["hamming_loss", "one_error"]
    results, study = make_run(losses, (0.05, 0.1), metrics, transductive=METHODS[:1])
    results["one_error"] = np.nan
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(outline, "_HEADLINE", metrics)  # Drawing is slow, and two show both cases.
        warnings.simplefilter("error", UserWarning)  # A missing glyph or a collapsed layout.
        warnings.simplefilter("error", RuntimeWarning)
        assert write_report(results, folder, study) == folder / "report.md"
    return folder


def test_the_page_links_exactly_the_files_written_and_a_users_own_file_survives(folder):
    page = (folder / "report.md").read_text(encoding="utf-8")
    linked = set(re.findall(r"\]\(((?:figures|tables)/[\w.]+)\)", page))
    files = {path.relative_to(folder).as_posix() for path in folder.glob("*/*")}
    assert files == linked | {"figures/mine.png"}
    assert {"figures/comparison_noise_0p05.png", "figures/noise_one_error.pdf"} <= files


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


def test_empty_results_are_refused(make_run, tmp_path):
    results, study = make_run({("d", "a"): 0.1})
    with pytest.raises(InputError, match="no results"):
        write_report(results.iloc[:0], tmp_path, study)
