"""`run.json`: the latest command that computed, where it ran, and what failed."""

import datetime
import importlib.metadata
import platform
from collections.abc import Sequence

import jax

from mlgcn import __version__
from mlgcn.runtime.files import write_text

from ..sweep import Pair, Sweep
from .documents import to_json
from .store import FORMAT, Failure, Store

_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "numpy", "scikit-learn")


def write_run_record(sweep: Sweep, store: Store, failures: Sequence[Failure]) -> None:
    """Stores this shard's failures, and writes `run.json` with all shards' unresolved ones."""
    for dataset, method, reason in failures:
        store.put_failure(Pair(dataset, method), reason)
    unresolved = []
    for pair in sweep.pairs:
        if not (last_error := store.failure(pair)):
            continue
        if store.missing(pair, sweep.cells):
            unresolved.append(Failure(*pair, last_error))
        else:
            store.forget_failure(pair)

    config = sweep.config
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    record = {
        "format": FORMAT,
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "arguments": config.arguments,
        "protocol": config.protocol.settings() | {"repeats": config.repeats, "noise": config.noise},
        "datasets": {
            name: {
                "rows": len(data.y),
                "features": data.x.shape[1],
                "labels": data.y.shape[1],
                "sha256": sweep.hashes[name],
            }
            for name, data in sweep.datasets.items()
        },
        "methods": {method: recipe.settings() for method, recipe in config.methods.items()},
        "failures": [failure._asdict() for failure in unresolved],
        "versions": {"mlgcn": __version__, "python": platform.python_version(), **versions},
        "platform": platform.platform(),
        "device": jax.local_devices()[0].device_kind,
        "device_count": jax.local_device_count(),
    }
    write_text(store.folder / "run.json", to_json(record))
