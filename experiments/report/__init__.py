"""The report that compares methods: Markdown with figures, and LaTeX tables."""

from .study import Study
from .writer import report_on, write_report

__all__ = ["Study", "report_on", "write_report"]
