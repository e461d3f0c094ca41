"""Putting the report on disk."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from mlgcn.errors import InputError, unknown_name
from mlgcn.metrics import METRICS
from mlgcn.runtime.files import write_text
from mlgcn.runtime.spreadsheets import spreadsheet_text

from . import figure_style, latex, markdown
from .elements import Picture, Table
from .names import NOISE_WORDS
from .outline import PER_LABEL_FILE, outline
from .pages import table_pages
from .scores import Scores
from .study import Study

_TABLES = ("scores", "paired", "wilcoxon", "ranks", "curve", "setup", "seconds")
_FIGURES = ("comparison", "noise", "ranks", "curve")
_OWN_FILES = (
    "report.md",
    "tables.tex",
    PER_LABEL_FILE,
    *(f"tables/{kind}_*.tex" for kind in _TABLES),
    *(f"figures/{kind}_*.{suffix}" for kind in _FIGURES for suffix in ("png", "pdf")),
)


def write_report(results: pd.DataFrame, folder: Path, study: Study) -> Path:
    """Writes `report.md`, `figures/`, `tables/`, `tables.tex` and `per_label.csv` into `folder`.

    Args:
        results: One row per `dataset`, `method`, `noise` and `repeat`, with a column for each
            metric, `fit_seconds` and `predict_seconds`. A column `chosen` may hold the values
            that tuning chose, as a dict.
        folder: The report's own directory. An earlier report's figures and tables are removed.
        study: How the results came about.

    Returns:
        The path of the Markdown page.

    Raises:
        InputError: If `results` has no rows, or the study names an unknown metric or noise.
    """
    if results.empty:
        raise InputError("there are no results to report")
    for metric in study.metrics:
        if metric not in METRICS:
            raise unknown_name("metric", metric, METRICS)
    if study.noise_kind not in NOISE_WORDS:
        raise unknown_name("kind of noise", study.noise_kind, NOISE_WORDS)
    blocks = list(outline(Scores(results.reset_index(drop=True), study)))
    tables = [page for block in blocks if isinstance(block, Table) for page in table_pages(block)]
    pictures = [block for block in blocks if isinstance(block, Picture)]

    for subfolder in ("figures", "tables"):
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    _remove_earlier_report(folder)
    for table in tables:
        write_text(folder / "tables" / f"{table.stem}.tex", latex.table_source(table))
    write_text(folder / "tables.tex", latex.document(tables))
    if study.per_label is not None:
        write_text(folder / PER_LABEL_FILE, _spreadsheet(study.per_label, study.display_names))
    for picture in pictures:
        figure_style.save(picture, folder / "figures")
    # The page comes last, so that it exists only beside the figures that it describes.
    write_text(folder / "report.md", markdown.document(blocks))
    return folder / "report.md"


def _spreadsheet(per_label: pd.DataFrame, display_names: Mapping[str, str]) -> str:
    """Returns CSV. Methods keep their labels, which `results.csv` has too."""
    table = per_label.copy()
    if display_names:
        table["display_name"] = [display_names.get(method, method) for method in table["method"]]
    for column in table.select_dtypes(exclude="number"):
        table[column] = [spreadsheet_text(str(text)) for text in table[column]]
    # With this ending, a name that holds either kind of line break is quoted.
    return table.to_csv(index=False, float_format="%.6g", lineterminator="\r\n")


def _remove_earlier_report(folder: Path) -> None:
    for pattern in _OWN_FILES:
        for path in list(folder.glob(pattern)):
            path.unlink(missing_ok=True)
