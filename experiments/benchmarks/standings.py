"""Makes the tables of `docs/gcn_plus.md` from the stored runs in `docs/results/gcn_plus/`.

    python -m experiments.benchmarks.standings store RUN DIR [DIR ...]
    python -m experiments.benchmarks.standings print [TABLE ...]
    python -m experiments.benchmarks.standings write
    python -m experiments.benchmarks.standings compare DIR --method=LABEL

`store` replaces a stored run by result folders, which that page's commands make. `print` shows the
tables, and `write` puts them on the page. `compare` prints the league of any other method against
the stored rivals; run it with --noise=0 and the default splits.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mlgcn.errors import InputError, unknown_name

from ..protocol import Protocol
from ..results.documents import read_json
from ..results.store import Store
from . import claims, league
from .claims import OURS
from .comparisons import HEADLINE, KEYS
from .league import RIVALS, League
from .pages import DOCS, fill_tables, markdown_table, marked_table

PAGE = DOCS / "gcn_plus.md"
STORED = DOCS / "results" / "gcn_plus"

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

    methods: str
    noise: float | None = None
    protocol: Protocol = Protocol()
    columns: Sequence[str] = (*HEADLINE, "fit_seconds")


RUNS = {
    "rivals": Run(f"({'|'.join(RIVALS)})(:.*)?", noise=0),
    "league": Run(OURS, noise=0),
    "noise": Run("|".join([OURS, *claims.STOCK, "svm_rbf:shared_kernel=true"])),
    "f1": Run(
        f"{claims.FOR_MICRO_F1}|{claims.FOR_MACRO_F1}",
        noise=0,
        protocol=Protocol(test_share=0.4),
        columns=("micro_f1", "macro_f1", "macro_f1_present"),
    ),
    "unlabelled": Run(
        f"{OURS}|{claims.WITHOUT_UNLABELLED}", 0.9, Protocol(noise_kind="unlabelled")
    ),
    "ablation": Run(f"{OURS}(:.*)?"),
}

LEAGUE_TABLES: dict[str, Callable[[League], pd.DataFrame]] = {
    "league summary": league.summary,
    "league ranks": league.ranks,
    "league development": lambda whole: league.cells(whole.development()),
    "league set aside": lambda whole: league.cells(whole.set_aside()),
    "league seconds": league.seconds,
}
# Each of these is made from the run of its name.
OTHER_TABLES: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "noise": claims.under_noise,
    "f1": claims.beside_published_f1,
    "unlabelled": claims.unlabelled_ranks,
    "ablation": claims.ablation,
}
TABLES = (*LEAGUE_TABLES, *OTHER_TABLES)


def read_folders(run: Run, folders: Sequence[Path]) -> pd.DataFrame:
    """Returns a run's results. Of one that is in several folders, the first counts."""
    found = []
    for store in map(Store, folders):
        made_by = read_json(store.cells / "protocol.json")
        for name, value in run.protocol.settings().items():
            if made_by.get(name, value) != value:
                raise InputError(f"{store.folder} has {name}={made_by[name]}, and not {value}")
        found += [
            result.as_row()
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
    rows = read_folders(RUNS[run], folders).round(_STORED_DIGITS).round({"fit_seconds": 3})
    STORED.mkdir(exist_ok=True)
    rows.to_csv(STORED / f"{run}.csv", index=False)


def table(name: str) -> pd.DataFrame:
    """Makes a table from the stored runs."""
    if name in LEAGUE_TABLES:
        return LEAGUE_TABLES[name](League.of(OURS, _stored("league"), _stored("rivals")))
    return OTHER_TABLES[name](_stored(name))


def with_tables(page: str) -> str:
    """Returns the page with every table made anew."""
    return fill_tables(page, table)


def print_tables(names: Sequence[str]) -> None:
    """Prints the tables whose names start with one of these, as they stand on the page."""
    for start in names or TABLES:
        if not (found := [name for name in TABLES if name.startswith(start)]):
            raise unknown_name("table", start, TABLES)
        for name in found:
            print(marked_table(name, table(name)), end="\n\n")


def write() -> None:
    """Rewrites the page's tables."""
    PAGE.write_text(with_tables(PAGE.read_text("utf-8")), "utf-8")


def compare(folders: Sequence[Path], method: str) -> None:
    """Prints the league of the `method` in these folders."""
    if method in RIVALS:
        raise InputError(f"{method} is a rival's name; label yours with a setting, as in br:C=1")
    results = read_folders(Run(re.escape(method), noise=0), folders)
    entered = League.of(method, results, _stored("rivals"))
    if entered.rows.empty:
        raise InputError(f"{method} shares no data set with the stored rivals")
    for make in LEAGUE_TABLES.values():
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
    command("print", print_tables).add_argument("names", nargs="*", help=", ".join(TABLES))
    command("write", write)
    return parser


if __name__ == "__main__":
    options = vars(_parser().parse_args())
    try:
        options.pop("action")(**options)
    except (InputError, FileNotFoundError) as error:
        raise SystemExit(f"error: {error}") from None
