"""`mlgcn audit`."""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np

from mlgcn.cli.figures import CONTACT_SHEET
from mlgcn.cli.inputs import dataset_paths, encoder_advice, read_dataset
from mlgcn.cli.recipes import read_recipes, read_seed
from mlgcn.cli.sheets import Value, sheet_output, write_sheet
from mlgcn.data import Dataset
from mlgcn.engine.problem import Problem
from mlgcn.errors import InputError, counted
from mlgcn.features.preprocessor import excerpts
from mlgcn.runtime.console import working
from mlgcn.runtime.outputs import check_outputs
from mlgcn.runtime.startup import configure
from mlgcn.workflows.audit import Suspect, find_suspects

_COLUMNS = ["id", "tag", "given", "score", "neighbours"]
_WITH_TEXT = [*_COLUMNS, "row_text", "neighbour_text"]
_SUSPECTS = sheet_output("audit", lambda header: header in (_COLUMNS, _WITH_TEXT))


def run(options: argparse.Namespace) -> None:
    """Writes the labels that are likeliest to be wrong or missing."""
    configure(options.compile_cache)
    [recipe, *others], seed = read_recipes(options).values(), read_seed(options)
    if others:
        raise InputError("an audit takes one --method")
    if options.sheet and not options.images:
        raise InputError("--sheet draws pictures, so it needs --images")
    outputs = [(options.out, _SUSPECTS), (options.sheet, CONTACT_SHEET)]
    check_outputs(outputs, dataset_paths(options), options.force)
    data = read_dataset(options)
    with working(f"Scoring each of {len(data.y):,} rows without its own labels"):
        suspects = find_suspects(recipe, Problem.of_dataset(data, seed), options.top)

    texts = excerpts(data.x)
    header = _WITH_TEXT if texts else _COLUMNS
    write_sheet(options.out, header, _rows(data, texts, suspects), private=bool(texts))
    wrong = sum(suspect.given for suspect in suspects)
    print(
        f"Wrote {options.out}: {counted(wrong, 'tag')} that may be wrong and "
        f"{len(suspects) - wrong:,} that may be missing, worst first"
    )
    if options.sheet:
        from mlgcn.cli.contact_sheet import draw_suspects  # Imports Matplotlib.

        drawn = draw_suspects(data, suspects, options.sheet)
        print(f"Wrote {options.sheet}: {counted(drawn, 'suspect')}, each beside its neighbours")
    for line in encoder_advice(data):
        print(line)


def _rows(
    data: Dataset, texts: Sequence[str] | None, suspects: Sequence[Suspect]
) -> Iterator[list[Value]]:
    ids = data.ids or list(map(str, data.row_numbers))
    for row, tag, given, score, neighbours in suspects:
        cells: list[Value] = [ids[row], tag, given, np.float32(score)]
        cells.append("; ".join(ids[other] for other in neighbours))
        if texts:
            cells += [texts[row], texts[neighbours[0]] if neighbours else ""]
        yield cells
