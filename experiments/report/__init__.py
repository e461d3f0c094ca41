"""The report that compares methods: Markdown with figures, and LaTeX tables."""

from .study import Study
from .writer import report_on_sweep, write_report

__all__ = ["Study", "report_on_sweep", "write_report"]
