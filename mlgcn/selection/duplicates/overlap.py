"""Rows of which one holds most of the other, as a reply holds the message that it quotes.

A row is a set of `Pieces`, such as its words or its cells. A piece that m of the n rows have weighs
log(n / m), so rows share pieces of total weight w by a chance of about exp(-w).
"""

import numpy as np
from scipy.sparse import csr_array, triu

from mlgcn.features.transformer import Pieces
from mlgcn.selection.duplicates.chance import MOST_BY_CHANCE, most_duplicates

# Two rows must share this much of the weight of each, or of the lighter one if rows can grow.
_LEAST_SHARE = 0.7
# A phrase can lie inside many texts that are no copies of it. So a row that is lighter than this
# many times what chance explains must also make up most of the other row.
_PHRASE = 3.0
# Pairs are proposed by the rarest pieces, as many as give this many pairs, or so many per piece.
_PAIRS, _PAIRS_PER_PIECE = 2**23, 4
_CHUNK_PIECES = 2**22


def overlapping_pairs(pieces: Pieces) -> np.ndarray:
    """Returns the pairs [2, p] of these distinct rows that overlap, the closest first."""
    n = pieces.of_rows.shape[0]
    _, columns, counts = np.unique(pieces.of_rows.indices, return_inverse=True, return_counts=True)
    has = csr_array(
        (np.ones(len(columns), np.float32), columns, pieces.of_rows.indptr), (n, len(counts))
    )
    is_common = counts > most_duplicates(n)
    is_boilerplate = is_common & pieces.can_grow
    weights = np.where(is_boilerplate, 0, np.log(n / counts)).astype(np.float32)
    beyond_chance = np.log(n**2 / 2 / MOST_BY_CHANCE)

    rare = _rarest(counts, is_common)
    shared_rare = triu((has[:, rare] * weights[rare]).tocsr() @ has[:, rare].T, k=1, format="coo")
    pairs = np.stack([shared_rare.row, shared_rare.col])[:, shared_rare.data > beyond_chance]

    lighter, heavier = np.sort((has @ weights)[pairs], axis=0)
    whole = np.clip(_PHRASE * beyond_chance, lighter, heavier) if pieces.can_grow else heavier
    shares = _shared_weights(has, weights, pairs) / whole
    order = np.argsort(-shares, kind="stable")
    return pairs[:, order[shares[order] >= _LEAST_SHARE]]


def _rarest(counts: np.ndarray, is_common: np.ndarray) -> np.ndarray:
    """Returns the rarest of the pieces that several rows have, given how many rows have each."""
    shared = np.flatnonzero((counts > 1) & ~is_common)
    shared = shared[np.argsort(counts[shared], kind="stable")]
    most_pairs = max(_PAIRS, _PAIRS_PER_PIECE * counts.sum())
    return shared[np.cumsum(counts[shared] ** 2) <= most_pairs]


def _shared_weights(has: csr_array, weights: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    chunks = np.diff(has.indptr)[pairs].sum() // _CHUNK_PIECES + 1
    parts = np.array_split(pairs, chunks, axis=1)
    return np.concatenate([(has[first] * has[second]) @ weights for first, second in parts])
