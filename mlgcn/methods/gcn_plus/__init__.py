"""`gcn_plus`: a GCN, the neighbours' labels and ridge regressions, each out of fold, and a gate."""

from mlgcn.methods.gcn_plus.method import GCNPlus

__all__ = ["GCNPlus"]
