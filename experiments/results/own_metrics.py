"""The metrics that a user gives by import path.

Each value is stored with a hash of its source code. After an edit, it is computed again from the
stored answers, and nothing is fitted again.
"""

import math
from collections.abc import Iterable, Sequence

from mlgcn.metrics import METRICS, metric_named

from . import fingerprint
from .answers import Answers
from .store import Result, Store


def source_hashes(names: Iterable[str]) -> dict[str, str]:
    """Returns the hash of each of these metrics that is the user's own."""
    return {name: fingerprint.function_sha256(name) for name in names if name not in METRICS}


def measured(result: Result, answers: Answers | None, sources: dict[str, str]) -> Result:
    """Returns the result with the metrics that have these `sources`, or NaN if it has no scores."""
    values = {name: _measure(name, answers) for name in sources}
    known = sources if answers and answers.scores is not None else {}
    return result._replace(
        metrics={**result.metrics, **values}, metric_sources={**result.metric_sources, **known}
    )


def update_stored(store: Store, names: Sequence[str]) -> None:
    """Computes these metrics for every stored result that lacks them, or has an older version."""
    if not (sources := source_hashes(names)):
        return
    for result in store.results():
        stale = {
            n: sha256 for n, sha256 in sources.items() if result.metric_sources.get(n) != sha256
        }
        if stale:
            kept = {n: sha256 for n, sha256 in result.metric_sources.items() if n not in stale}
            answers = store.answers(result.pair, result.cell)
            store.rewrite(measured(result._replace(metric_sources=kept), answers, stale))
    store.write_csv()


def _measure(name: str, answers: Answers | None) -> float:
    metric = metric_named(name)
    if not answers or answers.scores is None:
        return math.nan
    is_defined = answers.probabilities or not metric.needs_probabilities
    return float(metric.function(answers.comparison())) if is_defined else math.nan
