"""Which parts of `gcn_plus` are used. Its settings decide that, before anything is traced."""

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
