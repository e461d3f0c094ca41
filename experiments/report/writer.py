"""Putting the report on disk."""

from pathlib import Path

import pandas as pd

from mlgcn.errors import InputError
from mlgcn.runtime.files import write_text

from . import figure_style, latex, markdown
from .elements import Picture, Table
from .outline import outline
from .scores import Scores
from .study import Study

_OWN_FILES = (
    *(f"tables/{kind}_*.tex" for kind in ("scores", "paired", "ranks", "seconds")),
    *(f"figures/{kind}_*.png" for kind in ("comparison", "noise", "ranks")),
    *(f"figures/{kind}_*.pdf" for kind in ("comparison", "noise", "ranks")),
)


def write_report(results: pd.DataFrame, folder: Path, study: Study) -> Path:
    """Writes `report.md`, `figures/`, `tables/` and `tables.tex` into `folder`.

    Args:
        results: One row per `dataset`, `method`, `noise` and `repeat`, with a column for each
            metric (the four headline ones at least), `fit_seconds` and `predict_seconds`.
        folder: The report's own directory. An earlier report's figures and tables are removed.
        study: How the results came about.

    Returns:
        The path of the Markdown page.

    Raises:
        InputError: If `results` has no rows.
    """
    if results.empty:
        raise InputError("there are no results to report")
    blocks = list(outline(Scores(results, study)))
    tables = [block for block in blocks if isinstance(block, Table)]
    pictures = [block for block in blocks if isinstance(block, Picture)]

    for subfolder in ("figures", "tables"):
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    _remove_earlier_report(folder)
    for table in tables:
        write_text(folder / "tables" / f"{table.stem}.tex", latex.table_source(table))
    write_text(folder / "tables.tex", latex.document(tables))
    for picture in pictures:
        figure_style.save(picture, folder / "figures")
    # The page comes last, so that it exists only beside the figures that it describes.
    write_text(folder / "report.md", markdown.document(blocks))
    return folder / "report.md"


def _remove_earlier_report(folder: Path) -> None:
    for pattern in ("report.md", *_OWN_FILES):
        for path in list(folder.glob(pattern)):
            path.unlink(missing_ok=True)
