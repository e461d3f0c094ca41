"""`gcn_plus`: denoising, three views of a row, the evidence in each, and a gate."""

from mlgcn.methods.gcn_plus.method import GCNPlus

__all__ = ["GCNPlus"]
