import pandas as pd

from experiments.benchmarks.tables import chapter
from experiments.benchmarks.tables.comparisons import HEADLINE


def test_a_lead_is_positive_where_the_learned_graph_is_better():
    # The plain graph scores 0.1 more in every metric: worse as a loss, and better as a precision.
    scores = {"gcn": 0.5, "gcn:weights=uniform": 0.6, "mlp:tune=false": 0.5}
    rows = pd.DataFrame(
        {"dataset": dataset, "method": method, "noise": 0, "repeat": 0}
        | dict.fromkeys(HEADLINE, score)
        for dataset in "abc"
        for method, score in scores.items()
    )
    table = chapter.graph_leads(rows).loc["The plain graph", "0"]
    assert table["one_error"] == "+0.1000 (3:0, p = 1)"
    assert table["average_precision"] == "\N{MINUS SIGN}0.1000 (0:3, p = 1)"
