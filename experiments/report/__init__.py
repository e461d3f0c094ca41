"""The report of a study: Markdown with figures, and LaTeX tables."""

from .study import Study
from .writer import write_report

__all__ = ["Study", "write_report"]
