import json

import numpy as np
import pandas as pd
import pytest

from mlgcn import InputError, Notice
from mlgcn.data import load_dataset, load_rows
from mlgcn.features.preprocessor import excerpts

OPTIONS = {"tags": "tags", "id": "id", "text": "text"}
AWKWARD = ['a, "quoted"; cell|', "two\nlines, and, more, commas, too", "", "007", "total", "=1+1"]


@pytest.fixture
def tickets(make_tickets):
    frame = make_tickets(30)
    frame.loc[: len(AWKWARD) - 1, "text"] = AWKWARD
    return frame


def as_lists(frame):
    return frame.assign(tags=[tags.split(";") if tags else [] for tags in frame["tags"]])


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "parquet": lambda frame, path: as_lists(frame).to_parquet(path),
    "jsonl": lambda frame, path: as_lists(frame).to_json(path, orient="records", lines=True),
    "jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_what_the_dataframe_gives(tickets, tmp_path, suffix):
    WRITERS[suffix](tickets, path := tmp_path / f"tickets.{suffix}")
    data, expected = load_dataset(path, **OPTIONS), load_dataset(tickets, **OPTIONS)
    assert data.x.texts[:, 0].tolist() == tickets["text"].tolist()
    assert data.feature_names == ["days", "plan=free", "plan=pro", "plan=team", "text"]
    assert data.x.numbers[:, 0].tolist() == tickets["days"].tolist()
    assert (data.sha256(), data.ids, data.x.shape) == (expected.sha256(), expected.ids, (30, 5))
    assert load_rows(path, data.schema).x.texts.tolist() == data.x.texts.tolist()


def test_free_text_without_the_option_names_it(tickets, refusal, tmp_path):
    with pytest.warns(Notice, match="--text"):
        assert "text" not in load_dataset(tickets, tags="tags", id="id").feature_names
    tickets[["text", "tags"]].to_csv(path := tmp_path / "alone.csv", index=False)
    assert "--text" in refusal(path, tags="tags")
    assert "both the text and a label" in refusal(path, tags="tags", text="tags")
    assert "--text" in refusal(path, tags="tags", encoder="any")
    assert load_dataset(path, tags="tags", text="*").feature_names == ["text"]


def test_a_very_long_text_and_a_lone_column_are_read_whole(tickets, tmp_path):
    tickets.loc[1, "text"] = "a long story, " * 50_000 + "told."
    tickets.to_csv(path := tmp_path / "long.csv", index=False)
    data = load_dataset(path, **OPTIONS, ignore="days,plan")
    assert data.x.texts[:, 0].tolist() == tickets["text"].tolist()
    lone = ["Well; that, then", "one | two", "plain words", "a;b;c", "x; y"]
    pd.DataFrame({"text": lone}).to_csv(path, index=False)
    assert load_rows(path, data.schema).x.texts[:, 0].tolist() == lone


def test_a_split_keeps_each_text_with_its_row(tickets):
    parts = np.where(np.arange(30) % 3, "train", "test")
    data = load_dataset(tickets.assign(part=parts), **OPTIONS, split_column="part")
    assert data.x[data.standard_test].texts[:, 0].tolist() == tickets["text"][::3].tolist()


def test_the_hash_covers_the_text(tickets):
    other = tickets.assign(text=tickets["text"] + "!")
    assert load_dataset(tickets, **OPTIONS).sha256() != load_dataset(other, **OPTIONS).sha256()


def test_json_lines_may_mix_types_and_lack_keys(write):
    records = [
        {"id": 1, "text": "2020-01-01", "tags": ["a", "b, c"]},
        {"id": "x", "tags": "a"},
        {"id": 3, "text": "line\u2028break", "tags": "?"},
    ]
    path = write("\n\n".join(json.dumps(r, ensure_ascii=False) for r in records), "data.jsonl")
    data = load_dataset(path, **OPTIONS)
    assert (data.ids, data.label_names) == (["1", "x", "3"], ["a", "b, c"])
    assert data.x.texts[:, 0].tolist() == ["2020-01-01", "", "line\u2028break"]
    assert data.row_numbers.tolist() == [1, 3, 5]
    np.testing.assert_array_equal(data.y, [[1, 1], [1, 0], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [('{"a": 1}\n{"a": ', "line 2 is not JSON"), ("[1]", "not an object"), ("{}", "no rows")],
)
def test_damaged_json_lines_are_refused_by_line(write, refusal, content, cause):
    assert cause in refusal(write(content, "data.jsonl"), tags="a")


def test_a_dataframes_types_and_named_index_count(tickets):
    frame = tickets.set_index("id").assign(zip=pd.Categorical([10, 20, 30] * 10), old=True)
    data = load_dataset(frame, tags="tags", ignore="text,plan")
    assert data.feature_names == ["days", "zip=10", "zip=20", "zip=30", "old"]
    assert data.ids == tickets["id"].tolist()
    with pytest.raises(InputError, match="path or a pandas DataFrame"):
        load_dataset(np.zeros((3, 3)))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_untagged_texts_at_the_end_are_neither_notes_nor_totals(suffix, tmp_path, recwarn):
    texts = ["my card", "a refund", "how many hours in total", "total failure", "is it here yet"]
    frame = pd.DataFrame({"text": texts, "tags": ["a", "b", "", "", ""], "owner": "x"})
    frame.loc[2:, "owner"] = ""
    path = tmp_path / f"rows.{suffix}"
    (frame.to_csv if suffix == "csv" else frame.to_excel)(path, index=False)
    data = load_dataset(path, tags="tags", text="T*T", ignore="owner")
    assert data.x.texts[:, 0].tolist() == texts
    assert load_rows(path, data.schema).x.texts[:, 0].tolist() == texts
    assert ["as having no tags" in str(each.message) for each in recwarn] == [True]


def test_a_lone_column_keeps_empty_texts_and_skips_empty_rows(tickets, tmp_path):
    schema = load_dataset(tickets[["text", "tags"]], tags="tags", text="text").schema
    (path := tmp_path / "new.csv").write_text('text\nmy card\n""\n\nhow much\n""\n\n')
    assert load_rows(path, schema).x.texts[:, 0].tolist() == ["my card", "", "how much", ""]


def test_half_an_emoji_and_control_characters_do_no_harm(tmp_path):
    records = [{"text": text, "tags": ["a"]} for text in ("cut \ud83d", "whole 😀", "a\x07bell")]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, records)))
    x = load_dataset(path, tags="tags", text="text").x
    assert excerpts(x) == ["cut \ufffd", "whole 😀", "a bell"]
