"""The columns that the user names, by name or by glob."""

import re
import typing
from collections.abc import Mapping, Sequence

from mlgcn.data.options import ColumnNames, KindChoice, items, spelled
from mlgcn.data.table import Table
from mlgcn.errors import quote
from mlgcn.portable.spelling import matching

GivenKind = typing.Literal["number", "category", "list"]

_KINDS = typing.get_args(GivenKind)
_NAMES_AND_KIND = re.compile(rf"(.+?):\s*({'|'.join(_KINDS)})\s*(?:,|$)", re.IGNORECASE)


def select(
    tables: Sequence[Table],
    choice: ColumnNames | None,
    option: str,
    globbed: Sequence[str] | None = None,
) -> list[str]:
    """Returns the names of the chosen columns, and refuses a name or glob that matches none.

    Args:
        tables: The files to look in.
        choice: Names and globs, in a list or between commas.
        option: The option that `choice` was given for.
        globbed: The names that a glob may match. By default it may match any.
    """
    if globbed is None:
        globbed = [name for t in tables for name in (*t.names, *t.skipped)]
    if isinstance(choice, str) and (whole := _named(tables, choice)):
        return whole  # Its commas are part of the name.
    chosen: list[str] = []
    for pattern in filter(None, items(choice)):
        if not (names := _named(tables, pattern) or matching(globbed, pattern)):
            raise tables[0].no_column(pattern, option)
        chosen += names
    return list(dict.fromkeys(chosen))


def select_kinds(table: Table, choice: KindChoice | None) -> dict[str, GivenKind]:
    """Returns the kind that the user gave each column. If one has two, the later wins."""
    if choice is None:
        return {}
    if isinstance(choice, Mapping):
        pairs = [([name], kind) for name, kind in choice.items()]
        is_valid = all(kind in _KINDS for _, kind in pairs)
    else:
        pairs = _NAMES_AND_KIND.findall(str(choice))
        is_valid = not _NAMES_AND_KIND.sub("", str(choice)).strip()
    if not is_valid:
        raise table.error(
            f"{spelled('kinds')} takes columns with one of {', '.join(_KINDS)}, as in "
            f"age:number,zip:category, not {quote(str(choice))}"
        )
    return {
        name: typing.cast(GivenKind, kind.lower())
        for names, kind in pairs
        for name in select([table], names, "kinds")
    }


def _named(tables: Sequence[Table], name: str) -> list[str]:
    names: list[str] = []
    for table in tables:
        if column := table.find(name):
            names.append(column.name)
        elif name in table.skipped:
            names.append(name)
        else:
            names += table.expansions.get(name, ())
    return names
