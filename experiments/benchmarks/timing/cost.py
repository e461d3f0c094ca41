"""The README's figure: the accuracy of `gcn_plus` and its five rivals, against their time.

    python -m experiments.benchmarks.timing.cost          measures the times, and draws
    python -m experiments.benchmarks.timing.cost --draw   draws from the stored times

The scores are those of the stored league. A time is that of a whole process, which starts,
compiles, and tunes, fits and tests the method on one split of each data set.
"""

import argparse
import functools

import pandas as pd
from matplotlib.figure import Figure

from ...report import figure_style
from ...report.elements import Picture
from ..tables.gcn_plus import OURS
from ..tables.pages import RESULTS
from ..tables.stored import STORED
from .runs import run_experiment

DATASETS = ("yeast", "scene", "enron", "slashdot")
_TIMES, _FIGURE = STORED / "cost.csv", RESULTS / "figures" / "cost.png"
_TUNED = ("br", "svm_rbf")
_NAMES = {
    OURS: "gcn_plus (ours)",
    "br": "Logistic regression, tuned",
    "svm_rbf": "RBF SVM, tuned",
    "extra_trees": "Extra trees",
    "boosting": "Boosting",
    "deep_mlp": "MLP",
}
_METRICS = {
    "average_precision": "Average precision (ranks each row's tags)",
    "mean_average_precision": "Mean average precision (ranks each tag's rows)",
}


def measure() -> None:
    """Times each method, and stores the times."""
    seconds = {}
    for method in _NAMES:
        flags = [f"--dataset={','.join(DATASETS)}", f"--methods={method}", "--repeats=1"]
        flags += ["--tune", "--tune_folds=1"] if method in _TUNED else []
        seconds[method] = run_experiment(*flags, "--noise=0", platform="cpu")["seconds"].iloc[0]
    pd.Series(seconds, name="seconds").rename_axis("method").round(1).to_csv(_TIMES)


def points() -> pd.DataFrame:
    """Returns each method's mean scores, and its mean `seconds` for a data set."""
    rows = pd.concat(pd.read_csv(STORED / f"{run}.csv") for run in ("league", "rivals"))
    rows = rows[rows["dataset"].isin(DATASETS)]
    by_dataset = rows.groupby([rows["method"].str.split(":").str[0], "dataset"])[list(_METRICS)]
    seconds = pd.read_csv(_TIMES, index_col="method")["seconds"] / len(DATASETS)
    return by_dataset.mean().groupby("method").mean().assign(seconds=seconds)


def draw(table: pd.DataFrame) -> Figure:
    """Draws a panel for each metric."""
    figure = Figure(figsize=(figure_style.PAGE_WIDTH, 2.5), layout="constrained")
    for axes, (metric, title) in zip(figure.subplots(1, 2), _METRICS.items(), strict=True):
        for method, name in _NAMES.items():
            point = table.loc[method, "seconds"], table.loc[method, metric]
            colour = figure_style.REFERENCE_COLOUR if method == OURS else figure_style.METHOD_COLOUR
            axes.scatter(*point, s=24, color=colour, marker="D" if method == OURS else "o")
            axes.annotate(name, point, (5, 0), textcoords="offset points", va="center")
        axes.set(title=title, xlabel="Seconds for a data set, on two CPU cores")
        axes.set_xlim(0, 1.4 * table["seconds"].max())
        axes.margins(y=0.1)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--draw", action="store_true", help="use the stored times")
    if not parser.parse_args().draw:
        measure()
    print(points().round(3).to_string())
    figure_style.save(Picture(_FIGURE.stem, "", functools.partial(draw, points())), _FIGURE.parent)
    _FIGURE.with_suffix(".pdf").unlink()
