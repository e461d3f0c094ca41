"""Opening and extending the result folders that earlier releases wrote."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mlgcn.data import Dataset
from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, notify
from mlgcn.features.blocks import blocks_of
from mlgcn.features.counts import Counts
from mlgcn.features.transformer import Preprocessing
from mlgcn.methods.contract import Method
from mlgcn.methods.linear import LinearMethod
from mlgcn.model.decisions import METHOD_DECIDES

from ..sweep import Pair, Sweep
from .documents import ANOTHER_FOLDER, FORCE_OR_ANOTHER_FOLDER, read_json
from .store import CELL_FILES, Store

# The manifest entries that older folders may lack.
GROUPS, ALWAYS_DENSE = "groups_sha256", "always_dense"
REVISION, SOURCE = "revision", "source_sha256"
OWN_NOISE = "own_noise"
COPIES, COPIES_FILE = "copies_sha256", "copies.npy"
# The first release never grouped rows, and made all data dense.
DATA_DEFAULTS = {GROUPS: None, COPIES: None, ALWAYS_DENSE: True}


def setting_defaults(method: Method, source_sha256: str | None) -> dict[str, Any]:
    """Returns the values to assume for entries that a stored `settings.json` lacks.

    A setting that was added later had its default, and source code without a hash is trusted.
    """
    return METHOD_DECIDES.settings() | method.defaults() | {SOURCE: source_sha256}


def recorded_settings(recipe: Recipe, data: Dataset) -> dict[str, Any]:
    """Returns the settings to record. `C` is the value that is used, as in older folders."""
    settings = recipe.settings()
    if isinstance(recipe.method, LinearMethod):
        settings["C"] = recipe.method.chosen_c(has_text=bool(data.schema.text_columns))
    return settings


def differing_settings(one: Mapping[str, Any], other: Mapping[str, Any]) -> list[str]:
    """Returns the entries in which two `settings.json` differ, apart from the source code.

    A setting that only one has was added by a later release, unless it is written only when set.
    """
    names = (one.keys() & other.keys()) - {SOURCE} | {REVISION, "tune"}
    return sorted(name for name in names if one.get(name) != other.get(name))


def match_stored_results(sweep: Sweep, store: Store) -> Sweep:
    """Returns the sweep with each data set grouped and scaled as it was for its stored results."""
    datasets, scaling, copies = dict(sweep.datasets), {}, {}
    for name, data in sweep.datasets.items():
        path = store.folder_of(name) / "data.json"
        if not (path.exists() and any(path.parent.rglob(CELL_FILES))):
            continue
        stored = DATA_DEFAULTS | read_json(path, ANOTHER_FOLDER)
        if data.groups is not None and not data.named_group and not stored[GROUPS]:
            notify(
                f"{name}: the stored results split rows that share an id, which inflates every "
                f"score, and this run does the same; to keep such rows together, {ANOTHER_FOLDER}"
            )
            datasets[name] = dataclasses.replace(data, groups=None)
        # Another release may find other copies, so those of the stored results are read back.
        copies[name] = _read_groups(path.with_name(COPIES_FILE)) if stored[COPIES] else None
        if stored[ALWAYS_DENSE]:
            scaling[name] = "dense"
            if Counts.suits(blocks_of(data.x)["numbers"], Preprocessing()):
                notify(
                    f"{name}: the stored results scale each column separately, which makes the "
                    f"data dense, and this run does the same; to keep it sparse, {ANOTHER_FOLDER}"
                )
    return dataclasses.replace(sweep, datasets=datasets, scaling=scaling, stored_copies=copies)


def _read_groups(path: Path) -> np.ndarray:
    try:
        return np.load(path)
    except (EOFError, FileNotFoundError, ValueError) as error:
        raise InputError(f"{path} is missing or damaged; {ANOTHER_FOLDER}") from error


def settings_of_earlier_design(sweep: Sweep, store: Store, pair: Pair) -> dict[str, Any] | None:
    """Returns the settings to expect if a pair's results come from an earlier `Method.revision`.

    Such results can be shown but not extended. If the run would add to them, this returns None, and
    the manifest check then refuses the run.
    """
    config, path = sweep.config, store.folder_of(*pair) / "settings.json"
    recipe = config.methods[pair.method]
    method = recipe.method
    if method.revision == 1 or config.force or not path.exists():
        return None
    recorded = read_json(path, FORCE_OR_ANOTHER_FOLDER)
    if store.missing(pair, sweep.cells) or recorded.get(REVISION, 1) not in range(method.revision):
        return None
    notify(f"the results of {pair} are from an earlier design of it; --force replaces them")
    # The earlier design had its own defaults, so only the settings that the user set must match.
    unset = {name for name, value in method.defaults().items() if getattr(method, name) == value}
    changed = {name: value for name, value in recipe.settings().items() if name not in unset}
    return changed | {name: recorded[name] for name in recorded if name in {*unset, REVISION}}
