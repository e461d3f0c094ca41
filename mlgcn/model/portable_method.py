"""What stands in for a method once its model predicts with NumPy alone."""

from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from mlgcn.methods.traits import Traits
from mlgcn.portable.scorers import Scorer
from mlgcn.portable.trees import flat_arrays

if TYPE_CHECKING:
    from mlgcn.methods.contract import Method

# The methods whose models can be portable, and the names of their classes.
PORTABLE_CLASSES = {"br": "BinaryRelevance", "deep_mlp": "DeepMLP", "gcn_plus": "GCNPlus"}


class PortableMethod(msgspec.Struct, frozen=True):
    """All that a model still needs of its method, whose class would import JAX.

    The model's state is then one of `portable.scorers`.

    Attributes:
        class_name: The name of the method's class.
        revision: The version of its design.
        values: Its settings.
        probabilistic: Whether its scores are probabilities.
        explains: Whether it could list similar training rows, had it been asked to keep them.
        description: What its fit chose from the data, if it says.
    """

    class_name: str
    revision: int
    values: dict[str, Any]
    probabilistic: bool
    explains: bool
    description: str | None

    @classmethod
    def of(cls, method: "Method", state: Any) -> Self:
        """Describes a method and its fitted state."""
        traits, name = method.traits, type(method).__name__
        flags = traits.probabilistic, traits.explains
        return cls(name, method.revision, method.settings(), *flags, method.describe(state))

    @property
    def traits(self) -> Traits:
        return Traits(probabilistic=self.probabilistic, explains=self.explains, score_range=(0, 1))

    def settings(self) -> dict[str, Any]:
        return self.values

    def describe(self, state: Scorer) -> str | None:
        return self.description

    def holds_rows(self, state: Scorer) -> bool:
        return False

    def state_to_arrays(self, state: Scorer) -> dict[str, np.ndarray]:
        return flat_arrays(state)


def scorer_of(method: "Method", state: Any, d: int) -> Scorer | None:
    """Returns the method's `to_numpy`, unless a subclass has since changed how it predicts."""
    author: Any = next(kind for kind in type(method).__mro__ if "to_numpy" in vars(kind))
    return method.to_numpy(state, d) if type(method).predict is author.predict else None
