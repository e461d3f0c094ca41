"""Now `mlgcn.pipeline.model`."""

from mlgcn.pipeline.model import Explanation, Model, Names

__all__ = ["Explanation", "Model", "Names"]
