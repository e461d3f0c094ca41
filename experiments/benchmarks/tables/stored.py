"""Makes the tables in `docs/results/` from the runs that are stored in `docs/results/runs/`.

    python -m experiments.benchmarks.tables.stored store RUN DIR [DIR ...]
    python -m experiments.benchmarks.tables.stored write
    python -m experiments.benchmarks.tables.stored compare DIR --method=LABEL

`store` replaces a stored run by the results in these folders. `write` updates the pages. `compare`
prints another method's league against the stored rivals; it needs a run with --noise=0 and the
default splits.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mlgcn.errors import InputError

from ...protocol import Protocol
from ...results.documents import read_json
from ...results.store import Store, settings_text
from . import chapter, gcn_plus, graphs, league, pictures
from .comparisons import HEADLINE, KEYS
from .gcn_plus import OURS
from .league import RIVALS, League
from .pages import RESULTS, fill_tables, markdown_table

PAGES = [RESULTS / f"{name}.md" for name in ("chapter", "gcn_plus", "graphs", "pictures")]
STORED = RESULTS / "runs"

# Enough to keep a tie a tie, and to tell the smallest loss from one.
_STORED_DIGITS = 10


class Run(NamedTuple):
    """The results that a run takes from its folders.

    Attributes:
        methods: A pattern for their labels.
        noise: Their one level of noise, or None for all.
        protocol: How they must have been made.
        columns: What is kept of them.
    """

    methods: str = ".*"
    noise: float | None = None
    protocol: Protocol = Protocol()
    columns: Sequence[str] = tuple(HEADLINE)


RUNS = {
    "chapter": Run(columns=(*HEADLINE, "chosen")),
    "graph": Run(columns=(*HEADLINE, "chosen")),
    "clusters": Run(),
    "given": Run(noise=0, protocol=Protocol(split="standard")),
    "labels": Run(protocol=Protocol(noise_kind="unlabelled")),
    "rivals": Run(f"({'|'.join(RIVALS)})(:.*)?", noise=0),
    "league": Run(OURS, noise=0),
    "small": Run(f"{OURS}|{'|'.join(gcn_plus.SMALL_RIVALS)}", noise=0),
    "noise": Run("|".join([OURS, *gcn_plus.STOCK, "svm_rbf:shared_kernel=true"])),
    "f1": Run(
        f"{gcn_plus.FOR_MICRO_F1}|{gcn_plus.FOR_MACRO_F1}",
        noise=0,
        protocol=Protocol(test_share=0.4),
        columns=("micro_f1", "macro_f1", "macro_f1_present"),
    ),
    "unlabelled": Run(
        f"{OURS}|{gcn_plus.WITHOUT_UNLABELLED}", 0.9, Protocol(noise_kind="unlabelled")
    ),
    "ablation": Run(f"{OURS}(:.*)?"),
    "sources": Run(f"{OURS}(:.*)?", noise=0),
}

# The tables other than the league's, by their names on the pages: the run, and what makes them.
TABLES: dict[str, tuple[str, Callable[[pd.DataFrame], pd.DataFrame]]] = {
    "scores": ("chapter", chapter.scores),
    "ranks": ("chapter", chapter.paper_ranks),
    "adapted": ("chapter", chapter.adapted_against_transformed),
    "leads": ("chapter", chapter.gcn_leads),
    "graph": ("graph", chapter.graph_leads),
    "clusters": ("clusters", chapter.cluster_leads),
    "given": ("given", graphs.scores),
    "pictures": ("pictures", pictures.scores),
    "few labels": ("labels", chapter.scores),
    "unlabelled gains": ("labels", chapter.unlabelled_gains),
    "noise": ("noise", gcn_plus.under_noise),
    "small": ("small", gcn_plus.small_cells),
    "small summary": ("small", gcn_plus.small_summary),
    "f1": ("f1", gcn_plus.beside_published_f1),
    "unlabelled": ("unlabelled", gcn_plus.unlabelled_ranks),
    "ablation": ("ablation", gcn_plus.ablation),
    "sources": ("sources", gcn_plus.ablation),
}


def read_folders(run: Run, folders: Sequence[Path]) -> pd.DataFrame:
    """Returns a run's results. If several folders hold the same one, the first is taken."""
    found = []
    for store in map(Store, folders):
        made_by = read_json(store.cells / "protocol.json")
        for name, value in run.protocol.settings().items():
            if made_by.get(name, value) != value:
                raise InputError(f"{store.folder} has {name}={made_by[name]}, and not {value}")
        found += [
            result.as_row() | {"chosen": settings_text(result.chosen)}
            for result in store.results()
            if re.fullmatch(run.methods, result.pair.method)
            and run.noise in (None, result.cell.noise)
        ]
    if not found:
        level = "" if run.noise is None else f" at noise {run.noise:g}"
        raise InputError(f"these folders hold no results{level} for {run.methods}")
    return pd.DataFrame(found).drop_duplicates(KEYS)[[*KEYS, *run.columns]]


def store(run: str, folders: Sequence[Path]) -> None:
    """Replaces a stored run."""
    rows = read_folders(RUNS[run], folders).round(_STORED_DIGITS)
    # A label may list a grid, as in gcn:k=5/10/20. The tables name the method without it.
    rows["method"] = rows["method"].str.replace(r":\w+=[^:]*/[^:]*", "", regex=True)
    rows.to_csv(STORED / f"{run}.csv", index=False)


def table(name: str) -> pd.DataFrame:
    """Makes a table from the stored runs."""
    if name in league.TABLES:
        return league.TABLES[name](League.of(OURS, _stored("league"), _stored("rivals")))
    if name == "estimator noise":
        rivals = _stored("noise").query("method != @OURS")
        return gcn_plus.under_noise(pd.concat([rivals, _stored("estimator_noise")]))
    if name == "distilling":
        return gcn_plus.distilling(pd.concat([_stored("rivals"), _stored("distilling")]))
    run, make = TABLES[name]
    return make(_stored(run))


def write() -> None:
    """Updates the pages' tables and figure."""
    for page in PAGES:
        page.write_text(fill_tables(page.read_text("utf-8"), table), "utf-8")
    chapter.draw_scores(_stored("chapter"))


def compare(folders: Sequence[Path], method: str) -> None:
    """Prints the league of the `method` in these folders."""
    if method in RIVALS:
        raise InputError(f"{method} is a rival's name; label yours with a setting, as in br:C=1")
    results = read_folders(Run(re.escape(method), noise=0), folders)
    entered = League.of(method, results, _stored("rivals"))
    if entered.rows.empty:
        raise InputError(f"{method} shares no data set with the stored rivals")
    for make in league.TABLES.values():
        print(markdown_table(make(entered)), end="\n\n")


def _stored(run: str) -> pd.DataFrame:
    return pd.read_csv(STORED / f"{run}.csv")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    commands = parser.add_subparsers(required=True)

    def command(name: str, action: Callable[..., None]) -> argparse.ArgumentParser:
        added = commands.add_parser(name, description=action.__doc__)
        added.set_defaults(action=action)
        return added

    storing, comparing = command("store", store), command("compare", compare)
    storing.add_argument("run", choices=RUNS)
    storing.add_argument("folders", nargs="+", type=Path)
    comparing.add_argument("folders", nargs="+", type=Path)
    comparing.add_argument("--method", default=OURS, help="its label in the folders")
    command("write", write)
    return parser


if __name__ == "__main__":
    options = vars(_parser().parse_args())
    try:
        options.pop("action")(**options)
    except (InputError, FileNotFoundError) as error:
        raise SystemExit(f"error: {error}") from None
