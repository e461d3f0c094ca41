"""`mlgcn audit`."""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np

from mlgcn.cli.candidates import read_candidates, read_seed
from mlgcn.cli.inputs import check_holds_no_data, check_output, dataset_paths, read_dataset
from mlgcn.cli.sheets import SUFFIXES, Value, write_sheet
from mlgcn.data import Dataset, TextRows
from mlgcn.errors import InputError, counted
from mlgcn.pipeline.audit import Suspect, find_suspects
from mlgcn.pipeline.preprocessing import notify_missing
from mlgcn.pipeline.problems import Problem
from mlgcn.runtime.console import working
from mlgcn.runtime.startup import configure


def run(options: argparse.Namespace) -> None:
    """Writes the labels that the other rows speak against."""
    configure(options.compile_cache)
    [candidate, *others], seed = read_candidates(options).values(), read_seed(options)
    if others:
        raise InputError("an audit takes one --method")
    check_output(options.out, dataset_paths(options), SUFFIXES)
    data = read_dataset(options)
    check_holds_no_data(options.out, data.schema)
    notify_missing(data.missing_cells)
    with working(f"Scoring each of {len(data.y):,} rows without its own labels"):
        suspects = find_suspects(candidate.recipe, Problem.of_dataset(data, seed), options.top)

    header = ["id", "tag", "given", "score", "neighbours"]
    header += ["row_text", "neighbour_text"] if isinstance(data.x, TextRows) else []
    write_sheet(options.out, header, _rows(data, suspects))
    wrong = sum(suspect.given for suspect in suspects)
    print(
        f"Wrote {options.out}: {counted(wrong, 'tag')} that may be wrong and "
        f"{len(suspects) - wrong:,} that may be missing, worst first"
    )


def _rows(data: Dataset, suspects: Sequence[Suspect]) -> Iterator[list[Value]]:
    ids = data.ids or list(map(str, data.row_numbers))
    texts = data.x.excerpts() if isinstance(data.x, TextRows) else None
    for row, tag, given, score, neighbours in suspects:
        cells: list[Value] = [ids[row], tag, given, np.float32(score)]
        cells.append("; ".join(ids[other] for other in neighbours))
        if texts:
            cells += [texts[row], texts[neighbours[0]] if neighbours else ""]
        yield cells
