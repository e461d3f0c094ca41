"""How `gcn_plus` stands against the other methods in result folders, as Markdown tables.

    python -m experiments.benchmarks.standings DIR [DIR ...] [--figure=FILE.png]

`docs/gcn_plus.md` gives the runs that fill the folders. A cell is one data set, noise level and
headline metric, and methods are always compared on the repeats that they share.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from mlgcn.metrics import HEADLINE_METRICS, METRICS

from ..results.store import Store
from ..variants import GROUPS

OURS = "gcn_plus"
KNN = "sklearn.neighbors.KNeighborsClassifier:n_neighbors=15:weights=distance"
STOCK = ("br", KNN, "svm_rbf", "extra_trees")
FIELD = (*GROUPS["paper"], OURS, "gcn_inductive", "bpmll", "mlp", "prior", *STOCK[2:])
HEADLINE = list(HEADLINE_METRICS)
SIGNS = pd.Series({name: -1 if METRICS[name].lower_is_better else 1 for name in HEADLINE})


def read_cells(folders: Sequence[Path]) -> pd.DataFrame:
    """Reads every stored result. Both ways of computing `svm_rbf` give one model."""
    rows = pd.DataFrame(result.as_row() for folder in folders for result in Store(folder).results())
    rows["method"] = rows["method"].replace("svm_rbf:shared_kernel=true", "svm_rbf")
    return rows.drop_duplicates(["dataset", "method", "noise", "repeat"])


def paired_means(rows: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """Returns means by data set, noise and method, signed so that higher is better."""
    rows = rows[rows["method"].isin(methods)]
    methods_per_repeat = rows.groupby(["dataset", "noise", "repeat"])["method"].transform("size")
    shared = methods_per_repeat == len(methods)
    return rows[shared].groupby(["dataset", "noise", "method"])[HEADLINE].mean() * SIGNS


def lead_over(rows: pd.DataFrame, rivals: Sequence[str]) -> pd.DataFrame:
    """Returns our lead over the best of `rivals` in each cell."""
    means = paired_means(rows, [OURS, *rivals])
    best = means.drop(OURS, level="method").groupby(["dataset", "noise"]).max()
    return means.xs(OURS, level="method") - best


def mean_ranks(rows: pd.DataFrame, methods: Sequence[str]) -> pd.DataFrame:
    """Returns each method's mean rank over data sets and noise levels; 1 is best."""
    ranks = paired_means(rows, methods).round(7).groupby(["dataset", "noise"]).rank(ascending=False)
    return ranks.groupby("method").mean().sort_values("average_precision")


def draw_leads(leads: pd.DataFrame, path: Path) -> None:
    """Draws one panel per metric, one row per data set, and one mark per noise level."""
    datasets = list(leads.groupby("dataset").mean().sum(axis=1).sort_values().index)
    figure = Figure(figsize=(10, 4), layout="constrained")
    marks = zip(leads.index.unique("noise"), "os^", ["#0072b2", "#e69f00", "#333333"], strict=False)
    panels = figure.subplots(1, len(HEADLINE), sharey=True)
    for offset, (noise, marker, colour) in enumerate(marks, -1):
        values = leads.xs(noise, level="noise").loc[datasets]
        heights = [position - 0.2 * offset for position in range(len(datasets))]
        for axes, metric in zip(panels, HEADLINE, strict=True):
            axes.scatter(
                values[metric],
                heights,
                22,
                colour,
                marker=marker,
                label=f"noise {noise:g}",
                zorder=3,
            )
    for axes, metric in zip(panels, HEADLINE, strict=True):
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(range(len(datasets)), datasets)
        axes.set_title(METRICS[metric].title, fontsize=10)
        axes.grid(axis="y", color="#e5e5e5")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(
        "Lead of gcn_plus over the best of four scikit-learn learners (right of the line: "
        "gcn_plus is better)",
        fontsize=10,
    )
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False
    )
    figure.savefig(path, dpi=110)


def markdown_table(table: pd.DataFrame) -> str:
    """Writes a table with its index as the first columns."""
    table = table.reset_index()
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def print_markdown(title: str, table: pd.DataFrame, digits: int) -> None:
    """Prints a table of numbers."""
    print(f"\n{title}\n\n{markdown_table(table.map(lambda value: f'{value:.{digits}f}'))}")


def main(folders: Sequence[Path], figure: Path | None) -> None:
    """Prints the standings."""
    rows = read_cells(folders)
    leads = lead_over(rows, STOCK)
    print_markdown("Lead over the best stock learner", leads, 4)
    print_markdown(
        "Cells won or tied, of 3 each", (leads.round(7) >= 0).groupby("dataset").sum(), 0
    )
    print_markdown("Mean rank in the field", mean_ranks(rows, FIELD), 2)
    brier = rows[rows["method"].isin([OURS, "br"])].pivot_table(
        "brier", ["dataset", "noise"], "method"
    )
    print_markdown("Brier score", brier, 4)

    variants = [
        label for label in rows["method"].unique() if label.startswith((f"{OURS}:", "extra_trees:"))
    ]
    for label in variants:
        print_markdown(f"Mean rank against {label}", mean_ranks(rows, [OURS, label]), 2)
    if variants:
        losses = pd.concat(
            {label: lead_over(rows, [label]) for label in variants}, names=["method"]
        )
        everywhere = losses.groupby(["dataset", "noise"]).transform("size") == len(variants)
        print_markdown(
            "Mean lead over each variant, where all ran",
            losses[everywhere].groupby("method").mean(),
            4,
        )
    if figure:
        draw_leads(leads, figure)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--figure", type=Path)
    main(**vars(parser.parse_args()))
