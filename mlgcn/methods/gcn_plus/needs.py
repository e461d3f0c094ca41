"""What the training rows need: how much room, and which kernels.

A batch of fits shares one program, with the largest `Sizes` of any. So the sizes only make room for
a kernel, and each fit then silences those that its own rows do not need.
"""

from typing import Any, NamedTuple

import numpy as np

from mlgcn.methods.contract import TrainingSet
from mlgcn.methods.gcn_plus.folds import MOST_ANCHORS, three_folds
from mlgcn.methods.gcn_plus.parts import Parts
from mlgcn.methods.gcn_plus.state import State
from mlgcn.numerics.sparse_rows import SparseRows
from mlgcn.runtime.padding import next_power_of_two
from mlgcn.validation import labelled_rows

# Past these limits, a kernel would be most of a fit's time, for next to no gain.
_MOST_FEW_ROWS, _MOST_ANCHORS_NGRAMS = 4096, 2**21


class Sizes(NamedTuple):
    """Room for the `labelled` rows. The others are 1 or 0.

    They tell whether some rows are `unlabelled`, whether they have `text`, whether the labelled
    ones are `few`, and whether any text is `short`.
    """

    labelled: int
    unlabelled: int = 0
    text: int = 0
    few: int = 1
    short: int = 1


def find_sizes(data: TrainingSet) -> Sizes:
    """Returns the room that these rows need, which is the same for most sets of this padding."""
    labelled = int(labelled_rows(np.asarray(data.y)).sum())
    has_unlabelled = labelled < np.count_nonzero(data.mask)
    room = next_power_of_two(labelled) if has_unlabelled else len(data.mask)
    few, short = _few_and_short(data)
    return Sizes(room, int(has_unlabelled), int(data.views is not None), int(few), int(short))


def suited(parts: Parts, data: TrainingSet, state: State) -> tuple[Parts, dict[str, Any]]:
    """Returns the parts that have room, and whether these rows need each kernel, which is traced.

    For text, the machines of `margins` are the linear model.
    """
    has_text = state.text is not None

    def needs(few: Any, short: Any) -> dict[str, Any]:
        if not (parts.graph or parts.network):  # The gate must have something to mix.
            return dict.fromkeys(parts.kernels, True)
        plain = state.is_narrow or (not has_text and few)
        return {"linear": not has_text, "learned": short, "sharp": plain, "smooth": plain}

    has_room = needs(data.sizes.few, data.sizes.short)
    kernels = tuple(name for name in parts.kernels if has_room[name])
    with_room = parts._replace(
        kernels=kernels,
        metric=parts.metric and bool({"linear", "learned"} & set(kernels)),
        margins=has_text and "linear" in parts.kernels,
    )
    return with_room, needs(*_few_and_short(data))


def _few_and_short(data: TrainingSet) -> tuple[Any, Any]:
    """Tells whether the labelled rows are few, and any texts short, on the host or traced."""
    labelled = labelled_rows(data.y).sum()
    few = labelled <= _MOST_FEW_ROWS
    if not (data.views and isinstance(data.x, SparseRows)):
        return few, True
    is_ngram = (data.x.values != 0) & (data.x.columns >= sum(data.views))
    anchors = three_folds(labelled).clip(1, MOST_ANCHORS)
    return few, is_ngram.sum() // data.mask.sum() <= _MOST_ANCHORS_NGRAMS // anchors
