"""Now `mlgcn.nn.gcn`."""

from mlgcn.nn.gcn import TwoLayerNetwork

__all__ = ["TwoLayerNetwork"]
