"""What a method declares about itself. This part of the contract needs no JAX."""

import dataclasses
import math

_UNSTATED = (math.nan, math.nan)


@dataclasses.dataclass(frozen=True, kw_only=True)
class ExecutionTraits:
    """How a method is run. These change its speed and memory, and its results only by rounding.

    Attributes:
        traced_fit: `fit` and `predict_fitted` can be traced, and so compiled and batched. If not,
            they run on the host, and the training set holds NumPy arrays.
        traced_predict: The same for `predict` and `explain`.
        traced_precompute: The same for `precompute`, which then may feed a compiled `fit` with
            the result of a NumPy library.
        padding: It ignores the rows that `TrainingSet.mask` marks as padding, so data sets of
            similar size can share one compiled program.
        row_cost: The time that a fit spends on a row, where `gcn`'s is 1. Tuning pads its folds
            to the size of the final fit if that costs less than compiling for both sizes.
        quick_compile: Compiling is most of its cost, so a CPU uses its quicker code generator.
        searches: It compares all rows with each other, so one large fit keeps every core busy.
    """

    traced_fit: bool = True
    traced_predict: bool = True
    traced_precompute: bool = True
    padding: bool = False
    row_cost: float = 1.0
    quick_compile: bool = False
    searches: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class Traits(ExecutionTraits):
    """What a method can do. It also takes the fields of `ExecutionTraits`.

    Attributes:
        partial_labels: It can learn from rows whose labels are partly unknown.
        unlabelled_rows: It is given the rows whose labels are all unknown.
        transductive: The runner adds the test rows to those, and scores them by `predict_fitted`.
            This implies `unlabelled_rows`.
        edges: It is fitted to a given graph, `TrainingSet.edges`, and scores nodes by
            `predict_nodes`. This implies `transductive`.
        explains: It has `explain`. This implies `unlabelled_rows`.
        probabilistic: Its scores are probabilities.
        score_range: The scores that stand for "certainly not" and "certainly": by default 0 and 1
            for probabilities, and otherwise -1000 and 1000.
        groups: It is given `TrainingSet.groups`, so that it can hold out whole groups.
        leaves_out: Its `predict_fitted` gives out-of-fold scores: each training row is scored as
            if the labels of its group were unknown. Thresholds then need no further fit.
        sparse: If the training rows are wide and sparse, it gets them and new rows as
            `SparseRows`. Any other method gets the same values in a dense array.
        long_tails: It copes with long tails itself, so those are not mapped to normal scores.
        saveable: Its state is arrays, in dicts, lists, tuples and the records of `state_type`.
        memory_advice: What to change when `working_bytes` is more than the machine has.
        solver_advice: What to change when a fit diverges, or does not converge.
        learning_advice: What to try when a fit learns almost nothing, or None if that is expected.
    """

    partial_labels: bool = False
    unlabelled_rows: bool = False
    transductive: bool = False
    edges: bool = False
    explains: bool = False
    probabilistic: bool = True
    score_range: tuple[float, float] = _UNSTATED
    groups: bool = False
    leaves_out: bool = False
    sparse: bool = False
    long_tails: bool = False
    saveable: bool = True
    memory_advice: str = "use fewer rows or features, or smaller settings"
    solver_advice: str = "change its settings"
    learning_advice: str | None = "try other settings, another method, or other features"

    def __post_init__(self) -> None:
        if self.score_range is _UNSTATED:
            usual = (0.0, 1.0) if self.probabilistic else (-1000.0, 1000.0)
            object.__setattr__(self, "score_range", usual)
        if self.edges:
            object.__setattr__(self, "transductive", True)
        if self.transductive or self.explains:
            object.__setattr__(self, "unlabelled_rows", True)
