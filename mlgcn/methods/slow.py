"""The notice, before a fit starts, that it will be slow."""

from mlgcn.errors import notify

_PATIENCE_CPU_SECONDS = 120  # A minute on two cores.


def notify_if_slow(name: str, cpu_seconds: float, advice: str) -> None:
    """Gives notice of a long fit, from a rough estimate of its cost.

    The estimate is rounded to one digit, so that all the splits of a data set give the same notice.
    """
    if cpu_seconds > _PATIENCE_CPU_SECONDS:
        minutes = float(f"{cpu_seconds / 60:.1g}")
        notify(f"one fit of {name} may take about {minutes:,.0f} CPU minutes; {advice}")
