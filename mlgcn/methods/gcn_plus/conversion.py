"""A model of text as one of `portable.scorers`, which needs neither JAX nor the training rows."""

import jax
import numpy as np

from mlgcn.methods.gcn_plus.fitting import State
from mlgcn.methods.gcn_plus.sources import LinearSVM, Network, network
from mlgcn.portable.scorers import Layer, TextEnsemble


def text_ensemble(state: State, d: int) -> TextEnsemble:
    """Converts the state of a plan that needs no rows, for rows of d columns."""
    views, rows = state.plan.space.views, state.rows
    assert views is not None
    statistics, sources, frequencies, fold_weights, gate, repeats = jax.device_get(
        (
            rows.statistics,
            state.sources,
            rows.frequencies,
            rows.fold_weights,
            state.gate,
            state.repeats,
        )
    )
    machines, networks = sources[LinearSVM.name], sources.get(Network.name)
    padding = rows.x.shape[1] - d
    by_fold = network.to_numpy(networks.layers) if networks else []
    return TextEnsemble(
        shares=np.array([views.embeddings_share, views.numbers_share], np.float32),
        mean_embedding=statistics.mean_embedding,
        svm=Layer(machines.weights[: len(machines.weights) - padding], machines.biases),
        slope=machines.slope,
        offsets=machines.offsets,
        frequencies=fold_weights @ frequencies,
        gate=gate._replace(weights_by_fold=None),
        network_weights=fold_weights,
        networks={str(fold): each for fold, each in enumerate(by_fold)},
        numbers=statistics.numbers,
        repeats=repeats,
    )
