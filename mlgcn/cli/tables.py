"""The tables of scores that the commands print."""

from collections.abc import Mapping, Sequence

import numpy as np

from mlgcn.errors import counted
from mlgcn.metrics import HEADLINE_METRICS, METRICS
from mlgcn.model.grids import TuningResult
from mlgcn.runtime.console import print_table
from mlgcn.workflows.evaluate import Evaluation
from mlgcn.workflows.hold_out import RULE_METRICS

_SHOWN_POINTS = 10
_SHOWN_METRICS = (*HEADLINE_METRICS, "subset_accuracy", "micro_f1", "macro_f1_present")
_PER_LABEL = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "prior_f1": "prior F1",
    "average_precision": "AP",
    "prior_average_precision": "prior AP",
}


def show_scores(rows: str, evaluations: Mapping[str, Evaluation], also: Sequence[str] = ()) -> None:
    """Prints the main metrics, and `also` some others, of models on these `rows`."""
    first = next(iter(evaluations.values()))
    print_table(
        f"Scores on {rows}, beside prior, a baseline that ignores the features",
        ["metric", *evaluations, "prior", "better"],
        (
            [
                metric,
                *(_number(each.metrics[metric]) for each in evaluations.values()),
                _number(first.prior[metric]),
                "lower" if METRICS[metric].lower_is_better else "higher",
            ]
            for metric in dict.fromkeys([*_SHOWN_METRICS, *also])
        ),
    )
    present = sum(scores["positives"] > 0 for scores in first.per_label.values())
    print(
        f"mean_average_precision and macro_f1_present average over the {present:,} of "
        f"{counted(len(first.label_names), 'label')} with a positive in those rows."
    )


def show_each_label(evaluation: Evaluation) -> None:
    """Prints each label's scores."""
    print_table(
        "Per label (AP: average precision)",
        ["label", "positives", *_PER_LABEL.values()],
        (
            [label, str(scores["positives"]), *(_number(scores[name]) for name in _PER_LABEL)]
            for label, scores in evaluation.per_label.items()
        ),
    )


def show_rules(rules: Mapping[str, Mapping[str, float]]) -> None:
    """Prints what each rule would give, if that was measured."""
    if rules:
        print_table(
            "What each --threshold would give on those rows",
            ["rule", *RULE_METRICS],
            ([rule, *map(_number, scores.values())] for rule, scores in rules.items()),
        )


def show_tuning(result: TuningResult) -> None:
    """Prints the best points of the grid."""
    tuning, ranked = result.tuning, result.ranked()
    print_table(
        f"Tuning on all rows chose the first of these; it tried {counted(len(ranked), 'point')}",
        [*tuning.grid, tuning.metric],
        ([*map(str, point.values()), _number(score)] for point, score in ranked[:_SHOWN_POINTS]),
    )


def _number(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.3f}"
