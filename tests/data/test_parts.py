"""Read in parts, a file gives the rows, or the error, that it gives when it is read whole."""

import dataclasses
import gzip
import json
import os
import warnings

import numpy as np
import pandas as pd
import pytest

import mlgcn
from mlgcn.data import Schema, load_rows, parts
from mlgcn.data.readers import delimited, json_lines, parquet
from mlgcn.portable.columns import Feature

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")

PLAN = Feature("plan", "category", ("free", "pro", "team"))
SCHEMA = Schema((Feature("a"), Feature("b"), PLAN, Feature("text", "text")), id_column="id")
NUMBERS = Schema((Feature("a"), Feature("b")))
LINES = [f"r{i},{i}.5,{2 * i + 7},pro,text {i}" for i in range(330)]
HEADER = "id,a,b,plan,text"


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    for reader in (delimited, json_lines, parquet):
        monkeypatch.setattr(reader, "PART_ROWS", 60)


@pytest.fixture
def check(tmp_path, monkeypatch):
    """Returns a function that compares both readings, and tells whether the file was streamed."""

    def check(content, name="new.csv", schema=SCHEMA, **options):
        path, whole_readings = tmp_path / name, []
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        read_table = parts.read_table
        with monkeypatch.context() as patch:
            patch.setattr(parts, "read_table", lambda f: whole_readings.append(f) or read_table(f))
            found = list(parts.load_rows_in_parts(path, schema, **options))
        expected = load_rows(path, schema, **options)

        for block in ("numbers", "texts")[: 1 + bool(schema.text_columns)]:
            joined = np.concatenate([getattr(rows.x, block, rows.x) for rows in found])
            np.testing.assert_array_equal(joined, getattr(expected.x, block, expected.x))
        assert [n for rows in found for n in rows.row_numbers] == list(expected.row_numbers)
        assert [each for rows in found for each in rows.ids or ()] == (expected.ids or [])
        return len(found) > 4 and not whole_readings

    return check


def csv(lines=LINES, header=HEADER, **changed):
    lines = [changed.get(f"r{i}", line) for i, line in enumerate(lines)]
    return "\n".join([header, *lines]) + "\n"


STREAMED = {
    "plain": csv(),
    "title": csv(header=f"Tickets of May\n\n{HEADER}\n-,-,-,-,-"),
    "windows": "\ufeff" + csv().replace("\n", "\r\n"),
    "old mac": csv().replace("\n", "\r"),
    "empty rows": csv().replace("0\n", "0\n\n,,,,\n") + "\n" * 200,
    "several lines": csv([f'r{i},1,2,pro, "Dear all,\n\nsay ""hi""\nto {i}"' for i in range(330)]),
    "inch marks": csv([f'r{i},1,2,pro,a 5" nail' for i in range(330)]),
    "semicolons": csv().replace(",", ";").replace(".", ","),
    "bare quotes": csv(r200='r200,1,2,pro,"so he said').replace(",", "\t"),
    "joined files": csv(r150=HEADER),
    "a note": csv() + "\nExported by the help desk\n",
    "dashes at a cut": csv(r59="-,-,-,-,-"),
    "blank text at a cut": csv(r58="a b,,,,"),
    "gzip": gzip.compress(csv().encode()),
}


@pytest.mark.parametrize("case", STREAMED)
def test_delimited_text_is_streamed(check, case):
    assert check(STREAMED[case])


def test_other_encodings_no_header_and_lines_of_text_are_streamed(check):
    assert check(csv().encode("utf-16"), encoding="utf-16")
    assert check("".join(f"{i},{i % 7}\n" for i in range(330)), schema=NUMBERS, header=False)
    lone = Schema((Feature("text", "text"),))
    assert check("".join(f'"so, he said {i}\n' for i in range(330)), "new.txt", lone)


def test_json_lines_are_streamed_and_an_array_is_not(check):
    records = [
        {"id": i, "text": f"t\u2028{i}", "a": i, "b": "2", "plan": "pro"} for i in range(330)
    ]
    records[100:] = [{"id": i, "text": None} for i in range(100, 329)] + records[-1:]
    lines = (json.dumps(record, ensure_ascii=False) for record in records)
    with warnings.catch_warnings(action="error"):
        assert check("\n\n".join(lines), "new.jsonl")
    assert not check(json.dumps(records, indent=1), "new.json")


def test_parquet_is_streamed_across_its_row_groups_with_its_index(check, tmp_path):
    frame = pd.DataFrame({"a": np.arange(330.0), "b": 2, "plan": "pro", "text": "hi"})
    frame = frame.astype({"plan": "category"}).set_index(pd.RangeIndex(5, 335, name="id"))
    frame.to_parquet(tmp_path / "new.parquet", row_group_size=100)
    assert check(None, "new.parquet")


def test_a_row_that_depends_on_all_the_others_makes_it_read_the_whole(check):
    sums = sum(i + 0.5 for i in range(330)), sum(2 * i + 7 for i in range(330))
    pairs = [f"{i}.5,{2 * i + 7}" for i in range(330)]
    assert not check(csv([*LINES, "Total,{},{},,".format(*sums)]))
    assert not check(csv([*LINES, "Mean,165,336,,"]))
    assert not check(csv([*pairs, "{},{}".format(*sums)], "a,b"), schema=NUMBERS)
    assert check(csv(pairs, "a,b"), schema=NUMBERS)
    # Only the last row shows that a comma groups thousands.
    assert not check(csv(['"1,250",1'] * 329 + ["0.5,1"], "a,b"), schema=NUMBERS)


@pytest.mark.parametrize(
    "content",
    [
        csv(r250="r250,many,2,pro,hi"),
        csv(r250='r250,1,2,pro,"left open'),
        csv(r250="r250,1,2,pro,one,too many"),
        csv(r58="this is no note"),
        csv(r250="r250,1,2,pro,nul\0"),
        csv(r250="r250,1,2,pro,caf\xe9").encode("latin-1"),
        csv([]),
        "",
    ],
    ids=range(8),
)
def test_an_error_is_that_of_the_whole_file(content, tmp_path):
    (tmp_path / "new.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(mlgcn.InputError) as in_parts:
        next(parts.load_rows_in_parts(tmp_path / "new.csv", SCHEMA))
    with pytest.raises(mlgcn.InputError) as whole:
        load_rows(tmp_path / "new.csv", SCHEMA)
    assert str(in_parts.value) == str(whole.value)


def test_late_rows_decide_the_decimal_mark_of_early_ones(check, tmp_path):
    assert not check(csv(["1.250;1"] * 200 + ["1.250,5;1"] * 130, "a;b"), schema=NUMBERS)
    (path := tmp_path / "new.csv").write_text(csv(["1.250;1"] * 200 + ["0.5;1"] * 130, "a;b"))
    with pytest.raises(mlgcn.InputError, match="may have a decimal mark or a thousands"):
        next(parts.load_rows_in_parts(path, dataclasses.replace(NUMBERS, decimal_mark=",")))


def test_a_column_that_starts_late_shifts_no_other_and_loses_no_id(check):
    lines = (f"{5000 + i},0.1,{i % 7 if i > 200 else ''},0.3\n" for i in range(330))
    features = tuple(Feature(f"column{j}") for j in (2, 3, 4))
    schema = Schema(features, named=False, id_column="column1")
    assert not check("".join(lines), schema=schema, header=False)
    for late in ("id", "b"):
        records = [{"a": i, "text": "hi"} | ({late: i} if i > 200 else {}) for i in range(330)]
        assert not check("\n".join(map(json.dumps, records)), "new.jsonl")


def test_keys_that_change_their_case_are_one_column(check):
    records = [{"A" if i < 100 else "a": i, "b": 1} for i in range(330)]
    assert check("\n".join(map(json.dumps, records)), "new.jsonl", NUMBERS)
    assert load_rows(records, NUMBERS).x[:, 0].tolist() == list(range(330))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="it needs a named pipe")
def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "rows")
    with pytest.raises(mlgcn.InputError, match="is a pipe"):
        next(parts.load_rows_in_parts(tmp_path / "rows", SCHEMA))


def test_each_kind_of_notice_is_given_once(tmp_path):
    lines = [f"r{i},1,2,plan{i},hi,x" for i in range(330)]
    (path := tmp_path / "new.csv").write_text(csv(lines, f"{HEADER},extra"))
    with pytest.warns(mlgcn.Notice) as notices:
        list(parts.load_rows_in_parts(path, SCHEMA))
    ignored, unseen = (str(notice.message) for notice in notices)
    assert ignored.endswith("does not use: 'extra'")
    assert unseen.endswith("later rows have more of the same")
