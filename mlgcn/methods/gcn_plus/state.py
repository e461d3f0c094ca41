"""A fitted `gcn_plus`. The names of its fields are the saved format."""

from typing import NamedTuple

from jax import Array

from mlgcn.methods.gcn_plus.gate import Gate
from mlgcn.methods.gcn_plus.kernels import Member
from mlgcn.methods.gcn_plus.network import Networks
from mlgcn.methods.gcn_plus.spaces import Columns
from mlgcn.methods.gcn_plus.survey import Survey
from mlgcn.methods.state import PerRow, RowMask


class State(NamedTuple):
    """The training rows, and what is learned from them. The last fields fill as fitting goes on.

    Attributes:
        x: The rows [n, d], dense or sparse.
        y: Their labels [n, c], with NaN where one is unknown.
        groups: Their groups [n].
        folds: Their folds [n].
        mask: False for padding [n].
        anchors: The rows of each member's kernel fits [FOLDS, a].
        shares: Each member's weight for a new row [FOLDS].
        frequencies: Each label's, outside each fold [FOLDS, c].
        columns: What places a row in each space.
        unlabelled: How many rows have no label, unless the shapes allow none.
        survey: What follows from `x`. It is not saved.
        members: The kernel fits, with a first axis of FOLDS, in half precision.
        networks: The graph convolutional networks, in half precision.
        gate: What weighs it all.
    """

    x: PerRow
    y: PerRow
    groups: PerRow
    folds: PerRow
    mask: RowMask
    anchors: Array
    shares: Array
    frequencies: Array
    columns: Columns
    unlabelled: Array | None = None
    survey: Survey | None = None
    members: Member | None = None
    networks: Networks | None = None
    gate: Gate | None = None

    def surveyed(self) -> Survey:
        """Returns the survey, which only the saved form lacks."""
        assert self.survey is not None
        return self.survey
