"""Markdown tables that are made from stored runs. On a page, each stands between two comments:

<!-- its name -->
<!-- end -->
"""

import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from mlgcn.metrics import HEADLINE_METRICS, METRICS

DOCS = Path(__file__).parents[2] / "docs"
MINUS = "\N{MINUS SIGN}"

_TITLES = {name: METRICS[name].title for name in HEADLINE_METRICS}


def fill_tables(page: str, make: Callable[[str], pd.DataFrame]) -> str:
    """Returns the page with every table made anew from its name."""
    return re.sub(
        r"<!-- ([a-z0-9 ]+) -->\n.*?<!-- end -->",
        lambda match: marked_table(match[1], make(match[1])),
        page,
        flags=re.DOTALL,
    )


def marked_table(name: str, table: pd.DataFrame) -> str:
    """Writes a table between its comments."""
    return f"<!-- {name} -->\n{markdown_table(table)}\n<!-- end -->"


def markdown_table(table: pd.DataFrame) -> str:
    """Writes a table with its index as the first columns, and metrics under their titles."""
    table = table.rename(columns=_TITLES).rename_axis(index=str.capitalize).reset_index()
    lines = [table.columns, ["---"] * table.shape[1], *table.to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def signed(value: float, digits: int = 3) -> str:
    """Writes a number with its sign."""
    return f"{value:+z.{digits}f}".replace("-", MINUS)
