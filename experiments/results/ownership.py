"""The one rule for the files outside `cells/`: only the runner's earlier output is replaced.

That output is known by how it starts, so the rule also holds in the folders of earlier releases.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from mlgcn.errors import InputError

from .documents import ANOTHER_FOLDER

REPORT_TITLE = "Comparison of multilabel methods"
# A column that a user added at the end of a table makes it the user's file.
_STARTS = {
    "results.csv": (
        r"dataset,method,noise,repeat,[^\r\n]+,predict_seconds(,tune_seconds)?(,chosen)?\r?\n"
    ),
    "run.json": r'\{\s*"format": \d+,\s*"time": "[^"]+",\s*"arguments": ',
    "report/report.md": f"# {REPORT_TITLE}\r?\n",
    "report/tables.tex": r"\\documentclass\{article\}\s+\\usepackage\[a4paper,margin=20mm\]",
    "report/per_label.csv": r"dataset,method,noise,label,positives,[\w,]+,auc(,display_name)?\r?\n",
}
_START_BYTES = 4096
# Users' text cannot pass for such a link, because its brackets are escaped.
_LINK = re.compile(r"(?<!\\)\]\(((?:figures|tables)/[\w+-]+\.(?:png|pdf|tex))\)")


def require_own_files(folder: Path, report: bool) -> None:
    """Raises `InputError` if a run's files, or its `report`, would replace somebody else's."""
    for name, start in _STARTS.items():
        path = folder / name
        if (report or path.parent == folder) and path.exists() and not _starts_with(path, start):
            raise foreign_file(path)


def replaceable_parts(report: Path, needed: Iterable[str]) -> list[Path]:
    """Returns the figures and tables of the earlier report in this folder: those that it links to.

    Raises:
        InputError: If any other file has one of the `needed` names.
    """
    page = report / "report.md"
    linked = _LINK.findall(page.read_text("utf-8", "replace")) if page.exists() else []
    for name in needed:
        if name not in linked and (report / name).exists():
            raise foreign_file(report / name)
    return [report / name for name in linked]


def foreign_file(path: Path) -> InputError:
    """Returns the error for a file that is in the way."""
    return InputError(
        f"{path} exists and was not written by this runner; move it, or {ANOTHER_FOLDER}"
    )


def _starts_with(path: Path, pattern: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(pattern.encode(), file.read(_START_BYTES)))
