"""Rewrites any ARFF that Weka accepts into the stricter dialect that liac-arff reads."""

import re
from typing import NamedTuple

from mlgcn.data.source import Source
from mlgcn.errors import counted, notify, quote
from mlgcn.portable.spelling import is_id_name, normalise

_QUOTED = r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\S*\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_CATEGORY = rf"""\s*+(?:{_QUOTED}|[^\s,'"{{}}]*+)\s*+"""
_CATEGORIES = re.compile(rf"(\{{{_CATEGORY}(?:,{_CATEGORY})*+\}})\s*(?:%.*)?")
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%'"]++)*+(?=%)""")
# Where a value may hold a %, as in 50%, only one after a space starts a comment.
_BEFORE_SPACED_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%'"]++|(?<!\s)%)*+(?=%)""")
_WEIGHT = re.compile(r"(?<=[,\s}])\{\s*([\d.eE+-]++)\s*\}$")
_QUOTED_OR_GAP = re.compile(rf"({_QUOTED})|\s*+,\s*+|\s++")


class StandardFile(NamedTuple):
    """An ARFF file's rewritten lines, and the facts that liac-arff would reject or lose.

    Attributes:
        lines: One for each line of the file.
        row_lines: The positions of those that are rows.
        relation: The relation's name.
        names: The attributes' names.
        hierarchies: The declared classes of each hierarchical attribute, by its name.
    """

    lines: list[str]
    row_lines: list[int]
    relation: str
    names: list[str]
    hierarchies: dict[str, list[str]]


def standardise(source: Source) -> StandardFile:
    """Reads the file's lines and rewrites them."""
    lines = [line.strip() for line in re.split(r"\r\n?|\n", source.read_text())]
    start = next((i + 1 for i, line in enumerate(lines) if line.lower().startswith("@data")), 0)
    if not start:
        raise source.error("has no @DATA line, so it is cut short or not an ARFF file")

    relation, names, kinds, hierarchies = "", [], [], {}
    for i, line in enumerate(lines[:start]):
        if line.lower().startswith("@relation"):
            relation, lines[i] = _without_comment(line, _BEFORE_SPACED_COMMENT), "@relation r"
        elif attribute := _ATTRIBUTE.fullmatch(line):
            name, kind = unescape(attribute[1].strip("'\"")), attribute[2]
            if classes := re.fullmatch(r"(?i)hierarchical\s+([^%]*).*", kind):
                hierarchies[name], kind = re.findall(r"""[^\s,{}'"]+""", classes[1]), "STRING"
            names.append(name)
            kinds.append(_standard_kind(source, name, kind))
            lines[i] = f"@attribute a{len(names)} {kinds[-1]}"

    row_lines = [i for i in range(start, len(lines)) if lines[i] and lines[i][0] != "%"]
    values_may_hold_percent = any(kind == "STRING" or "%" in kind for kind in kinds)
    comment = _BEFORE_SPACED_COMMENT if values_may_hold_percent else _BEFORE_COMMENT
    weighted = []
    for i in row_lines:
        lines[i], weight = _standard_row(_without_comment(lines[i], comment))
        if weight not in ("1", "1.0"):
            weighted.append(i + 1)
    if weighted:
        notify(
            f"{source.name}: ignored the weight of {counted(len(weighted), 'row')}, such as line "
            f"{weighted[0]}; every row counts once"
        )
    return StandardFile(lines, row_lines, relation, names, hierarchies)


def unescape(name: str) -> str:
    """Returns an attribute's name without Weka's backslashes."""
    # Stripping the closing quotes leaves a final \' as a lone backslash.
    return normalise(re.sub(r"""\\(['"%\\]|$)""", lambda escape: escape[1] or "'", name))


def _standard_kind(source: Source, name: str, kind: str) -> str:
    if re.match(r"(?i)numeric|real|integer", kind):
        # As INTEGER, 1.7 would be cut to 1. As a number, the id 007 would lose its zeros.
        return "STRING" if name == source.options.id or is_id_name(name) else "NUMERIC"
    if re.match(r"(?i)date|string", kind):
        return "STRING"
    if categories := _CATEGORIES.fullmatch(kind):
        return _with_commas(categories[1][1:-1].strip()).join("{}")
    if kind.startswith("{"):
        # liac-arff would take exponential time to reject a long list.
        raise source.error(
            f"the categories of attribute {quote(name)} are malformed; the list needs a closing "
            "brace, and quotes around any category that holds a space"
        )
    return kind


def _without_comment(line: str, before_comment: re.Pattern[str]) -> str:
    values = before_comment.match(line) if "%" in line else None
    return values[0].rstrip() if values else line


def _standard_row(line: str) -> tuple[str, str]:
    """Returns a row with commas between its values, and the weight that followed them."""
    weight = "1"
    if line.endswith("}") and (found := _WEIGHT.search(line, max(line.rfind("{"), 0))):
        # A row with only a weight becomes a comma, so that it is refused rather than skipped.
        line, weight = line[: found.start()].rstrip().removesuffix(",") or ",", found[1]
    if not line.startswith("{") and (" " in line or "\t" in line):
        line = _with_commas(line.rstrip())
    return line, weight


def _with_commas(values: str) -> str:
    return _QUOTED_OR_GAP.sub(lambda found: found[1] or ",", values)
