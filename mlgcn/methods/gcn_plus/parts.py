"""Which parts of `gcn_plus` are used. Its settings and the sizes of the rows decide that."""

from typing import NamedTuple

from mlgcn.methods.gcn_plus.folds import Sizes

# No fewer rows are padded beyond this.
_MOST_WIDE_ROWS_FOR_ALL_KERNELS = 4096
# Each graph's k, as a share of the widest's.
_SCALES = (0.03, 0.1, 0.3, 1)
# The weights with which the gate starts.
_KERNEL_SHARE, _GRAPH_SHARE, _NETWORK_SHARE = 1.0, 0.5, 2.0


class Parts(NamedTuple):
    """The names of the `kernels`, the `widest` graph's k, and the switches of `GCNPlus`."""

    kernels: tuple[str, ...]
    widest: int
    graph: bool
    network: bool
    ranks: bool
    metric: bool
    denoising: bool
    gating: bool
    approximate: bool
    margins: bool = False

    def suited_to(self, sizes: Sizes, is_narrow: bool) -> "Parts":
        """Returns the parts without the kernels that add nothing on such rows.

        Rows are narrow if they have an observed space. For text, `margins` is the linear model.
        """
        needless = {"linear"} if sizes.text else set()
        if sizes.long_text:
            needless |= {"learned"}
        if not is_narrow and (sizes.text or sizes.labelled > _MOST_WIDE_ROWS_FOR_ALL_KERNELS):
            needless |= {"sharp", "smooth"}
        kernels = tuple(name for name in self.kernels if name not in needless)
        if not (kernels or self.graph or self.network):
            kernels = self.kernels  # The gate needs something to mix.
        return self._replace(
            kernels=kernels,
            metric=self.metric and bool({"linear", "learned"} & set(kernels)),
            margins=bool(sizes.text) and "linear" in self.kernels,
        )

    @property
    def ks(self) -> list[int]:
        """The k of each graph along which labels are passed."""
        return [max(round(scale * self.widest), 1) for scale in _SCALES]

    @property
    def convolved_k(self) -> int:
        """The k of the network's graph."""
        return self.ks[2]

    @property
    def shares(self) -> list[float]:
        """The starting weight of each source of evidence: kernels, graphs, and the network."""
        graphs = [_GRAPH_SHARE] * len(_SCALES) if self.graph else []
        network = [_NETWORK_SHARE] if self.network else []
        return [_KERNEL_SHARE] * len(self.kernels) + graphs + network
