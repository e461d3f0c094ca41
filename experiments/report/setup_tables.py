"""The tables that describe a study: its data sets, its settings and what tuning chose."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .elements import Entry, Table
from .names import file_stem, is_number, metric_title, value_text
from .scores import Scores
from .study import DatasetStatistics, MethodSettings
from .tables import ABSENT, method_key

_EDGE_MARKS = {"lowest": " ↓", "highest": " ↑"}
_EDGE_KEY = (
    "↓ and ↑: most choices were the grid's lowest or highest value, so a wider grid may do better."
)


class Choices(NamedTuple):
    """What tuning chose for one `setting` of a `method`: the values, as text, by data set."""

    method: str
    setting: str
    grid: Sequence[Any]
    counts: Mapping[str, Counter[str]]

    def edge(self, counts: Counter[str]) -> str | None:
        """Returns "lowest" or "highest" if over half of these choices are that end of the grid.

        Of two values, both are ends; and a grid that starts at zero has nowhere lower to go.
        """
        if len(self.grid) < 3 or not all(map(is_number, self.grid)):
            return None
        for side, end in (("lowest", min(self.grid)), ("highest", max(self.grid))):
            if end != 0 and 2 * counts[value_text(end)] > counts.total():
                return side
        return None


def dataset_table(datasets: Mapping[str, DatasetStatistics]) -> Table:
    """Returns each data set's size."""
    rows = [
        [
            name,
            *(f"{n:,}" for n in (s.rows, s.train_rows, s.test_rows, s.features, s.labels)),
            f"{s.cardinality:.2f}",
            f"{s.cardinality / s.labels:.3f}",
            f"{s.label_sets:,}",
            f"{s.mean_imbalance:,.1f}" if math.isfinite(s.mean_imbalance) else ABSENT.text,
        ]
        for name, s in datasets.items()
    ]
    sizes = ["Rows", "Train", "Test", "Features", "Labels"]
    return Table(
        file_stem("setup", "datasets"),
        "The data sets. Train and test rows are the first split's. Cardinality is the mean number "
        "of labels of a row, and density that over the number of labels. Imbalance is the mean "
        "over labels of the commonest label's count over that label's.",
        ["Data set", *sizes, "Cardinality", "Density", "Label sets", "Imbalance"],
        [list(map(Entry, row)) for row in rows],
        align_right=True,
    )


def settings_table(scores: Scores, settings: Mapping[str, MethodSettings]) -> Table:
    """Returns each method's fixed values and, if any method was tuned, its search."""
    is_tuned = any(each.grid for each in settings.values())
    header = ["Method", "Fixed", *(["Tuned"] if is_tuned else [])]
    rows = [
        [scores.label(method), _fixed_text(each), _search_text(each)][: len(header)]
        for method, each in settings.items()
    ]
    return Table(
        file_stem("setup", "settings"),
        "The methods' settings."
        + (" Grids are searched by validation inside the training rows." if is_tuned else ""),
        header,
        [[Entry(text or ABSENT.text) for text in row] for row in rows],
        key=" ".join(method_key(scores)),
        cell_width=36 if is_tuned else 56,
    )


def choices_at(scores: Scores, noise: float) -> list[Choices]:
    """Returns the choices of each tuned setting, at one noise level."""
    if "chosen" not in scores.results:
        return []
    rows = scores.results.loc[scores.results["noise"] == noise, ["method", "dataset", "chosen"]]
    counts: dict[tuple[str, str], dict[str, Counter[str]]] = defaultdict(dict)
    for method, dataset, chosen in rows.itertuples(index=False):
        for setting, value in chosen.items() if isinstance(chosen, Mapping) else ():
            counts[method, setting].setdefault(dataset, Counter())[value_text(value)] += 1
    grids = {method: each.grid for method, each in scores.study.settings.items()}
    return [
        Choices(method, setting, grids.get(method, {}).get(setting, ()), counts[method, setting])
        for method, setting in sorted(counts, key=lambda pair: scores.methods.index(pair[0]))
    ]


def chosen_table(scores: Scores, choices: Sequence[Choices], noise: float | None) -> Table:
    """Returns the commonest choice on each data set, at one noise level or at all (None)."""
    rows = [
        [
            Entry(f"{scores.label(each.method)}: {each.setting}"),
            *(_chosen_cell(each, dataset) for dataset in scores.datasets),
        ]
        for each in choices
    ]
    has_edge = any(each.edge(counts) for each in choices for counts in each.counts.values())
    when = "" if noise is None else f" {scores.noise_words.at(noise)}"
    return Table(
        file_stem("setup", "chosen", noise=noise),
        f"The value that tuning chose most often{when}, and in how many of the repeats."
        + (f" {_EDGE_KEY}" if has_edge else ""),
        ["Setting", *scores.datasets],
        rows,
        key=" ".join(method_key(scores)),
    )


def edge_notes(scores: Scores, choices: Sequence[Choices]) -> Iterator[str]:
    """Yields a phrase for each setting whose choices, over all data sets, sit mostly at an edge."""
    for each in choices:
        counts = sum(each.counts.values(), Counter[str]())
        if side := each.edge(counts):
            ((value, count),) = counts.most_common(1)
            yield (
                f"{scores.name(each.method)} chose its {side} {each.setting}, {value}, "
                f"{count} times in {counts.total()}"
            )


def _fixed_text(settings: MethodSettings) -> str:
    fixed = {name: value for name, value in settings.fixed.items() if name not in settings.grid}
    return ", ".join(f"{name}={value_text(value)}" for name, value in fixed.items())


def _search_text(settings: MethodSettings) -> str:
    parts = [f"{name}={'/'.join(map(value_text, each))}" for name, each in settings.grid.items()]
    text = ", ".join(parts)
    if text and settings.metric:
        folds = "one held-out part" if settings.folds == 1 else f"{settings.folds} folds"
        text += f"; by {metric_title(settings.metric)} on {folds}"
    return text


def _chosen_cell(choices: Choices, dataset: str) -> Entry:
    if not (counts := choices.counts.get(dataset)):
        return ABSENT
    # The grid's order settles a tie, as it does in tuning.
    value = max([*map(value_text, choices.grid), *counts], key=counts.__getitem__)
    mark = _EDGE_MARKS.get(choices.edge(counts) or "", "")
    return Entry(f"{value} ({counts[value]}/{counts.total()}){mark}")
