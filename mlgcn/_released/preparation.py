"""Now `mlgcn.pipeline.preprocessing`."""

from mlgcn.pipeline.preprocessing import Scaling

__all__ = ["Scaling"]
