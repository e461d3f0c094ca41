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
    margins: bool = False

    def for_text(self, has_numbers: bool) -> "Parts":
        """Returns the parts for rows with text, whose linear model is that of `margins`."""
        needless = {"linear"} if has_numbers else {"linear", "smooth"}
        kernels = tuple(name for name in self.kernels if name not in needless)
        is_alone = not (kernels or self.graph or self.network)  # The gate needs something to mix.
        return self._replace(
            kernels=self.kernels if is_alone else kernels, margins="linear" in self.kernels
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
