"""What a fit holds beside the training set, in bytes."""

from mlgcn.methods.gcn_plus import copies, denoising, network, spaces
from mlgcn.methods.gcn_plus.fitting import sample_room
from mlgcn.methods.gcn_plus.folds import FOLDS, MOST_ANCHORS
from mlgcn.methods.gcn_plus.parts import Parts

_FLOAT_BYTES = 4


def dense_bytes(parts: Parts, n: int, d: int, c: int) -> int:
    """Estimates it for n dense rows of d features and c labels."""
    anchors = min(n, MOST_ANCHORS)
    width = spaces.sphere_width(n, d, parts.ranks)
    on_sphere = (1 + parts.approximate) * n * width
    noisy = 4 * FOLDS * copies.MOST_NOISY * width  # Drawn, blurred, denoised and on the sphere.
    in_spaces = 3 * anchors * width
    tables = denoising.NUMBERS_PER_COLUMN * width
    return _FLOAT_BYTES * (on_sphere + noisy + in_spaces + tables + _shared(parts, n, width, c))


def sparse_bytes(parts: Parts, n: int, d: int, c: int) -> int:
    """Estimates it for sparse rows."""
    width = network.sparse_input_width(n, d)
    by_feature = d * (c + 128)  # The linear coefficients, and a block of rows made dense.
    return _FLOAT_BYTES * (n * width + by_feature + _shared(parts, n, width, c))


def margins_bytes(n: int, d: int, c: int) -> int:
    """Estimates what rows with text add: both fits' weights, and the planes that they give."""
    return _FLOAT_BYTES * 8 * (n + d) * c


def _shared(parts: Parts, n: int, width: int, c: int) -> int:
    anchors, sample = min(n, MOST_ANCHORS), sample_room(n, width)
    gate_rows = FOLDS * (max(min(n // FOLDS, copies.MOST_CLEAN), copies.LEAST_CLEAN) * 2)
    in_kernels = 8 * anchors**2 + len(parts.kernels) * FOLDS * anchors * c
    in_search = 4 * sample * min(parts.widest, n)
    # The inputs before and after the convolution; the weights, their gradient and two moments.
    in_networks = 3 * sample * width + 4 * FOLDS * network.HIDDEN * (width + c)
    in_evidence = 3 * len(parts.sources) * gate_rows * c
    return in_kernels + in_search + in_networks + in_evidence
