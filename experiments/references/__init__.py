"""Baselines from scikit-learn and LightGBM. They cannot be saved, so only the runner has them."""

from mlgcn.methods.contract import Method

from .boosting import Boosting
from .forests import ExtraTrees, RandomForest
from .imported import ImportedEstimator, imported_recipe, listed_arguments
from .svm import RBFSupportVectors

__all__ = ["REFERENCES", "ImportedEstimator", "imported_recipe", "listed_arguments"]

REFERENCES: dict[str, type[Method]] = {
    "svm_rbf": RBFSupportVectors,
    "extra_trees": ExtraTrees,
    "random_forest": RandomForest,
    "boosting": Boosting,
}
