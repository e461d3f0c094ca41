"""The tables of scores that the commands print."""

from collections.abc import Mapping, Sequence

import numpy as np

from mlgcn.errors import counted
from mlgcn.metrics import HEADLINE_METRICS, METRICS
from mlgcn.model.grids import TuningResult
from mlgcn.runtime.console import print_table
from mlgcn.workflows.evaluate import RULE_METRICS, Evaluation

_SHOWN_POINTS = 10
_FEW_TAGS, _SHOWN_TAGS = 15, 5
_SHOWN_METRICS = (*RULE_METRICS, *HEADLINE_METRICS, "subset_accuracy")
_RULE_NAMES = {
    "own": "the method's own decision",
    "micro_f1": "the rule micro_f1: one threshold, with the best F1 over all tags",
    "tuned": "the rule tuned: for each tag, the threshold with its best F1",
}
_RULES_IN_BRIEF = (
    "own leaves the choice to the method, tuned finds a threshold for each tag, and precision "
    "withholds the tags that cannot reach it."
)
_PER_LABEL = {
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "prior_f1": "prior F1",
    "average_precision": "AP",
    "prior_average_precision": "prior AP",
}


def show_scores(
    rows: str, evaluations: Mapping[str, Evaluation], rule: str, also: Sequence[str] = ()
) -> None:
    """Prints the main metrics, and `also` some others, of models on these `rows`.

    The `rule` is the name of what chose the labels.
    """
    first = next(iter(evaluations.values()))

    def line(metric: str) -> list[str]:
        ours = (_number(each.metrics[metric]) for each in evaluations.values())
        better = "lower" if METRICS[metric].lower_is_better else "higher"
        return [metric, *ours, _number(first.prior[metric]), better]

    print_table(
        f"Scores on {rows}, beside prior, a baseline that ignores the features",
        ["metric", *evaluations, "prior", "better"],
        map(line, dict.fromkeys([*_SHOWN_METRICS, *also])),
    )
    print(f"Tags are chosen by {_RULE_NAMES.get(rule, f'the rule {rule}')}.")
    print("For each metric, prior gives every row the one set of tags that suits that metric best.")
    present = sum(scores["positives"] > 0 for scores in first.per_label.values())
    if present < len(first.label_names):
        print(
            f"mean_average_precision and macro_f1_present average over the {present:,} of "
            f"{counted(len(first.label_names), 'label')} with a positive in those rows."
        )


def show_each_label(evaluation: Evaluation, all_tags: bool = True) -> None:
    """Prints each label's scores. Without `all_tags`, of many labels only the best and worst."""
    scores = evaluation.per_label
    lines = {
        label: [label, str(each["positives"]), *(_number(each[name]) for name in _PER_LABEL)]
        for label, each in scores.items()
    }
    header = ["tag", "positives", *_PER_LABEL.values()]
    if all_tags or len(scores) <= _FEW_TAGS:
        print_table("Each tag (AP: average precision)", header, lines.values())
        return
    present = [label for label in scores if scores[label]["positives"]]
    # Among equals, the commonest tags go to either end, where they are shown.
    present.sort(key=lambda label: -scores[label]["positives"])
    best = sorted(present, key=lambda label: -scores[label]["f1"])[:_SHOWN_TAGS]
    rest = (label for label in present if label not in best)
    worst = sorted(rest, key=lambda label: scores[label]["f1"])[:_SHOWN_TAGS]
    shown = [*map(lines.__getitem__, best), ["..."], *map(lines.__getitem__, reversed(worst))]
    print_table("The best and the worst tags by F1 (AP: average precision)", header, shown)
    print(f"Add --all_tags to see all {len(scores):,}.")


def show_rules(rules: Mapping[str, Mapping[str, float]]) -> None:
    """Prints what each rule would give, if that was measured."""
    if rules:
        print_table(
            "What each --threshold would give on those rows",
            ["rule", *RULE_METRICS],
            ([rule, *map(_number, scores.values())] for rule, scores in rules.items()),
        )
        print(_RULES_IN_BRIEF)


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
