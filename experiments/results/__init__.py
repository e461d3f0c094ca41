"""The result folder: the stored results, the manifests of their settings, and their summary."""

from .answers import Answers
from .store import read_answers, read_training

__all__ = ["Answers", "read_answers", "read_training"]
