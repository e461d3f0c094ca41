"""Markdown tables that are made from stored runs. On a page, each stands between two comments:

<!-- its name -->
<!-- end -->
"""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from mlgcn.metrics import HEADLINE_METRICS, METRICS

RESULTS = Path(__file__).parents[3] / "docs" / "results"
MINUS = "\N{MINUS SIGN}"

_TITLES = {name: METRICS[name].title for name in HEADLINE_METRICS}


def fill_tables(page: str, make: Callable[[str], pd.DataFrame]) -> str:
    """Returns the page with each table replaced by what `make` gives for its name."""
    return re.sub(
        r"<!-- ([a-z0-9 ]+) -->\n.*?<!-- end -->",
        lambda match: f"<!-- {match[1]} -->\n{markdown_table(make(match[1]))}\n<!-- end -->",
        page,
        flags=re.DOTALL,
    )


def markdown_table(table: pd.DataFrame) -> str:
    """Writes a table with its index as the first columns, and metrics under their titles."""
    table = table.rename(columns=_TITLES).rename_axis(index=str.capitalize).reset_index()
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def signed(value: float, digits: int = 3) -> str:
    """Writes a number with its sign."""
    return f"{value:+z.{digits}f}".replace("-", MINUS)
