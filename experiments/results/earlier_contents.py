"""The contents of a folder from before `contents.json`, as far as its other files tell them."""

import csv
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mlgcn.data.catalogue import in_catalogue
from mlgcn.methods.contract import Method

from ..noise import hide_labels
from ..protocol import Protocol
from ..sweep import Pair
from ..variants import runner_methods
from .contents import Contents, DataFacts, PairFacts
from .documents import ANOTHER_FOLDER, read_json
from .migrations import GROUPS
from .store import Result, Store


def earlier_contents(
    store: Store,
    protocol: Protocol,
    results: Sequence[Result],
    recorded: Contents,
    known: Mapping[str, Method],
) -> Contents:
    """Describes the results that the `recorded` contents leave out."""
    described, by_pair = {facts.pair for facts in recorded.pairs}, defaultdict(list)
    for result in results:
        if result.pair not in described:
            by_pair[result.pair].append(result)
    if described and not by_pair:
        return Contents({}, [], [])

    path = store.folder / "run.json"
    run = read_json(path) if path.exists() else {}
    last_run = [Pair(d, m) for d in run.get("datasets", ()) for m in run.get("methods", ())]
    datasets, pairs = {}, []
    for pair in dict.fromkeys([*last_run, *by_pair]):
        own = by_pair[pair]
        if pair in last_run:
            noise, repeats = run["protocol"]["noise"], run["protocol"]["repeats"]
        else:
            noise = sorted({result.cell.noise for result in own})
            repeats = 1 + max(result.cell.repeat for result in own)
        pairs.append(_pair_facts(pair, noise, repeats, protocol, known))
        if own and pair.dataset not in datasets:
            sizes = run.get("datasets", {}).get(pair.dataset, {})
            first = min(own, key=lambda result: result.cell.repeat)
            datasets[pair.dataset] = _data_facts(store, protocol, first, sizes)
    return Contents({p.dataset: DataFacts() for p in pairs} | datasets, pairs, [])


def _pair_facts(
    pair: Pair,
    noise: Sequence[float],
    repeats: int,
    protocol: Protocol,
    known: Mapping[str, Method],
) -> PairFacts:
    built_in = runner_methods().get(pair.method.partition(":")[0])
    method = known.get(pair.method) or (built_in() if built_in else None)
    hides_labels = protocol.noise.train_labels is hide_labels and any(noise)
    return PairFacts(
        dataset=pair.dataset,
        method=pair.method,
        noise=noise,
        repeats=repeats,
        transductive=method.traits.transductive if method else None,
        unknown_as_absent=bool(hides_labels and method and not method.traits.partial_labels),
    )


def _data_facts(
    store: Store, protocol: Protocol, first: Result, sizes: Mapping[str, Any]
) -> DataFacts:
    name, rows, test = first.pair.dataset, sizes.get("rows"), None
    grouped = bool(read_json(store.folder_of(name) / "data.json", ANOTHER_FOLDER).get(GROUPS))
    if answers := store.answers(*first[:2]):
        test = len(answers.rows)
    elif rows and not (grouped or protocol.is_standard):
        test = len(protocol.splits(np.zeros((rows, 0)), 1)[0].test)
    return DataFacts(
        rows=rows,
        train=rows - test if rows and test else None,
        test=test,
        features=sizes.get("features"),
        labels=sizes.get("labels"),
        label_names=_reported_labels(store, name),
        grouped=grouped,
        leaked_copies=0 if in_catalogue(name) else None,
    )


def _reported_labels(store: Store, dataset: str) -> list[str]:
    """Returns the labels' names from the last report, which is the only file that holds them."""
    try:
        with (store.folder / "report/per_label.csv").open(encoding="utf-8", newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["dataset"] == dataset]
            return list(dict.fromkeys(row["label"] for row in rows))
    except (OSError, KeyError, ValueError, csv.Error):
        return []
