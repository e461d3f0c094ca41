"""The README of an exported package: its columns, tags and scores, and what its files reveal."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from mlgcn import __version__
from mlgcn.data import Schema
from mlgcn.errors import counted
from mlgcn.features import pretrained
from mlgcn.model.fitted import Model
from mlgcn.portable.columns import Feature
from mlgcn.runtime.spreadsheets import printable

if TYPE_CHECKING:
    from mlgcn.workflows.distil import Cost

_MOST_COLUMNS, _MOST_IN_EXAMPLE, _MOST_CATEGORIES = 50, 8, 20


def model_card(package: str, model: Model, name: str, is_student: bool, cost: "Cost | None") -> str:
    """Returns the Markdown for a portable model of the method with this `name`, or its student."""
    made = f"a network that was distilled from a model of `{name}`" if is_student else f"`{name}`"
    sections = [
        f"# {package}",
        f"It gives rows any of {counted(len(model.names.labels), 'tag')}. It is {made}, exported "
        f"by mlgcn {__version__}, whose MIT licence covers its code.",
        *_use(package, model.names.schema),
        *_columns(model.names.schema.features),
        *_tags(model),
        *_scores(model, name, is_student, cost),
        *_contents(model.names.schema),
    ]
    return "\n\n".join(sections) + "\n"


def example_row(schema: Schema) -> str:
    """Returns a made-up row in Python, with its text and its first few other columns."""

    def example(feature: Feature) -> object:
        if feature.categories:
            return [feature.categories[0]] if feature.kind == "list" else feature.categories[0]
        number = f"1 {feature.unit}" if feature.unit else 1
        return {"number": number, "yes_no": True, "images": "photo.jpg"}.get(
            feature.kind, "some text"
        )

    shown = (*schema.raw_features, *schema.features[:_MOST_IN_EXAMPLE])
    return repr({feature.name: example(feature) for feature in shown})


def cost_table(cost: "Cost", name: str) -> tuple[str, list[str], list[list[str]]]:
    """Returns the title, the header and the rows of a table of what distilling costs."""
    title = f"What distilling costs, on {counted(cost.rows, 'row')} that neither model saw"
    pairs = ((metric, cost.teacher[metric], cost.student[metric]) for metric in cost.teacher)
    rows = [[metric, _number(a), _number(b), f"{b - a:+.3f}"] for metric, a, b in pairs]
    return title, ["metric", name, "exported", "change"], rows


def requirements(schema: Schema) -> dict[str, str]:
    """Returns the packages that an export needs, NumPy first, with their lowest versions."""
    for_pictures = {"Pillow": "10.3"} if schema.image_columns else {}
    for_encoders = {"sentence-transformers": "6.0"} if schema.encoder else {}
    for_encoders |= {"transformers": "5.27", "torch": "2.6"} if schema.image_encoder else {}
    return {"NumPy": "2.0"} | for_pictures | for_encoders


def _use(package: str, schema: Schema) -> Iterator[str]:
    yield "## Use"
    yield (
        f"```python\nimport {package}\n\nrows = [{example_row(schema)}]\n"
        f"{package}.predict_tags(rows)   # Each row's tags.\n"
        f"{package}.predict_proba(rows)  # Their probabilities, in the order of {package}.LABELS.\n"
        f"{package}.explain_tags(rows)   # The words and columns that count most for each tag.\n```"
    )
    others = ", ".join(list(requirements(schema))[1:])
    needs = "It needs Python 3.11 or later and NumPy, and "
    needs += f"**also {others}**." if others else "nothing else."
    for option, encoder in schema.encoders.items():
        if pretrained.is_folder(encoder.revision):
            needs += f" Its encoder is in its folder `{option}`."
        else:
            needs += (
                f" Its first prediction downloads the encoder {_code(encoder.name)} at revision "
                f"{encoder.revision}, unless that is in the cache."
            )
    yield (
        f"{needs} Import it from the folder above, or install this folder with pip. Threads and "
        f"forked processes can share it. A bad row raises `{package}.InputError`, a `ValueError`."
    )


def _columns(features: Sequence[Feature]) -> Iterator[str]:
    def holds(feature: Feature) -> str:
        shown = ", ".join(map(_code, feature.categories[:_MOST_CATEGORIES]))
        more = len(feature.categories) - _MOST_CATEGORIES
        shown += f" and {more:,} more" if more > 0 else ""
        if feature.kind == "images":
            return "the path of a picture"
        if feature.categories:
            return f"{'a list of any' if feature.kind == 'list' else 'one'} of {shown}"
        return (
            f"a number, as text with {_code(feature.unit)}" if feature.unit else feature.description
        )

    yield "## Columns"
    yield (
        "A row is a dictionary with these keys. None is a missing value. So is a key that is left "
        "out, unless the row has a key that the training file lacked. A category that is not "
        "listed counts as none of them."
    )
    text_first = sorted(features, key=lambda feature: not feature.is_raw)
    yield _table(["Key", "Holds"], ([_code(f.name), holds(f)] for f in text_first[:_MOST_COLUMNS]))
    if len(features) > _MOST_COLUMNS:
        yield f"`COLUMNS` lists all {len(features):,}."


def _tags(model: Model) -> Iterator[str]:
    def given(threshold: float, constant: float) -> str:
        if not math.isnan(constant) or math.isinf(threshold):
            return "always" if constant == 1 or threshold < 0 else "never"
        return f"above {0.5 if math.isnan(threshold) else threshold:.3g}"

    yield "## Tags"
    rule, tags = model.decision, list(map(_code, model.names.labels))
    if rule.top_k:
        yield f"Each row gets its best {rule.top_k} of {', '.join(tags)}."
        return
    best = " A row that would have none gets its best one." if rule.at_least_one else ""
    how = "thresholds that were set by hand" if model.has_own_thresholds else f"the rule `{rule}`"
    yield f"They are chosen by {how}.{best}"
    cuts = map(given, model.thresholds, model.constants)
    yield _table(["Tag", "Is given"], zip(tags, cuts, strict=True))


def _scores(model: Model, name: str, is_student: bool, cost: "Cost | None") -> Iterator[str]:
    yield "## Scores"
    if cost:
        title, header, rows = cost_table(cost, name)
        yield f"{title}:"
        yield _table(header, rows)
    if (held_out := model.held_out) is None:
        yield "Its fit scored no held-out rows. `mlgcn evaluate` scores a saved model on your own."
        return
    rankings = ", ".join(f"`{n}` {_number(value)}" for n, value in held_out.rankings.items())
    subject = "the model that it was distilled from" if is_student else "it"
    rows_scored = counted(held_out.rows, "held-out row")
    yield f"On {rows_scored} of the training file, {subject} had {rankings or 'these scores'}."
    metrics = list(dict.fromkeys(itertools.chain(*held_out.rules.values())))
    yield _table(
        ["Rule", *metrics],
        (
            [f"`{rule}`", *(_number(scores.get(metric, math.nan)) for metric in metrics)]
            for rule, scores in held_out.rules.items()
        ),
    )
    if model.has_own_thresholds or str(model.decision) not in held_out.rules:
        yield "**This tagger's own rule was chosen after the fit, and is not in that table.**"


def _contents(schema: Schema) -> Iterator[str]:
    yield "## What its files reveal"
    yield (
        f"They hold no training row, id or text. They do hold {', '.join(schema.revealed)}, and "
        "what was learned."
    )
    if schema.text_columns:
        yield (
            "Those terms also include runs of characters. A passage that two different texts "
            "share, as when a reply quotes a message, can be pieced together from its pairs."
        )
    if any(feature.kind == "number" for feature in schema.features):
        yield "With few training rows, a column's quantiles are nearly all of its values."


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (header, ["---"] * len(header), *rows)
    return "\n".join(
        "| " + " | ".join(c.replace("|", r"\|") for c in line) + " |" for line in lines
    )


def _code(text: str) -> str:
    """Returns users' text as a span of code, in which Markdown and HTML mean nothing."""
    line = " ".join(printable(text).split())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line or not line else f"`{line}`"


def _number(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"
