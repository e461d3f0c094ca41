"""Which parts of `gcn_plus` are used. Its settings decide that, and `needs` may drop kernels."""

from typing import NamedTuple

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

    @property
    def ks(self) -> list[int]:
        """The k of each graph along which labels are passed."""
        return [max(round(scale * self.widest), 1) for scale in _SCALES]

    @property
    def convolved_k(self) -> int:
        """The k of the network's graph."""
        return self.ks[2]

    @property
    def sources(self) -> list[tuple[str, float]]:
        """The name and the starting weight of each source of evidence, in the gate's order."""
        kernels = [(name, _KERNEL_SHARE) for name in self.kernels]
        graphs = [("graph", _GRAPH_SHARE)] * len(_SCALES) if self.graph else []
        network = [("network", _NETWORK_SHARE)] if self.network else []
        return kernels + graphs + network
