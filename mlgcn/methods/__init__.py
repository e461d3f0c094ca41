"""The contract, the registry, and one file or folder for each method."""

from mlgcn.methods.registry import METHODS

__all__ = ["METHODS"]
