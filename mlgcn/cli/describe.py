"""`mlgcn describe`."""

import argparse
import itertools
import warnings
from collections.abc import Sequence

import numpy as np

from mlgcn.cli.figures import GRAPH
from mlgcn.cli.inputs import dataset_paths, read_with_split
from mlgcn.data import Dataset
from mlgcn.data.dataset import ColumnUse
from mlgcn.data.options import items
from mlgcn.data.table import ColumnError
from mlgcn.errors import InputError, counted
from mlgcn.runtime.console import one_line, print_table, working
from mlgcn.runtime.outputs import check_outputs

_RARE_POSITIVES = 10
_RARE_SHARE = 0.01
_LISTED = 10
# In a wider file, neighbouring columns that became the same share a line.
_MOST_COLUMNS = 200


def run(options: argparse.Namespace) -> None:
    """Prints a data set's statistics and columns, and on request draws its graph."""
    check_outputs([(options.plot, GRAPH)], dataset_paths(options), options.force)
    data, refused = _read_what_can_be_read(options)
    _print_statistics(data)
    _print_columns([refused.get(column.name, column) for column in data.columns])
    if options.plot:
        from mlgcn.cli.drawing import draw_graph

        with working("Drawing the graph"):
            draw_graph(data, options.k, options.plot)
        print(f"\nWrote {options.plot}")


def _read_what_can_be_read(options: argparse.Namespace) -> tuple[Dataset, dict[str, ColumnUse]]:
    """Loads the data set without the columns that would be refused, and says why each would be."""
    errors: dict[str, ColumnError] = {}
    while True:
        ignore = [*items(options.ignore), *errors] if errors else options.ignore
        try:
            with warnings.catch_warnings(record=True) as notices:
                data = read_with_split(argparse.Namespace(**vars(options) | {"ignore": ignore}))
            break
        except InputError as error:
            if not isinstance(error, ColumnError) or error.column in errors:
                raise next(iter(errors.values()), error) from None
            errors[error.column] = error
    for notice in notices:  # Those of the failed attempts would repeat them.
        warnings.warn(notice.message, stacklevel=1)
    return data, {name: ColumnUse(name, "refused", error.problem) for name, error in errors.items()}


def _print_statistics(data: Dataset) -> None:
    (n, d), c = data.x.shape, data.y.shape[1]
    positive, known = data.y == 1, ~np.isnan(data.y)
    labelled = known.any(axis=1)
    positives = positive.sum(axis=0)
    missing_by_column = data.missing_by_column()
    missing = np.array(list(missing_by_column.values()))
    shares = positives / np.maximum(known.sum(axis=0), 1)
    rare = [
        j
        for j in np.argsort(positives, kind="stable")
        if positives[j] < _RARE_POSITIVES or shares[j] < _RARE_SHARE
    ]
    gappy = [j for j in np.argsort(-missing, kind="stable") if missing[j]]

    facts = {
        "Cardinality": f"{positive.sum() / max(labelled.sum(), 1):.3f} labels per labelled row",
        "Label sets": f"{len(np.unique(positive[labelled], axis=0)):,} distinct",
        "Rows with no label": f"{np.sum(labelled & ~positive.any(axis=1)):,}",
        "Unlabelled rows": f"{np.sum(~labelled):,}, "
        f"and {np.sum(labelled & ~known.all(axis=1)):,} partly labelled",
        "Rare labels": f"{len(rare):,} with under {_RARE_POSITIVES} positives or {_RARE_SHARE:.0%}"
        + _listing(data.label_names, positives, rare),
        "Missing cells": f"{missing.sum():,.0f}"
        + _listing(list(missing_by_column), missing, gappy),
    }
    if (edges := data.edges) is not None:
        loops = edges.sources[edges.sources == edges.targets]
        degrees = np.diff(edges.starts) - np.bincount(loops, minlength=n)
        facts["Edges"] = (
            f"{edges.edge_count:,} {'directed' if edges.is_directed else 'undirected'}, with "
            f"{counted(len(loops), 'loop')}; a node has {degrees.min():,} to {degrees.max():,} "
            f"neighbours; {counted(int(np.sum(degrees == 0)), 'isolated node')}"
        )
    if data.groups is not None:
        sizes = np.bincount(data.groups)
        facts["Groups"] = f"{len(sizes):,}, of {sizes.min():,} to {sizes.max():,} rows"
    if (is_test := data.standard_test) is not None:
        trains = (
            ~is_test if data.standard_validation is None else ~is_test & ~data.standard_validation
        )
        untrained = np.flatnonzero(positive[is_test].any(axis=0) & ~positive[trains].any(axis=0))
        facts["Standard split"] = f"{trains.sum():,} training and {is_test.sum():,} test rows"
        facts["Only in test rows"] = counted(len(untrained), "label") + _listing(
            data.label_names, positives, untrained.tolist()
        )
    print(one_line(f"{data.name}: {n:,} rows, {d:,} features, {c:,} labels"))
    for name, fact in facts.items():
        print(f"  {name + ':':<20}{one_line(fact)}")
    print_table(
        "Labels",
        ["label", "positives", "share"],
        (
            [data.label_names[j], f"{positives[j]:,}", f"{shares[j]:.1%}"]
            for j in np.argsort(-positives, kind="stable")
        ),
    )


def _print_columns(columns: Sequence[ColumnUse]) -> None:
    if not columns:
        return
    if len(columns) > _MOST_COLUMNS:
        runs = itertools.groupby(columns, key=lambda column: (column.role, column.detail))
        columns = [_as_one(list(run)) for _, run in runs]
    names = [one_line(column.name) for column in columns]
    width = max(map(len, names))
    print("\nColumns")
    for name, (_, role, detail) in zip(names, columns, strict=True):
        print(f"  {name:<{width}}  {role:<8}  {one_line(detail)}".rstrip())


def _as_one(run: Sequence[ColumnUse]) -> ColumnUse:
    if len(run) == 1:
        return run[0]
    return run[0]._replace(name=f"{run[0].name} to {run[-1].name} ({len(run):,})")


def _listing(names: Sequence[str], counts: np.ndarray, chosen: Sequence[int]) -> str:
    items = [f"{names[j]} ({counts[j]:,})" for j in chosen[:_LISTED]]
    if len(chosen) > _LISTED:
        items.append("...")
    return f": {', '.join(items)}" if items else ""
