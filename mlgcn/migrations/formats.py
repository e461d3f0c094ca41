"""The steps that bring a packed model from each released format to the next."""

from collections.abc import Callable

import numpy as np

from mlgcn.data import Schema
from mlgcn.features.wild_values import column_range
from mlgcn.methods.contract import Method
from mlgcn.methods.gcn_plus import GCNPlus
from mlgcn.migrations import first_gcn_plus, gcn_plus
from mlgcn.migrations.pickles import RENAMED_SETTINGS
from mlgcn.model.baseline import Baseline
from mlgcn.model.fitted import Model
from mlgcn.model.saving import VERSION, Packed, unpack
from mlgcn.portable.trees import flat_arrays, nested


def migrated(packed: Packed, kind: type[Method]) -> Model:
    """Rebuilds a model of this class of method, whichever release packed it."""
    for version in range(packed.header["version"], VERSION):
        packed = MIGRATIONS[version](packed, kind)
    if kind is GCNPlus and packed.header["revision"] == first_gcn_plus.FirstGCNPlus.revision:
        kind = first_gcn_plus.FirstGCNPlus
    return unpack(packed, kind)


def _to_version_3(packed: Packed, kind: type[Method]) -> Packed:
    """Gives each block its own transformer, and `gcn_plus` its plan."""
    header, tree = dict(packed.header), nested(packed.arrays)
    schema = Schema.from_json(header["schema"])
    header["schema"] = header["schema"] | {"durations_in_ticks": True}
    header["settings"] = {
        RENAMED_SETTINGS.get(name, name): v for name, v in header["settings"].items()
    }
    header["preprocessing"] = {"robust": "bounds" in tree}
    tree["features"], header["columns"] = _transformers(tree, schema)
    if (labels := tree.get("training", {}).get("labels")) is not None:
        tree.setdefault("prior", Baseline.of(labels)._asdict())
    tree["baseline"] = tree.pop("prior", None)
    header = {"fit": {}, "tuning": None, "texts": None, "revision": kind.revision} | header
    if issubclass(kind, GCNPlus) and "residuals" in tree["state"]:
        header["revision"] = first_gcn_plus.FirstGCNPlus.revision
    elif issubclass(kind, GCNPlus):
        tree["state"] = gcn_plus.with_plan(tree["state"], kind(**header["settings"]))
    return packed._replace(header=header, arrays=flat_arrays(tree))


def _transformers(tree: dict, schema: Schema) -> tuple[dict, int]:
    """Takes the preprocessing steps out of `tree`. Returns them by transformer, and their width."""
    numbers = {"min_max": tree.pop("scaling")} | {s: tree.pop(s, None) for s in ("bounds", "tails")}
    if bounds := numbers["bounds"]:
        low, high = bounds.pop("low"), bounds.pop("high")
        reach = 3 * column_range(low, high)
        bounds |= {"floor": low - reach, "ceiling": high + reach, "marked": np.zeros(0, int)}
    transformers: dict = {"numbers": numbers}
    if sparse := tree.pop("sparse", None):
        sparse["measured"] = sparse.pop("apart")
        transformers = {"counts": sparse | {"measurements": numbers}}
    if not (text := tree.pop("text", None)):
        return transformers, len(schema.feature_names)

    columns = int(text.pop("widths").sum())  # Of the numbers, the embeddings and the padding.
    for terms in (terms for vocabulary in text.values() for terms in vocabulary.values()):
        terms["utf8"], terms["idf"] = terms.pop("spelled"), terms.pop("weights")
        columns += len(terms["idf"])
    if schema.encoder:
        transformers["embeddings"] = {"shape": np.array([len(text), schema.encoder.width])}
    return transformers | {"text": text}, columns


# From each older version of the format to the next, given the class of the model's method.
MIGRATIONS: dict[int, Callable[[Packed, type[Method]], Packed]] = {
    # Version 2 only added arrays, which a model may lack.
    1: lambda packed, _: packed,
    2: _to_version_3,
}
