"""Every method, by name. A new method is one file and one row of this table."""

from mlgcn.errors import unknown_name
from mlgcn.methods.base import Method
from mlgcn.methods.bpmll import BPMLL
from mlgcn.methods.br import BinaryRelevance
from mlgcn.methods.cc import ClassifierChain
from mlgcn.methods.clr import CalibratedLabelRanking
from mlgcn.methods.csmlc import CLEMS
from mlgcn.methods.gcn import GCN, InductiveGCN
from mlgcn.methods.gcn_plus import GCNPlus
from mlgcn.methods.lp import LabelPowerset
from mlgcn.methods.mldt import MLDT
from mlgcn.methods.mlknn import MLkNN
from mlgcn.methods.mlp import MLP
from mlgcn.methods.mlsvm import RankSVM
from mlgcn.methods.pcc import ProbabilisticChain
from mlgcn.methods.prior import Prior
from mlgcn.methods.rakel import RAkEL
from mlgcn.methods.rethinknet import RethinkNet

METHODS: dict[str, type[Method]] = {
    "gcn": GCN,
    "gcn_inductive": InductiveGCN,
    "gcn_plus": GCNPlus,
    "br": BinaryRelevance,
    "cc": ClassifierChain,
    "pcc": ProbabilisticChain,
    "clr": CalibratedLabelRanking,
    "lp": LabelPowerset,
    "rakel": RAkEL,
    "mlknn": MLkNN,
    "mlsvm": RankSVM,
    "mldt": MLDT,
    "csmlc": CLEMS,
    "rethinknet": RethinkNet,
    "bpmll": BPMLL,
    "mlp": MLP,
    "prior": Prior,
}


def method_class(name: str) -> type[Method]:
    """Looks a method up by name, or raises `InputError` with the valid names."""
    if name not in METHODS:
        raise unknown_name("method", name, METHODS)
    return METHODS[name]


def method_name(method: Method) -> str:
    """Returns a method's name in the table."""
    return next(name for name, kind in METHODS.items() if type(method) is kind)
