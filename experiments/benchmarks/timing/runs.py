"""Timing the experiment runner, alone or beside another program."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

from .measure import run_module


def run_experiment(*flags: str, platform: str | None = None) -> pd.DataFrame:
    """Returns a new run's results, each with the whole process's `seconds` and `gigabytes`."""
    with tempfile.TemporaryDirectory() as out:
        flags = (*flags, "--noreport", f"--out={out}")
        usage = run_module("experiments.main", *flags, platform=platform)
        return pd.read_csv(Path(out, "results.csv")).assign(**usage._asdict())


def compare_programs(
    programs: Mapping[str, Callable[[], pd.DataFrame]], limits: Mapping[str, float], turns: int = 1
) -> bool:
    """Prints two programs' times and scores, and tells whether the scores agree.

    Args:
        programs: By name. Each returns its results as `run_experiment` does.
        limits: By metric, how far apart their median scores may be.
        turns: How often each runs. They alternate, so that other load on the machine slows both.
    """
    columns = ["seconds", "fit_seconds", "predict_seconds", "gigabytes", *limits]
    runs = pd.DataFrame(
        program().filter(columns).mean().rename(name)
        for _ in range(turns)
        for name, program in programs.items()
    )
    first, second = (runs.loc[[name]].median() for name in programs)
    ratios = (second / first).drop(list(limits)).rename("ratio of the medians")
    print(pd.concat([runs, ratios.to_frame().T]).round(4).to_string(na_rep=""))
    agrees = all(abs(first[metric] - second[metric]) <= limits[metric] for metric in limits)
    print(f"The scores {'agree' if agrees else 'DIFFER'}; the limits are {limits}\n", flush=True)
    return agrees
