"""The sources of evidence. To add one, write a `Source` in a file here, list it below, and have
`plan.choose_plan` pick it.
"""

from mlgcn.methods.gcn_plus.sources.kernels import KernelFits, KernelRidge
from mlgcn.methods.gcn_plus.sources.network import Network, Networks
from mlgcn.methods.gcn_plus.sources.svm import LinearSVM, Machines
from mlgcn.methods.gcn_plus.sources.votes import NeighbourVotes

# What a saved plan may name, and what a saved model may hold for those sources.
AnySource = KernelRidge | NeighbourVotes | Network | LinearSVM
SourceState = KernelFits | Networks | Machines
