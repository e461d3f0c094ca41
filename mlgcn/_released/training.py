"""Now `mlgcn.nn.training`."""

from mlgcn.nn.training import train

__all__ = ["train"]
