"""The tables that describe a study: its data sets, its settings and what tuning chose."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from mlgcn.model.decisions import METHOD_DECIDES
from mlgcn.model.grids import Tuning

from ..results.contents import DataFacts
from ..results.overview import MethodSettings
from ..results.summary import commonest_choice
from .elements import Entry, Table
from .names import file_stem, is_number, metric_title, value_text
from .scores import Scores
from .tables import ABSENT, method_key

_EDGE_MARKS = {"lowest": " ↓", "highest": " ↑"}
_EDGE_KEY = (
    "↓ and ↑: most choices were the grid's lowest or highest value, so a wider grid may do better."
)


class Choices(NamedTuple):
    """How often tuning chose each value of a method's `setting`, on each data set."""

    method: str
    setting: str
    grid: Sequence[Any]
    counts: Mapping[str, Counter[Any]]

    def edge(self, counts: Counter[Any]) -> str | None:
        """Returns "lowest" or "highest" if over half of these choices are that end of the grid.

        A grid of two values is all ends, and a zero cannot be lowered, so neither counts.
        """
        if len(self.grid) < 3 or not all(map(is_number, self.grid)):
            return None
        for side, end in (("lowest", min(self.grid)), ("highest", max(self.grid))):
            if end != 0 and 2 * counts[end] > counts.total():
                return side
        return None


def dataset_table(datasets: Mapping[str, DataFacts]) -> Table:
    """Returns each data set's size and label statistics."""
    has_edges = any(facts.edges is not None for facts in datasets.values())
    sizes = ["Rows", "Train", "Test", "Features", "Labels", *["Edges"] * has_edges]
    return Table(
        file_stem("setup", "datasets"),
        "The data sets. Train and test rows are the first split's. Cardinality is the mean number "
        "of labels of a row, and density that over the number of labels. Imbalance is the mean "
        "over labels of the commonest label's count over that label's.",
        ["Data set", *sizes, "Cardinality", "Density", "Label sets", "Imbalance"],
        [list(map(Entry, [name, *_statistics(datasets[name], has_edges)])) for name in datasets],
        align_right=True,
    )


def settings_table(scores: Scores) -> Table:
    """Returns each method's fixed settings and, if any method was tuned, its grid."""
    settings = {method: scores.study.methods[method] for method in scores.methods}
    is_tuned = any(each.tuning for each in settings.values())
    header = ["Method", "Fixed", *(["Tuned"] if is_tuned else [])]
    rows = [
        [scores.marked_name(method), _fixed_text(each), _tuned_text(each.tuning)][: len(header)]
        for method, each in settings.items()
    ]
    return Table(
        file_stem("setup", "settings"),
        "The methods' settings."
        + (" Grids are searched by validation inside the training rows." if is_tuned else ""),
        header,
        [[Entry(text or ABSENT.text) for text in row] for row in rows],
        key=method_key(scores),
        cell_width=36 if is_tuned else 56,
    )


def choices_at(scores: Scores, noise: float) -> list[Choices]:
    """Returns the choices of each tuned setting, at one noise level."""
    rows, choices = scores.results[scores.results["noise"] == noise], []
    for method, settings in scores.study.methods.items():
        for setting, grid in settings.tuning.grid.items() if settings.tuning else ():
            counts: dict[str, Counter[Any]] = defaultdict(Counter)
            for row in rows[rows["method"] == method].itertuples():
                if setting in row.chosen:
                    counts[row.dataset][row.chosen[setting]] += 1
            if counts:
                choices.append(Choices(method, setting, grid, counts))
    return choices


def chosen_table(scores: Scores, choices: Sequence[Choices], noise: float | None) -> Table:
    """Returns the commonest choice on each data set, at one noise level or at all (None)."""
    rows = [
        [
            Entry(f"{scores.marked_name(each.method)}: {each.setting}"),
            *(_chosen_entry(each, dataset) for dataset in scores.datasets),
        ]
        for each in choices
    ]
    has_edge = any(each.edge(counts) for each in choices for counts in each.counts.values())
    when = "" if noise is None else f" {scores.study.noise.at(noise)}"
    return Table(
        file_stem("setup", "chosen", noise=noise),
        f"The value that tuning chose most often{when}, and in how many of the repeats."
        + (f" {_EDGE_KEY}" if has_edge else ""),
        ["Setting", *scores.datasets],
        rows,
        key=method_key(scores),
    )


def edge_notes(scores: Scores, choices: Sequence[Choices]) -> Iterator[str]:
    """Yields a phrase for each setting whose choices, over all data sets, are mostly at an edge."""
    for each in choices:
        counts = sum(each.counts.values(), Counter[Any]())
        if side := each.edge(counts):
            value = commonest_choice(counts, each.grid)
            yield (
                f"{scores.name(each.method)} chose its {side} {each.setting}, {value_text(value)}, "
                f"{counts[value]} times in {counts.total()}"
            )


def _statistics(facts: DataFacts, with_edges: bool) -> list[str]:
    """Returns a row of `dataset_table`, with a dash for a figure that is undefined or unknown."""
    sizes = [facts.rows, facts.train, facts.test, facts.features, facts.labels]
    sizes += [facts.edges] * with_edges
    density = facts.cardinality and facts.labels and facts.cardinality / facts.labels
    figures = [
        *((size, ",") for size in sizes),
        (facts.cardinality, ".2f"),
        (density, ".3f"),
        (facts.label_sets, ","),
        (facts.imbalance, ",.1f"),
    ]
    return [ABSENT.text if value is None else format(value, style) for value, style in figures]


def _fixed_text(settings: MethodSettings) -> str:
    """Lists the settings that are not tuned, without the decision options that are not used."""
    unused = list(METHOD_DECIDES.settings().items())
    return ", ".join(
        f"{name}={value_text(value)}"
        for name, value in settings.fixed.items()
        if (name, value) not in unused
    )


def _tuned_text(tuning: Tuning | None) -> str:
    if tuning is None:
        return ""
    grid = [f"{name}={'/'.join(map(value_text, values))}" for name, values in tuning.grid.items()]
    folds = "one held-out part" if tuning.folds == 1 else f"{tuning.folds} folds"
    return f"{', '.join(grid)}; by {metric_title(tuning.metric)} on {folds}"


def _chosen_entry(choices: Choices, dataset: str) -> Entry:
    if not (counts := choices.counts.get(dataset)):
        return ABSENT
    value = commonest_choice(counts, choices.grid)
    mark = _EDGE_MARKS.get(choices.edge(counts) or "", "")
    return Entry(f"{value_text(value)} ({counts[value]}/{counts.total()}){mark}")
