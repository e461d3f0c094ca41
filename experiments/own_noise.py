"""A kind of noise that a user gives by import path."""

from typing import NamedTuple, Self

import numpy as np
from numpy.random import RandomState

from mlgcn.errors import InputError, describe_error
from mlgcn.runtime.importing import import_object
from mlgcn.validation import check_features, check_labels

from .noise import NoiseKind

_TARGETS = {
    "train_labels": "training labels",
    "train_features": "training features",
    "test_features": "test features",
}
_DEFAULT_LEVELS = (0.0, 0.5)


class OwnNoise(NamedTuple):
    """The import `path` of a function of a generator, an array and a level; and what it `corrupts`.

    The function is imported only to add noise, so a result folder can be reported on without it.
    """

    path: str
    corrupts: str

    @classmethod
    def find(cls, path: str) -> Self:
        """Imports the function, whose attribute `corrupts` is by default "train_labels"."""
        function = import_object(path)
        corrupts = getattr(function, "corrupts", "train_labels")
        if not callable(function):
            raise InputError(f"{path} must be a function of a generator, an array and a level")
        if corrupts not in tuple(_TARGETS):
            raise InputError(
                f"{path}.corrupts must be one of {', '.join(_TARGETS)}, not {corrupts!r}"
            )
        return cls(path, corrupts)

    @property
    def kind(self) -> NoiseKind:
        """This noise, described as the built-in kinds are."""
        target = _TARGETS[self.corrupts]
        return NoiseKind(
            f"the level of {self.path} on the {target}",
            f"level of {self.path}",
            f"without {self.path}",
            f"with {self.path} at {{level:.12g}} on the {target}",
            _DEFAULT_LEVELS,
            is_share=False,
        )._replace(**{self.corrupts: self._corrupt})  # type: ignore[arg-type]

    def _corrupt(self, rng: RandomState, values: np.ndarray, level: float) -> np.ndarray:
        try:
            noisy = import_object(self.path)(rng, values.copy(), level)
        except Exception as error:  # A user's function can raise anything.
            raise InputError(f"the noise {self.path} failed: {describe_error(error)}") from error
        name = f"the result of {self.path}"
        if np.shape(noisy) != values.shape:
            raise InputError(f"{name} must have the shape {values.shape}, not {np.shape(noisy)}")
        if self.corrupts == "train_labels":
            return check_labels(noisy, name)
        is_raw = self.corrupts == "train_features"
        return check_features(noisy, name, allow_missing=is_raw).astype(values.dtype)
