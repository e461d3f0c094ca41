"""The result folder: its cells, the manifests that say what made them, and their summaries."""

from .answers import Answers
from .store import read_answers

__all__ = ["Answers", "read_answers"]
