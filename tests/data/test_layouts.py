"""Imitations of the layouts of public data sets and labelling tools, with invented values."""

import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest

from mlgcn.data import load_dataset, load_rows
from mlgcn.data.loading import load_labelled_rows
from mlgcn.data.options import Options

NAMES = ["ash", "elm", "oak"]
Y = np.array(
    [[code >> j & 1 for j in range(3)] for code in np.random.RandomState(0).randint(1, 8, 48)]
)
TAGS = [[name for name, has in zip(NAMES, row, strict=True) if has] for row in Y]
CODES = [np.flatnonzero(row).tolist() for row in Y]
FORMS = ["Well, story {} is told", '"Story" {}; or so', 'It is 5" of story {}', "story {} in total"]
TEXTS = [FORMS[i % 4].format(i) for i in range(len(Y))]
ROWS = range(len(Y))
MARKS = dict(zip(NAMES, Y.T.tolist(), strict=True))
HASHES = [f"{(i + 1) * 0x9E3779B97F4A7C15 % 2**64:016x}" for i in ROWS]


def as_csv(header=True, separator=",", **columns):
    text = io.StringIO()
    rows = [columns] * header + list(zip(*columns.values(), strict=True))
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def as_raw_tsv(**columns):
    return "".join(
        "\t".join(map(str, row)) + "\n" for row in [columns, *zip(*columns.values(), strict=True)]
    )


def records(**columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def as_lines(**columns):
    return "\n".join(map(json.dumps, records(**columns)))


def as_parquet(**columns):
    return pd.DataFrame(columns).to_parquet()


def each(spell, rows=TAGS):
    return [spell(row) for row in rows]


def choices(tags):
    return tags[0] if len(tags) == 1 else {"choices": tags}


def annotations(tags):
    result = [{"from_name": "topic", "type": "choices", "value": {"choices": tags}}]
    return [{"id": 1, "completed_by": 2, "result": result, "was_cancelled": False}]


SCORES = each(lambda tags: {name: float(name in tags) for name in NAMES})
TAGGED = {"tags": "tags", "text": "text"}
LAYOUTS = {
    "jigsaw.csv": (
        as_csv(id=HASHES, comment_text=TEXTS, **MARKS),
        {"labels": -3, "text": "comment_text"},
    ),
    "arxiv.csv": (
        as_csv(ID=[i + 1 for i in ROWS], ABSTRACT=[f"{text}\nand more" for text in TEXTS], **MARKS),
        {"labels": -3, "text": "ABSTRACT"},
    ),
    "goemotions.tsv": (
        as_csv(False, "\t", a=TEXTS, b=each(lambda c: ",".join(map(str, c)), CODES), c=HASHES),
        {"tags": "column2", "text": "column1"},
    ),
    "words_only.tsv": (
        as_csv(False, "\t", a=TEXTS, b=each(",".join)),
        {"tags": "column2", "text": "column1"},
    ),
    "semeval.txt": (
        as_raw_tsv(ID=[f"2017-En-{10000 + i}" for i in ROWS], Tweet=TEXTS, **MARKS),
        {"labels": -3, "text": "Tweet"},
    ),
    "reuters.parquet": (
        as_parquet(
            text=TEXTS, topics=TAGS, date=["26-FEB-1987 15:01:01.79"] * len(Y), places=[[]] * len(Y)
        ),
        {"tags": "topics", "text": "text"},
    ),
    "mpst.csv": (
        as_csv(
            imdb_id=[f"tt{i:07}" for i in ROWS],
            text=TEXTS,
            tags=each(", ".join),
            split=["train", "val", "test"] * 16,
        ),
        TAGGED,
    ),
    "cmu.tsv": (
        as_raw_tsv(text=TEXTS, tags=each(lambda tags: json.dumps({f"/m/0{t}": t for t in tags}))),
        TAGGED,
    ),
    "tmdb.csv": (
        as_csv(
            tags=each(lambda tags: json.dumps([{"id": len(t), "name": t} for t in tags])),
            homepage=[f"http://films.example/{i % 9}" for i in ROWS],
            text=TEXTS,
        ),
        TAGGED,
    ),
    "stack_exchange.csv": (as_csv(text=TEXTS, tags=each(lambda t: f"<{'><'.join(t)}>")), TAGGED),
    "stack_bars.csv": (as_csv(text=TEXTS, tags=each(lambda t: f"|{'|'.join(t)}|")), TAGGED),
    "python.csv": (as_csv(text=TEXTS, tags=TAGS), TAGGED),
    "cooking.train": (
        "".join(f"__label__{' __label__'.join(a)} {b}\n" for a, b in zip(TAGS, TEXTS, strict=True)),
        {},
    ),
    "doccano.jsonl": (
        as_lines(id=[i + 1 for i in ROWS], text=TEXTS, label=TAGS, Comments=[[]] * len(Y)),
        {"tags": "label", "text": "text"},
    ),
    "prodigy.jsonl": (
        as_lines(
            text=TEXTS,
            _input_hash=[int(code[:8], 16) - 2**31 for code in HASHES],
            options=[[{"id": name, "text": name} for name in NAMES]] * len(Y),
            accept=TAGS,
            _session_id=["trees-ann"] * len(Y),
            _timestamp=[1700000000 + 37 * i for i in ROWS],
        ),
        {"tags": "accept", "text": "text"},
    ),
    "spacy.jsonl": (as_lines(text=TEXTS, cats=SCORES), {"labels": "cats", "text": "text"}),
    "spacy_tags.parquet": (as_parquet(text=TEXTS, tags=SCORES), TAGGED),
    "spacy.csv": (as_csv(text=TEXTS, cats=SCORES), {"labels": "cats", "text": "text"}),
    "label_studio.json": (
        json.dumps(
            records(data=[{"text": t} for t in TEXTS], annotations=each(annotations)), indent=1
        ),
        {"tags": "annotations", "text": "data.text"},
    ),
    "label_studio_min.json": (json.dumps(records(text=TEXTS, tags=each(choices))), TAGGED),
    "label_studio.csv": (
        as_csv(
            created_at=["2024-03-09T21:52:49.513742Z"] * len(Y),
            text=TEXTS,
            tags=each(lambda t: t[0] if len(t) == 1 else json.dumps(choices(t))),
        ),
        TAGGED,
    ),
    "eurlex.jsonl": (
        as_lines(celex_id=[f"3201{i:02}R0213" for i in ROWS], text=TEXTS, tags=CODES),
        TAGGED,
    ),
    "multi_hot.csv": (as_csv(text=TEXTS, labels=Y.tolist()), {"labels": "labels", "text": "text"}),
    "multi_hot_arrays.csv": (as_csv(text=TEXTS, tags=list(Y.astype(float))), TAGGED),
    "multi_hot.parquet": (as_parquet(text=TEXTS, tags=list(Y.astype(float))), TAGGED),
    "annif.jsonl": (
        as_lines(text=TEXTS, tags=each(lambda tags: [{"uri": t} for t in tags])),
        TAGGED,
    ),
    "pubmed.csv": (
        as_csv(
            text=TEXTS,
            pmid=[8549602 + i * i for i in ROWS],
            meshroot=each(lambda tags: [f"Trees, {tag} [{tag[0]}]" for tag in tags]),
            **MARKS,
        ),
        {"labels": -3, "text": "text"},
    ),
    "nlupp.json": (
        json.dumps(records(text=TEXTS, tags=TAGS, slots=[{"date": {"span": [0, 4]}}] * len(Y))),
        TAGGED,
    ),
    "pandas.json": (pd.DataFrame({"text": TEXTS, "tags": TAGS}).to_json(), TAGGED),
    "wrapped.json": (json.dumps({"version": 1, "data": records(text=TEXTS, tags=TAGS)}), TAGGED),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_loads_with_the_first_options_that_one_would_try(write, name):
    content, options = LAYOUTS[name]
    path = write(content, name)
    data = load_dataset(path, **options)
    np.testing.assert_array_equal(data.y, Y)
    assert data.label_names == NAMES or all(label[-1].isdigit() for label in data.label_names)
    assert [text.partition("\n")[0] for text in data.x.texts[:, 0]] == TEXTS
    assert data.schema.columns_beside_text == ()

    scored = load_labelled_rows(path, data.schema, data.label_names, Options())
    np.testing.assert_array_equal(scored.y, Y)
    plain = load_rows(write("\n".join(TEXTS[:5]), "new.txt"), data.schema)
    assert plain.x.texts[:, 0].tolist() == TEXTS[:5]


def test_advice_for_doccanos_csv_works(write, refusal):
    path = write(as_csv(text=TEXTS, tags=each("#".join)))
    advised = re.search("--tag_delimiter='(.+?)'", refusal(path, **TAGGED))[1]
    np.testing.assert_array_equal(load_dataset(path, **TAGGED, tag_delimiter=advised).y, Y)


def test_advice_for_jigsaws_unscored_rows_works(write, refusal):
    marks = {name: [-1, *column[1:]] for name, column in MARKS.items()}
    path, labels = (
        write(as_csv(id=HASHES, text=TEXTS)),
        write(as_csv(id=HASHES, **marks), "data_y.csv"),
    )
    assert "--unknown" in refusal(path, text="text", labels_file=labels)
    data = load_dataset(path, text="text", labels_file=labels, unknown=-1)
    np.testing.assert_array_equal(data.y, [[np.nan] * 3, *Y[1:]])


def test_advice_for_a_nested_text_works(write, refusal):
    path = write(LAYOUTS["label_studio.json"][0], "data.json")
    for text in ("text", "data"):
        assert "'data.text'" in refusal(path, tags="annotations", text=text)


def test_each_raters_row_stays_in_the_group_of_its_text(write):
    half = [i % 24 for i in ROWS]
    content = as_csv(
        text=[TEXTS[i] for i in half],
        id=[f"ee{HASHES[i][:5]}" for i in half],
        author=[f"reader_{chr(97 + i)}" for i in half],
        created_utc=[1548381039.0 + i for i in half],
        **MARKS,
    )
    data = load_dataset(write(content), labels=-3, text="text")
    assert (data.feature_names, data.groups.tolist()) == (["text"], half)
    np.testing.assert_array_equal(data.y, Y)
