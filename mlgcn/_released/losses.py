"""Now `mlgcn.nn.losses`."""

from mlgcn.nn.losses import bpmll, cross_entropy, squared_error

__all__ = ["bpmll", "cross_entropy", "squared_error"]
