"""Now `mlgcn.pipeline.model`. A released pickle holds the fields of that time's `Model`."""

from typing import Any

import jax
from flax.traverse_util import flatten_dict

from mlgcn.methods.contract import FitInfo
from mlgcn.methods.state import from_arrays
from mlgcn.pipeline import model
from mlgcn.pipeline.model import Explanation, Names
from mlgcn.pipeline.preprocessing import Preprocessor

__all__ = ["Explanation", "Model", "Names"]


class Model(model.Model):
    def __setstate__(self, fields: dict[str, Any]) -> None:
        old, scaling = fields["method"], fields.pop("scaling")
        settings = {name: value for name, value in vars(old).items() if name in old.defaults()}
        arrays = flatten_dict(fields["state"], sep="/")
        vars(self).update(
            fields,
            method=type(old)(**settings),
            state=jax.device_put(from_arrays(arrays, old.state_type, len(scaling.fill))),
            info=FitInfo(),
            preprocessor=Preprocessor({"scaling": scaling}),
        )
