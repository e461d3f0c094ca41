"""A finished model's predictions, and the reasons for them.

JAX is imported only for a model that needs it. A portable one predicts with NumPy.
"""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logit

from mlgcn.errors import InputError, notify
from mlgcn.features.blocks import Blocks, RawRows, blocks_of
from mlgcn.features.transformer import to_scipy
from mlgcn.model.fitted import HostPrediction, Model
from mlgcn.portable import scorers
from mlgcn.portable.reasons import Explainer, Reasons
from mlgcn.portable.sparse import Csr, matrix
from mlgcn.runtime.padding import join_chunks
from mlgcn.runtime.progress import reporting, silenced
from mlgcn.settings import Rule
from mlgcn.validation import Features
from mlgcn.workflows.nodes import predict_nodes

# A portable model takes this many rows at a time, which bounds the memory.
_BLOCK_ROWS = 256
# In float32, a probability is 0 or 1 beyond this.
_SUREST = 1e-7

_compiled: weakref.WeakSet[Model] = weakref.WeakSet()


def predict(
    model: Model, x: RawRows, ids: Sequence[str] | None = None, edges: Any = None
) -> HostPrediction:
    """Returns the scores and the labels [m, c] of raw rows.

    A model of a given graph finds the rows among its nodes by their `ids`, and adds any `edges`.
    """
    if model.nodes:
        return predict_nodes(model, x, ids, edges)[0]
    if edges is not None:
        notify("this model was fitted without a graph, so it ignores the edges")
    if not model.is_portable:
        return predict_prepared(model, model.preprocessor.apply(x))
    m, starts = x.shape[0], range(0, x.shape[0], _BLOCK_ROWS)
    blocks = (model.preprocessor.apply(x[start : start + _BLOCK_ROWS]) for start in starts)
    results = (predict_prepared(model, rows) for rows in blocks)
    scores, labels = join_chunks(reporting("scoring rows", results, len(starts)), m)
    return scores, labels


def predict_prepared(model: Model, rows: Features) -> HostPrediction:
    """Like `predict`, for rows that `model.preprocessor` has transformed."""
    if model.is_portable:
        return model.finish(*scorers.predict(model.state, matrix(rows)))
    from mlgcn.engine import predict as engine

    return engine.predict(model, rows)


def compile_ahead(model: Model) -> None:
    """Compiles every program that the model's predictions can need, so that none stalls later."""
    if not (model.is_portable or model.nodes or model in _compiled):
        from mlgcn.engine import predict as engine

        with silenced():
            engine.compile_ahead(model)
        _compiled.add(model)


def require_row_by_row(model: Model, purpose: str) -> None:
    """Raises `InputError` for a model whose scores for a row depend on the rest of its graph."""
    if model.nodes:
        raise InputError(
            f"this model needs its whole graph to tag a node, so it cannot {purpose}; fit one "
            "without edges for that"
        )


def explain_tags(model: Model, x: RawRows, labels: np.ndarray, top: int) -> list[Reasons]:
    """Returns the `top` words and columns that count most for the `labels` [m, c] of raw rows."""
    require_row_by_row(model, "say which words and columns count")

    def logits(blocks: dict[str, Any]) -> np.ndarray:
        cells = {n: to_scipy(b) if isinstance(b, Csr) else b for n, b in blocks.items()}
        rows = model.preprocessor.apply(Blocks(cells))
        if model.is_portable:
            return model.state.logits(matrix(rows))
        scores = predict_prepared(model, rows)[0].astype(float)
        is_probability = model.method.traits.probabilistic
        return logit(scores.clip(_SUREST, 1 - _SUREST)) if is_probability else scores

    top, names = Rule(int, at_least=1).check("top", top), model.names
    vocabularies = model.preprocessor.vocabularies
    explainer = Explainer(names.schema.features, vocabularies, names.labels, logits)
    return explainer.explain(blocks_of(x), labels, model.constants, top)
