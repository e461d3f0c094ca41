"""The tables of `docs/results/gcn_plus.md` other than the league's."""

import pandas as pd

from .comparisons import SIGNS, lead, mean_ranks, paired_means
from .league import RIVALS, League, cells, record
from .pages import signed

OURS, STUDENT = "gcn_plus", "student"
KNN = "sklearn.neighbors.KNeighborsClassifier:n_neighbors=15:weights=distance"
STOCK = ("br", KNN, "svm_rbf", "extra_trees")
SMALL_RIVALS = (*RIVALS, "sklearn.svm.SVC")
_CLOSE = 0.005
FOR_MICRO_F1, FOR_MACRO_F1 = f"{OURS}:threshold=micro_f1", f"{OURS}:threshold=tuned"
WITHOUT_UNLABELLED = f"{OURS}:drop_unlabelled=true"

# The best of all the methods of Bogatinovski et al. (2022), on one split of about 60/40. From
# metaDataset.csv in GitHub's bogatinovskijasmin/Multi-label-Classification-Comprehensive-Study, at
# c9256f3. Their macro F1 may count a label with no positive as 0.
PUBLISHED_F1 = pd.DataFrame(
    {
        "yeast": (0.682, 0.483),
        "scene": (0.792, 0.800),
        "emotions": (0.719, 0.698),
        "enron": (0.610, 0.229),
        "medical": (0.813, 0.400),
        "bibtex": (0.457, 0.340),
        "corel5k": (0.257, 0.069),
    },
    ["micro", "macro"],
).T


def small_cells(rows: pd.DataFrame) -> pd.DataFrame:
    """Each score on the small sets, with its lead over the best rival."""
    return cells(League(OURS, rows.replace({"method": {"sklearn.svm.SVC": "SVC"}})))


def small_summary(rows: pd.DataFrame) -> pd.DataFrame:
    """The record on the small sets against the best rival in each cell, and against each alone."""
    lines = {}
    for title, rivals in {
        "The best": SMALL_RIVALS,
        **{f"`{r}`": [r] for r in SMALL_RIVALS},
    }.items():
        leads = lead(paired_means(rows, [OURS, *rivals]), [OURS])
        close = f"{(leads.stack() >= -_CLOSE).sum()} of {leads.size}"
        lines[title] = record(leads) | {f"Cells within {_CLOSE}": close}
    return pd.DataFrame(lines).T.rename_axis("rival")


def under_noise(rows: pd.DataFrame) -> pd.DataFrame:
    """The record against the best of four untuned scikit-learn learners, by level of noise."""
    # Both ways of computing `svm_rbf` give one model.
    rows = rows.replace({"method": {"svm_rbf:shared_kernel=true": "svm_rbf"}})
    leads = lead(paired_means(rows, [OURS, *STOCK]), [OURS])
    lines = {f"{noise:g}": record(level) for noise, level in leads.groupby("noise")}
    return pd.DataFrame(lines | {"All": record(leads)}).T.rename_axis("noise")


def beside_published_f1(rows: pd.DataFrame) -> pd.DataFrame:
    """F1 under the threshold rule that aims at it, in bold where it reaches the published best."""
    micro, macro = (
        rows[rows["method"] == label].groupby("dataset") for label in (FOR_MICRO_F1, FOR_MACRO_F1)
    )

    def beside(ours: pd.Series, published: pd.Series) -> list[str]:
        ours = ours.reindex(published.index)
        text = ours.map("{:.3f}".format).mask(ours.isna(), "not run")
        reaches = ours >= published
        return [*text.mask(reaches, "**" + text + "**"), f"{reaches.sum()} of {len(reaches)}"]

    table = {
        "Micro F1": beside(micro["micro_f1"].mean(), PUBLISHED_F1["micro"]),
        "Published micro F1": [*PUBLISHED_F1["micro"].map("{:.3f}".format), ""],
        "`macro_f1`": beside(macro["macro_f1"].mean(), PUBLISHED_F1["macro"]),
        "`macro_f1_present`": beside(macro["macro_f1_present"].mean(), PUBLISHED_F1["macro"]),
        "Published macro F1": [*PUBLISHED_F1["macro"].map("{:.3f}".format), ""],
    }
    return pd.DataFrame(table, [*PUBLISHED_F1.index, "Reached"]).rename_axis("data set")


def unlabelled_ranks(rows: pd.DataFrame) -> pd.DataFrame:
    """Mean ranks, from 1 to 2, with the unlabelled rows and without them."""
    means = paired_means(rows, [OURS, WITHOUT_UNLABELLED])
    table = mean_ranks(means).map("{:.2f}".format).rename(index="`{}`".format)
    table.insert(0, "Data sets", len(means.index.unique("dataset")))
    return table


def ablation(rows: pd.DataFrame) -> pd.DataFrame:
    """What each variant loses against the default, in thousandths, over data sets and levels."""
    lines = {}
    for variant in sorted(set(rows["method"]) - {OURS}):
        losses = lead(paired_means(rows, [OURS, variant]), [OURS])
        lines[f"`{variant.removeprefix(f'{OURS}:')}`"] = {
            "Data sets": len(losses.index.unique("dataset")),
            **{name: signed(1000 * loss, 1) for name, loss in losses.mean().items()},
        }
    return pd.DataFrame(lines).T.rename_axis("variant")


def distilling(rows: pd.DataFrame) -> pd.DataFrame:
    """The mean scores and ranks of the teacher, its student and `deep_mlp`, on shared splits."""
    means = paired_means(rows, [OURS, STUDENT, "deep_mlp"])
    scores, ranks = (means * SIGNS).groupby("method").mean(), mean_ranks(means)
    table = scores.map("{:.4f}".format) + ranks.map(" ({:.2f})".format)
    table.insert(0, "Data sets", len(means.index.unique("dataset")))
    return table.loc[[OURS, STUDENT, "deep_mlp"]].rename(index="`{}`".format)
