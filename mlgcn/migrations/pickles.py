"""Pickled estimators that hold a model as live objects, and not in its packed form.

Every pickle of format 1 does, and so does one of format 2 whose method is not `saveable`. They name
classes that have since moved or changed. Plain records stand in for those, and `to_packed` turns
them into what that release would have saved.
"""

import importlib
import sys
import types
from collections import namedtuple
from typing import TYPE_CHECKING, Any

import numpy as np

from mlgcn.features.encoder import Encoder
from mlgcn.model.saving import Packed
from mlgcn.portable.trees import flat_arrays

if TYPE_CHECKING:
    from mlgcn.methods.contract import Method

# Estimators now have these parameters, so a user's method must call such a setting by the new name.
RENAMED_SETTINGS = {
    name: f"own_{name}"
    for name in (
        "text",
        "encoder",
        "encoder_prompt",
        "images",
        "image_encoder",
        "scaling",
        "keep_rows",
    )
}

_Object = types.SimpleNamespace
_Scaling = namedtuple("_Scaling", "fill minimum range")
_STAND_INS: dict[str, dict[str, Any]] = {
    "mlgcn.model": {"Model": _Object, "Names": _Object},
    "mlgcn.decisions": {"Decision": _Object},
    "mlgcn.preparation": {"Scaling": _Scaling},
    "mlgcn.pipeline.model": {"Model": _Object, "Names": _Object},
    "mlgcn.pipeline.decisions": {"Decision": _Object},
    "mlgcn.pipeline.grids": {"Tuning": _Object, "Choice": namedtuple("Choice", "tuning scores")},
    "mlgcn.pipeline.prior": {"Prior": namedtuple("Prior", "frequencies commonest")},
    "mlgcn.pipeline.preprocessing": {
        "Preprocessor": namedtuple("Preprocessor", "steps text"),
        "Scaling": _Scaling,
    },
    "mlgcn.pipeline.wild_values": {
        "Bounds": namedtuple("Bounds", "low high below above"),
        "Tails": namedtuple("Tails", "columns quantiles scores"),
    },
    "mlgcn.pipeline.sparse_scaling": {
        "SparseScaling": namedtuple("SparseScaling", "apart unit limit fill")
    },
    "mlgcn.pipeline.text_features": {
        "TextFeatures": namedtuple("TextFeatures", "vocabularies views spare")
    },
    "mlgcn.text.ngrams": {"Vocabulary": _Object, "Terms": namedtuple("Terms", "spelled weights")},
    "mlgcn.text.rows": {"Views": namedtuple("Views", "numbers embeddings")},
    "mlgcn.text.encoder": {"Encoder": Encoder},
}


def provide_old_classes() -> None:
    """Lets `pickle` find the stand-ins. `mlgcn.estimators`, a pickle's first import, calls it."""
    importlib.import_module("mlgcn.model")  # It was a module, and the package must stay.
    for name, classes in _STAND_INS.items():
        vars(sys.modules.setdefault(name, types.ModuleType(name))).update(classes)


def with_renamed_settings(fields: dict[str, Any], kind: "type[Method]") -> dict[str, Any]:
    """Returns an estimator's pickled fields, with any of `RENAMED_SETTINGS` under its new name."""
    lacking = kind.defaults().keys() - fields.keys()
    renamed = {old: new for old, new in RENAMED_SETTINGS.items() if new in lacking}
    return {renamed.get(name, name): value for name, value in fields.items()}


def to_packed(stored: Any) -> Packed:
    """Returns the packed form of whatever a pickle holds as its model."""
    if isinstance(stored, tuple):
        return Packed(*stored)
    method, names, is_first_format = stored.method, stored.names, hasattr(stored, "scaling")
    header = {
        "version": 1 if is_first_format else 2,
        "settings": {
            name: value for name, value in vars(method).items() if name in method.defaults()
        },
        "decision": vars(stored.decision),
        "seed": stored.seed,
        "schema": names.schema.to_json(),
        "labels": names.labels,
        "ids": names.ids,
    }
    tree = {
        "constants": stored.constants,
        "thresholds": stored.thresholds,
        "training": {"labels": stored.training_labels, "row_numbers": names.row_numbers},
    }
    if is_first_format:
        tree |= {"scaling": stored.scaling._asdict(), "state": stored.state}
        return Packed(header, flat_arrays(tree))

    header["texts"] = names.texts
    header["fit"] = {
        name: np.asarray(each).tolist() for name, each in stored.info._asdict().items()
    }
    header["tuning"] = stored.choice and vars(stored.choice.tuning) | {
        "scores": stored.choice.scores
    }
    tree["prior"] = stored.prior and stored.prior._asdict()
    tree |= {name: step._asdict() for name, step in stored.preprocessor.steps.items()}
    if text := stored.preprocessor.text:
        tree["text"] = {"widths": np.array([*text.views, text.spare])} | {
            str(column): {"words": each.words._asdict(), "characters": each.characters._asdict()}
            for column, each in enumerate(text.vocabularies)
        }
    return Packed(header, flat_arrays(tree), stored.state)
