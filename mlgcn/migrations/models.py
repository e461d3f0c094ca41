"""Opening a packed model of any released format."""

from typing import TYPE_CHECKING

import numpy as np

from mlgcn.errors import InputError, notify
from mlgcn.model.baseline import Baseline
from mlgcn.model.fitted import Model
from mlgcn.model.saving import NEWER, VERSION, Packed, unpack

if TYPE_CHECKING:
    from mlgcn.methods.contract import Method


def open_packed(packed: Packed, kind: "type[Method] | None") -> Model:
    """Rebuilds a model, whichever release packed it. A portable one needs no `kind` of method."""
    if packed.header["version"] > VERSION:
        raise InputError(NEWER)
    if packed.opens_without_jax:
        return unpack(packed, None)
    from mlgcn.migrations.formats import migrated  # Imports JAX.

    assert kind is not None
    model = migrated(packed, kind)
    return model if model.holds_rows else model.as_portable()


def baseline_of(model: Model, y: np.ndarray) -> Baseline:
    """Returns the model's baseline. Format 1 saved none, so that of test labels `y` stands in."""
    if model.baseline is None:
        notify("this model holds no label frequencies, so the baseline takes those of these rows")
    return model.baseline or Baseline.of(y)
