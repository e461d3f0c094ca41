"""What the report needs to know about a run, besides its scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Study:
    """How the results came about.

    Attributes:
        protocol: A sentence that says how the rows were split.
        test_train_ratio: n_test / n_train of each data set, for the corrected t-test.
        transductive: The methods that saw the test rows' features while training.
        device: What the fits ran on, in words.
        failures: The data set, the method and the reason, for each method that failed.
    """

    protocol: str
    test_train_ratio: Mapping[str, float]
    transductive: frozenset[str]
    device: str
    failures: Sequence[tuple[str, str, str]]
