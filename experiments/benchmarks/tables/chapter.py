"""The tables and the figure of `docs/results/chapter.md`."""

import functools
from collections.abc import Mapping, Sequence

import pandas as pd

from ...report import Study, figure_style
from ...report.comparison_figure import draw_comparison
from ...report.elements import Picture
from ...report.scores import Scores
from ...report.significance import corrected_t_test, holm, signed_rank_test
from ...variants import GROUPS
from .comparisons import HEADLINE, KEYS, SIGNS, lead, mean_ranks, paired_means
from .pages import RESULTS, signed

_FIGURE = RESULTS / "figures" / "comparison_noise_0.png"
_TEST_TO_TRAIN = 20 / 80
_TRANSFORMATIONS = ["br", "cc", "clr", "lp", "rakel"]
_FURTHER_BASELINES = ("svm_rbf", "random_forest", "deep_mlp", "label_propagation")
_PLAIN_GRAPH, _NO_GRAPH = "gcn:weights=uniform", "mlp:tune=false"
_WITHOUT_UNLABELLED = "gcn_inductive:drop_unlabelled=true"


def scores(rows: pd.DataFrame) -> pd.DataFrame:
    """Each method's means over the data sets at each level, best first by average precision."""
    means = paired_means(rows, rows["method"].unique()).groupby(["method", "noise"]).mean() * SIGNS
    order = means.groupby("method").mean().sort_values("average_precision", ascending=False).index
    table = means.groupby("method").agg(lambda levels: " / ".join(map("{:.3f}".format, levels)))
    return table.loc[order].rename(index="`{}`".format)


def paper_ranks(rows: pd.DataFrame) -> pd.DataFrame:
    """Mean ranks among the GCN and its eleven baselines."""
    ranks = mean_ranks(paired_means(rows, GROUPS["paper"]))
    return ranks.map("{:.1f}".format).rename(index="`{}`".format)


def adapted_against_transformed(rows: pd.DataFrame) -> pd.DataFrame:
    """In how many settings the adapted algorithms' mean beats the problem transformations'."""
    counts = {}
    for adapted in (["mlknn", "mlsvm", "mldt"], ["mlknn", "mlsvm"]):
        leads = _lead(rows, adapted, _TRANSFORMATIONS)
        counts[", ".join(map("`{}`".format, adapted))] = (
            (leads > 0).sum().map(f"{{}} of {len(leads)}".format)
        )
    return pd.DataFrame(counts).T.rename_axis("adapted algorithms")


def gcn_leads(rows: pd.DataFrame) -> pd.DataFrame:
    """The GCN's lead at each level, over the chapter's baselines and over further ones."""
    baselines = [name for name in GROUPS["paper"] if name != "gcn"]
    leads = {
        "The mean of its eleven baselines": _lead(rows, ["gcn"], baselines),
        "The best of them in each setting": _lead(rows, ["gcn"], baselines, "max"),
        **{f"`{name}`": _lead(rows, ["gcn"], [name]) for name in _FURTHER_BASELINES},
    }
    by_level = {
        rival: ahead.groupby("noise").mean().agg(lambda levels: " / ".join(map(signed, levels)))
        for rival, ahead in leads.items()
    }
    return pd.DataFrame(by_level).T.rename_axis("over")


def graph_leads(rows: pd.DataFrame) -> pd.DataFrame:
    """The learned graph's lead over a plain one, and over none."""
    pairs = {"The plain graph": ("gcn", _PLAIN_GRAPH), "No graph": ("gcn", _NO_GRAPH)}
    return _tested_leads(rows, pairs).rename_axis(["over", "noise"])


def cluster_leads(rows: pd.DataFrame) -> pd.DataFrame:
    """The lead of the graph that is learned with its embedding, over Eq. 1's alone."""
    variants = (name for name in rows["method"].unique() if name != "gcn")
    pairs = {name.removeprefix("gcn:clusters="): (name, "gcn") for name in variants}
    return _tested_leads(rows, pairs).rename_axis(["components", "noise"])


def _tested_leads(rows: pd.DataFrame, pairs: Mapping[str, tuple[str, str]]) -> pd.DataFrame:
    """Returns each pair's mean lead, with the data sets won and lost, and Holm-adjusted p."""
    lines = {}
    for name, (ours, rival) in pairs.items():
        for noise, leads in _lead(rows, [ours], [rival]).groupby("noise"):
            tests = [signed_rank_test(leads[metric].to_numpy()) for metric in HEADLINE]
            adjusted = holm([test.p_value for test in tests])
            lines[name, f"{noise:g}"] = [
                f"{signed(mean, 4)} ({test.wins}:{test.loses}, p = {p:.2g})"
                for mean, test, p in zip(leads.mean(), tests, adjusted, strict=True)
            ]
    return pd.DataFrame(lines, HEADLINE).T


def unlabelled_gains(rows: pd.DataFrame) -> pd.DataFrame:
    """What unlabelled rows add on each data set, in bold where the corrected t-test finds it."""
    by_repeat = rows.set_index(KEYS)[HEADLINE] * SIGNS
    with_them, without = (
        by_repeat.xs(label, level="method") for label in ("gcn_inductive", _WITHOUT_UNLABELLED)
    )
    lines = {}
    for (noise, dataset), gains in (with_them - without).groupby(["noise", "dataset"]):
        adjusted = holm(
            [corrected_t_test(gains[name].to_numpy(), _TEST_TO_TRAIN) for name in HEADLINE]
        )
        lines[f"{1 - noise:.0%}", dataset] = [
            f"**{signed(gain)}**" if p < 0.05 else signed(gain)
            for gain, p in zip(gains.mean(), adjusted, strict=True)
        ]
    return pd.DataFrame(lines, HEADLINE).T.rename_axis(["labelled", "data set"])


def draw_scores(rows: pd.DataFrame) -> None:
    """Draws the tuned methods' scores on each data set, as a run's report would."""
    transductive = frozenset({"gcn", "label_propagation"})
    found = Scores(
        rows, Study("", dict.fromkeys(rows["dataset"], _TEST_TO_TRAIN), transductive, "", [])
    )
    summaries = [found.summary(metric, 0) for metric in HEADLINE]
    draw = functools.partial(draw_comparison, found, summaries, found.datasets)
    figure_style.save(Picture(_FIGURE.stem, "", draw), _FIGURE.parent)
    _FIGURE.with_suffix(".pdf").unlink()


def _lead(
    rows: pd.DataFrame, ours: Sequence[str], theirs: Sequence[str], summary: str = "mean"
) -> pd.DataFrame:
    """Returns, by data set and level, our mean minus this `summary` of theirs; higher is better."""
    return lead(paired_means(rows, [*ours, *theirs]), ours, summary)
