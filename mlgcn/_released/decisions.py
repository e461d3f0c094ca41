"""Now `mlgcn.pipeline.decisions`."""

from mlgcn.pipeline.decisions import Decision

__all__ = ["Decision"]
