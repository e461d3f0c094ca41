"""What a fit chose, in words."""

from mlgcn.methods.gcn_plus.codes import ColumnStatistics
from mlgcn.methods.gcn_plus.fitting import State
from mlgcn.methods.gcn_plus.gate import usual_weights


def description(state: State) -> str:
    """Says how the numbers are coded, and how much each estimate counts for a usual row."""
    statistics, parts = state.rows.statistics, []
    numbers = statistics if isinstance(statistics, ColumnStatistics) else statistics.numbers
    if numbers is not None:
        counts = float(numbers.counts_share)
        parts.append(
            f"numbers are coded {1 - counts:.0%} as measurements and {counts:.0%} as counts"
        )
    weights = usual_weights(state.gate)
    names = (name for name, _ in state.plan.starting_weights)
    shares = sorted(zip(weights / (weights.sum() or 1), names, strict=True), reverse=True)
    weighed = ", ".join(f"{name} {share:.0%}" for share, name in shares)
    parts.append(f"the estimates weigh: {weighed}" if len(shares) > 1 else f"{shares[0][1]} alone")
    return "; ".join(parts)
