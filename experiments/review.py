"""`--nocompute`: reports on what a result folder holds. It loads no data and fits nothing."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from absl.flags import FlagValues

from mlgcn.data.catalogue import in_catalogue
from mlgcn.data.catalogue.synthetic import Synthetic
from mlgcn.data.source import Source
from mlgcn.engine.recipe import Recipe
from mlgcn.errors import InputError, notify
from mlgcn.runtime.console import say
from mlgcn.settings import split_variant

from . import options
from .config import Curve
from .results import fingerprint, migrations, own_metrics
from .results.documents import as_stored
from .results.manifests import describe_difference, require_known_format
from .results.overview import Overview, Selection, read_protocol
from .results.ownership import require_own_files
from .results.store import Failure, Store
from .results.summary import summarise
from .sweep import Pair, storable
from .variants import parse_methods


def review(values: FlagValues) -> list[Failure]:
    """Gathers and reports the stored results that the flags select, and returns what is missing."""
    if values.force:
        raise InputError("--force discards results, so it does not go with --nocompute")
    store = Store(options.result_folder(values))
    if not require_known_format(store):
        raise InputError(f"{store.folder} is not a result folder; name one with --out")
    require_own_files(store.folder, values.report)
    protocol = read_protocol(store)
    _require_same("results", protocol.settings(), options.given_protocol(values))

    recipes, curves, methods = _named_methods(values, store)
    selection = Selection(
        [_dataset_name(source) for source in options.given_items(values, "dataset")],
        methods,
        options.given_levels(values, protocol),
        values.repeats and values.repeats * (protocol.folds or 1),
    )
    with store.lock():
        store.tidy()
        store.write_csv()
        own_metrics.update_stored(store, options.given_items(values, "metrics"))
        overview = Overview.read(store, selection, {m: recipes[m].method for m in recipes})
        _compare_with_stored(overview, recipes, options.method_flags(values))
        curves = curves or [c for c in overview.contents.curves if _is_shown(c, overview)]
        presentation = options.read_presentation(values, methods or overview.methods, curves)
        gaps = list(_gaps(store, selection, overview))
        for dataset, method, reason in gaps:
            say(f"error: {Pair(dataset, method)}: {reason}; run the sweep again")
        if not (gaps or overview.results):
            raise InputError(f"{store.folder} holds no such results; results.csv lists what it has")
        summarise(store, overview, presentation, gaps, values.report)
    return gaps


def _dataset_name(source: str) -> str:
    """Returns the name that loading would give the data set."""
    if source.startswith("synthetic:"):
        return Synthetic.from_text(split_variant(source)[1]).name
    return source if in_catalogue(source) else storable(Source(Path(source)).stem)


def _named_methods(
    values: FlagValues, store: Store
) -> tuple[dict[str, Recipe], list[Curve], list[str]]:
    """Returns the recipes, the curves and the names of the methods that the flags select, if any.

    A user's method that can no longer be imported has no recipe, and is found by its name.
    """
    from_flags = options.method_flags(values)
    items = values.methods if from_flags else options.given_items(values, "methods")
    if not (gone := [item for item in items if _is_gone(item, from_flags)]):
        recipes, curves = parse_methods(items, from_flags)
        return recipes, curves, list(recipes)
    stored = Overview.read(store, Selection(), {}).methods
    recipes, names = {}, []
    for item in items:
        if item in gone:
            names += [name for name in stored if _is_variant_of(item, name)] or [item]
        else:
            found, _ = parse_methods([item], from_flags, whole_command=False)
            recipes |= found
            names += found
    return recipes, [], list(dict.fromkeys(names))


def _is_gone(item: str, from_flags: Mapping[str, str]) -> bool:
    """Returns whether this is an import path that no longer gives a method with these settings."""
    if "." not in split_variant(item)[0]:
        return False
    try:
        parse_methods([item], from_flags, whole_command=False)
    except InputError:
        return True
    return False


def _is_variant_of(item: str, method: str) -> bool:
    (name, listed), (stored_name, settings) = split_variant(item), split_variant(method)
    if (name, listed.keys()) != (stored_name, settings.keys()):
        return False
    return all(settings[key] in (text, *text.split("/")) for key, text in listed.items())


def _is_shown(curve: Curve, overview: Overview) -> bool:
    return len(curve.values.keys() & set(overview.methods)) > 1


def _compare_with_stored(
    overview: Overview, recipes: Mapping[str, Recipe], from_flags: Mapping[str, str]
) -> None:
    """Refuses flags that the results were not made with, and notes a method that has changed."""
    sources = fingerprint.source_hashes(recipes)
    for pair, recorded in overview.recorded.items():
        if not (recipe := recipes.get(pair.method)):
            continue
        defaults = migrations.setting_defaults(recipe.method, sources.get(pair.method))
        stored = {**defaults, **recorded}
        ours = {"tune": None} | recipe.settings()
        if stored[migrations.SOURCE] != sources.get(pair.method):
            notify(f"the results of {pair} are from before its source code changed")
        elif stored.get(migrations.REVISION, 1) != recipe.method.revision:
            notify(f"the results of {pair} are from an earlier design of it")
        else:
            given = {name: ours[name] for name in from_flags if name in ours}
            _require_same(str(pair), stored, given)


def _require_same(subject: str, stored: Mapping[str, object], given: Mapping[str, object]) -> None:
    stored = as_stored(stored)
    for name, value in as_stored(given).items():
        if stored.get(name) != value:
            raise InputError(
                f"this result folder holds {subject} "
                f"{describe_difference(name, stored.get(name), value)}; to report on what it "
                "holds, give only --out and --nocompute"
            )


def _gaps(store: Store, selection: Selection, overview: Overview) -> Iterator[Failure]:
    """Yields each selected method that lacks results, with its last error if it has one."""
    for facts in overview.contents.pairs:
        cells = selection.cells(facts)
        if missing := store.missing(facts.pair, cells):
            cause = f" (last error: {error})" if (error := store.failure(facts.pair)) else ""
            yield Failure(*facts.pair, f"{len(missing)} of {len(cells)} results are missing{cause}")
    yield from (
        Failure(*pair, "all results are missing") for pair in _never_run(selection, overview)
    )


def _never_run(selection: Selection, overview: Overview) -> Iterator[Pair]:
    """Yields the pairs that the flags ask for, and that no command has run in this folder."""
    contents = overview.contents
    run = {facts.pair for facts in contents.pairs}
    for dataset in selection.datasets or contents.datasets:
        for method in selection.methods or overview.methods:
            # Unless both are named, a method need not have run on every data set.
            is_named = selection.datasets and selection.methods
            is_unknown = method not in overview.methods or dataset not in contents.datasets
            if (dataset, method) not in run and (is_named or is_unknown):
                yield Pair(dataset, method)
