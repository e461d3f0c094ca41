"""A fitted `gcn_plus`. The names of its fields are the saved format."""

from typing import NamedTuple

from jax import Array

from mlgcn.methods.gcn_plus.gate import Gate
from mlgcn.methods.gcn_plus.kernels import Member
from mlgcn.methods.gcn_plus.margins import Margins
from mlgcn.methods.gcn_plus.network import Networks
from mlgcn.methods.gcn_plus.parts import Parts
from mlgcn.methods.gcn_plus.spaces import Columns
from mlgcn.methods.gcn_plus.survey import Survey
from mlgcn.methods.gcn_plus.views import TextColumns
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
        columns: What places a row in each space, unless the rows have text.
        text: What does so if they have.
        unlabelled: How many rows have no label, unless the shapes allow none.
        survey: What follows from `x`. It is not saved.
        members: The kernel fits, with a first axis of FOLDS, in half precision.
        networks: The graph convolutional networks, in half precision.
        margins: For text, the support vector machines.
        lengths: For sparse rows, their lengths under each member's feature weights [n, FOLDS].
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
    columns: Columns | None = None
    text: TextColumns | None = None
    unlabelled: Array | None = None
    survey: Survey | None = None
    members: Member | None = None
    networks: Networks | None = None
    margins: Margins | None = None
    lengths: PerRow | None = None
    gate: Gate | None = None

    @property
    def coding(self) -> Columns | TextColumns:
        """Whichever of `columns` and `text` it has."""
        coding = self.columns or self.text
        assert coding is not None
        return coding

    @property
    def is_narrow(self) -> bool:
        """Whether the features that are not text have an observed space."""
        columns = self.columns if self.text is None else self.text.numbers
        return columns is not None and columns.mean is not None

    def used(self, parts: Parts) -> Parts:
        """Returns the settings' parts, with only the kernels that were fitted."""
        fitted = self.members.coefficients if self.members else {}
        return parts._replace(kernels=tuple(name for name in parts.kernels if name in fitted))

    def surveyed(self) -> Survey:
        """Returns the survey, which only the saved form lacks."""
        assert self.survey is not None
        return self.survey
