"""The league: one method against tuned rivals, without noise.

A cell is one data set and headline metric. Each data set is judged on the repeats that the method
shares with all the rivals that ran on it.
"""

import dataclasses
from collections.abc import Callable
from typing import Self

import pandas as pd

from .comparisons import HEADLINE, SIGNS, lead, mean_ranks, shared_repeats, signed_means
from .pages import MINUS, signed

RIVALS = ("br", "svm_rbf", "extra_trees", "boosting", "deep_mlp")
# These played no part in designing `gcn_plus`.
SET_ASIDE = ("recreation", "science", "slashdot", "languagelog", "birds", "rcv1")

_DIGITS = 4


@dataclasses.dataclass(frozen=True)
class League:
    """The results of the `entrant` and of its rivals, on their shared repeats."""

    entrant: str
    rows: pd.DataFrame

    @classmethod
    def of(cls, entrant: str, results: pd.DataFrame, rivals: pd.DataFrame) -> Self:
        """Pairs the entrant's `results` with the rivals', whose labels lose their settings."""
        rivals = rivals.assign(method=rivals["method"].str.replace(":.*", "", regex=True))
        rows = pd.concat([results[results["method"] == entrant], rivals], ignore_index=True)
        paired = (
            shared_repeats(each, [entrant, *(set(each["method"]) - {entrant})])
            for _, each in rows[rows["dataset"].isin(rivals["dataset"])].groupby("dataset")
        )
        return cls(entrant, pd.concat(paired))

    def development(self) -> Self:
        """Returns the league on the data sets that are not set aside."""
        return dataclasses.replace(self, rows=self.rows[~self.rows["dataset"].isin(SET_ASIDE)])

    def set_aside(self) -> Self:
        """Returns the league on those that are."""
        return dataclasses.replace(self, rows=self.rows[self.rows["dataset"].isin(SET_ASIDE)])

    def parts(self) -> dict[str, Self]:
        """Returns both halves and the whole by title, leaving out what has not been run."""
        parts = {"Development": self.development(), "Set aside": self.set_aside(), "All": self}
        return {title: part for title, part in parts.items() if len(part.rows)}

    def leads(self) -> pd.DataFrame:
        """Returns the lead over the best rival in each cell; higher is better."""
        return lead(signed_means(self.rows), [self.entrant]).droplevel("noise")


def cells(league: League) -> pd.DataFrame:
    """Each score with its lead over the best rival, who is named where it is ahead."""
    leads, lines = league.leads(), {}
    for dataset, rows in league.rows.groupby("dataset"):
        means = signed_means(rows).droplevel(["dataset", "noise"])
        scores, best = means.loc[league.entrant] * SIGNS, means.drop(league.entrant).idxmax()
        lines[dataset] = [
            rows["repeat"].nunique(),
            *(_cell(scores[name], leads.loc[dataset, name], best[name]) for name in HEADLINE),
            ", ".join(f"`{rival}`" for rival in RIVALS if rival not in means.index),
        ]
    columns = ["Repeats", *HEADLINE, "Not run"]
    table = pd.DataFrame.from_dict(lines, "index", columns=columns).rename_axis("data set")
    return table if any(table["Not run"]) else table.drop(columns="Not run")


def ranks(league: League) -> pd.DataFrame:
    """Each method's mean rank among those that ran, over the data sets on which it ran."""
    tables = {}
    for title, part in league.parts().items():
        table = mean_ranks(signed_means(part.rows)).map("{:.2f}".format)
        table.insert(0, "Ran on", part.rows.groupby("method")["dataset"].nunique())
        tables[title] = table.rename(index="`{}`".format)
    return pd.concat(tables, names=["data sets"])


def summary(league: League) -> pd.DataFrame:
    """How often the entrant is at least as good as the best rival, and its worst deficit."""
    lines = {title: record(part.leads()) for title, part in league.parts().items()}
    return pd.DataFrame(lines).T.rename_axis("data sets")


def record(leads: pd.DataFrame) -> dict[str, str]:
    """Sums up `leads` by metric: the cells that are won or tied, and the one that is lost worst."""
    by_cell = leads.stack()
    won, (dataset, *_, metric) = (by_cell >= 0).sum(), by_cell.idxmin()
    worst = f"{-by_cell.min():.{_DIGITS}f} ({dataset}, `{metric}`)"
    return {
        "Cells won or tied": f"{won} of {len(by_cell)} ({won / len(by_cell):.1%})",
        "Worst deficit": worst if won < len(by_cell) else "None",
    }


TABLES: dict[str, Callable[[League], pd.DataFrame]] = {
    "league summary": summary,
    "league ranks": ranks,
    "league development": lambda whole: cells(whole.development()),
    "league set aside": lambda whole: cells(whole.set_aside()),
}


def _cell(score: float, ahead: float, best_rival: str) -> str:
    if ahead >= 0:
        return f"{score:.{_DIGITS}f} ({signed(ahead, _DIGITS)})"
    return f"{score:.{_DIGITS}f} (**{MINUS}{-ahead:.{_DIGITS}f}** `{best_rival}`)"
