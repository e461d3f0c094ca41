"""Carrying on in a result folder that an earlier release wrote, in the way that it was run."""

import dataclasses
from typing import Any

from mlgcn.errors import notify
from mlgcn.features.blocks import blocks_of
from mlgcn.features.counts import Counts
from mlgcn.features.transformer import Preprocessing

from ..sweep import Pair, Sweep
from .documents import ANOTHER_FOLDER, FORCE_OR_ANOTHER_FOLDER, read_json
from .store import CELL_FILES, Store

GROUPS, ALWAYS_DENSE, REVISION = "groups_sha256", "always_dense", "revision"
# The first release wrote neither entry: it never grouped rows, and made all data dense.
UNWRITTEN_DATA_ENTRIES = {GROUPS: None, ALWAYS_DENSE: True}


def as_it_was_run(sweep: Sweep, store: Store) -> Sweep:
    """Splits and scales each data set as its stored results were."""
    datasets, scaling = dict(sweep.datasets), {}
    for name, data in sweep.datasets.items():
        path = store.folder_of(name) / "data.json"
        if not (path.exists() and any(path.parent.rglob(CELL_FILES))):
            continue
        stored = UNWRITTEN_DATA_ENTRIES | read_json(path, ANOTHER_FOLDER)
        if data.groups is not None and not data.named_group and not stored[GROUPS]:
            notify(
                f"{name}: the stored results part the rows of one id, which flatters every method, "
                f"and this run does the same; to keep them together, {ANOTHER_FOLDER}"
            )
            datasets[name] = dataclasses.replace(data, groups=None)
        if stored[ALWAYS_DENSE]:
            scaling[name] = "dense"
            if Counts.suits(blocks_of(data.x)["numbers"], Preprocessing()):
                notify(
                    f"{name}: the stored results scale each column apart and make it dense, and "
                    f"this run does the same; to keep the data sparse, {ANOTHER_FOLDER}"
                )
    return dataclasses.replace(sweep, datasets=datasets, scaling=scaling)


def settings_of_earlier_design(sweep: Sweep, store: Store, pair: Pair) -> dict[str, Any] | None:
    """Returns the settings on record, if the pair's results are from an earlier `revision`.

    Such results are shown as they are. This returns None if the run would add to them, so that the
    manifest refuses it.
    """
    config, path = sweep.config, store.folder_of(*pair) / "settings.json"
    recipe = config.methods[pair.method]
    method = recipe.method
    if method.revision == 1 or config.force or not path.exists():
        return None
    recorded = read_json(path, FORCE_OR_ANOTHER_FOLDER)
    stored = [store.has(pair, cell) for cell in sweep.cells]
    adds_nothing = all(stored) if config.compute else any(stored)
    if not adds_nothing or recorded.get(REVISION, 1) not in range(method.revision):
        return None
    notify(f"the results of {pair} are from an earlier design of it; --force replaces them")
    # A setting that is left at its default had that design's own default.
    left = {name for name, value in method.defaults().items() if getattr(method, name) == value}
    chosen = {name: value for name, value in recipe.settings().items() if name not in left}
    return chosen | {name: recorded[name] for name in recorded if name in {*left, REVISION}}
