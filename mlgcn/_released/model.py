"""Now `mlgcn.pipeline.model`. A released pickle holds the fields of that time's `Model`."""

from typing import Any

import jax
from flax.traverse_util import flatten_dict

from mlgcn.methods.contract import FitInfo
from mlgcn.pipeline import model
from mlgcn.pipeline.model import Explanation, Names
from mlgcn.pipeline.preprocessing import Preprocessor

__all__ = ["Explanation", "Model", "Names"]


class Model(model.Model):
    def __setstate__(self, fields: dict[str, Any]) -> None:
        old, scaling = fields["method"], fields.pop("scaling")
        settings = {name: value for name, value in vars(old).items() if name in old.defaults()}
        method, arrays = type(old)(**settings), flatten_dict(fields["state"], sep="/")
        vars(self).update(
            fields,
            method=method,
            state=jax.device_put(method.state_from_arrays(arrays, len(scaling.fill))),
            info=FitInfo(),
            preprocessor=Preprocessor({"scaling": scaling}),
        )
