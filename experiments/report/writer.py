"""Writing the report's files."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mlgcn.runtime.files import write_text
from mlgcn.runtime.spreadsheets import spreadsheet_text

from ..config import Presentation
from ..results.overview import Overview
from ..results.ownership import replaceable_parts, require_own_files
from ..results.store import Failure, Store
from . import figure_style, latex, markdown
from .elements import Picture, Table
from .outline import PER_LABEL_FILE, outline
from .pages import table_pages
from .scores import Scores
from .study import Study


def report_on(
    store: Store, overview: Overview, presentation: Presentation, failures: Sequence[Failure]
) -> Path:
    """Writes the report into the result folder, and returns the path of `report.md`."""
    table = pd.DataFrame(
        result.as_row() | {"tune_seconds": result.tune_seconds, "chosen": dict(result.chosen)}
        for result in overview.results
    )
    require_own_files(store.folder, report=True)
    study = Study.of(store, overview, presentation, failures)
    return write_report(table, store.folder / "report", study)


def write_report(results: pd.DataFrame, folder: Path, study: Study) -> Path:
    """Writes `report.md`, `figures/`, `tables/`, `tables.tex` and `per_label.csv` into `folder`.

    Args:
        results: One row per `dataset`, `method`, `noise` and `repeat`, with a column for each
            metric, `fit_seconds` and `predict_seconds`. If a method was tuned, the column `chosen`
            holds a dict of the chosen values, and `tune_seconds` the time of the search.
        folder: The report's own directory. An earlier report's figures and tables are removed.
        study: How the results were made.

    Returns:
        The path of `report.md`.
    """
    blocks = list(outline(Scores(results, study)))
    pages = [page for block in blocks if isinstance(block, Table) for page in table_pages(block)]
    pictures = [block for block in blocks if isinstance(block, Picture)]

    needed = [f"tables/{page.stem}.tex" for page in pages]
    needed += [f"figures/{each.stem}.{suffix}" for each in pictures for suffix in ("png", "pdf")]
    earlier = replaceable_parts(folder, needed)

    for subfolder in ("figures", "tables"):
        (folder / subfolder).mkdir(parents=True, exist_ok=True)
    for path in [*earlier, folder / PER_LABEL_FILE]:
        path.unlink(missing_ok=True)
    # This is written first, because its links tell the next report which files it may replace.
    write_text(folder / "report.md", markdown.document(blocks))
    for page in pages:
        write_text(folder / "tables" / f"{page.stem}.tex", latex.table_source(page))
    write_text(folder / "tables.tex", latex.document(pages))
    if study.per_label is not None:
        write_text(folder / PER_LABEL_FILE, _spreadsheet(study.per_label, study.presentation))
    for picture in pictures:
        figure_style.save(picture, folder / "figures")
    return folder / "report.md"


def _spreadsheet(per_label: pd.DataFrame, presentation: Presentation) -> str:
    """Returns CSV. The column `method` matches `results.csv`, so display names get their own."""
    table = per_label.copy()
    if presentation.names:
        table["display_name"] = table["method"].map(presentation.name)
    for column in table.select_dtypes(exclude="number"):
        table[column] = [spreadsheet_text(str(text)) for text in table[column]]
    # With this line ending, pandas quotes a name that contains either \r or \n.
    return table.to_csv(index=False, float_format="%.6g", lineterminator="\r\n")
