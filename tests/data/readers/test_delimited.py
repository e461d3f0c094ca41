import pytest

from mlgcn.data import limits, load_dataset, load_rows
from mlgcn.errors import Notice

OPTIONS = {"tags": "tags", "text": "text"}
TRAINING = "text,tags\nmy card,a\nmy pin,b\n"


@pytest.fixture
def schema(write):
    return load_dataset(write(TRAINING), **OPTIONS).schema


def texts(rows):
    return rows.x.texts[:, 0].tolist()


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-16", "utf-16-be", "utf-8-sig"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("a.csv", "text,tags\ncafé,thé\n"), ("a.json", '{"text":"café","tags":"thé"}')],
)
def test_a_named_encoding_is_used(write, name, content, encoding):
    path = write(content.encode(encoding), name)
    data = load_dataset(path, **OPTIONS, encoding=encoding)
    assert (texts(data), data.label_names) == (["café"], ["thé"])
    assert texts(load_rows(path, data.schema, encoding=encoding)) == ["café"]


def test_an_unknown_encoding_is_refused(write, refusal):
    assert "not 'latin-99'" in refusal(write(TRAINING), **OPTIONS, encoding="latin-99")


def test_a_first_row_of_words_is_data_if_the_user_says_so(write, refusal, schema):
    path = write("this has no tag yet,\nmy pin,b\nmy card,a\n")
    data = load_dataset(path, tags="column2", text="column1")
    assert texts(data) == ["this has no tag yet", "my pin", "my card"]
    assert len(load_dataset(write("red,a\ntan,b\nred,b\n"), tags="column2").y) == 3
    assert "call them column1" in refusal(write("my card is lost,a\nmy pin,b\n"), **OPTIONS)

    new = write("hello, my card\nmy pin\n", "new.csv")
    assert texts(load_rows(new, data.schema)) == ["hello, my card", "my pin"]
    assert texts(load_rows(write("text\nmy pin\n", "headed.csv"), data.schema)) == ["my pin"]
    assert "--noheader" in refusal(new, schema, load=load_rows)
    assert texts(load_rows(new, schema, header=False)) == ["hello, my card", "my pin"]


def test_a_real_heading_may_be_column2(write):
    data = load_dataset(write("Column1,Column2\nmy card,a\n"), tags="column2", text="column1")
    assert texts(data) == ["my card"]


@pytest.mark.parametrize(
    "cells", [['"my card', "ok", 'it is 5"'], ['"my card', "ok", "x"], ['"My" card', "ok", '""']]
)
def test_a_tsv_whose_lines_have_their_cells_is_read_as_it_stands(write, cells):
    content = "id\ttext\ttags\n" + "".join(f"{i}\t{cell}\ta\n" for i, cell in enumerate(cells))
    assert texts(load_dataset(write(content, "raw.tsv"), **OPTIONS)) == cells


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"my card\n2,my pin\n3,it said no"\n4,x y\n',
        'id,text\nm1,"my card\nm2,no, it said"\nm3,x y\n',
        'text,tags\nfine,a\n"my card,a\nit is 5",b\n',
        'text\n"my card\nmy pin\n',
    ],
)
def test_no_row_vanishes_into_a_stray_quote(write, refusal, schema, content):
    assert "quote" in refusal(write(content), schema, load=load_rows)


@pytest.mark.parametrize(
    "letter",
    [
        "Hello\n" + "".join(f"{i + 3}, which broke\n" for i in range(6)) + "Thanks, Ann",
        "I paid 1,000\n2,000 is the price",
    ],
)
def test_prose_with_a_comma_on_each_line_is_one_text(write_columns, schema, letter):
    for columns in ({"id": [1, 2], "text": [letter, "x"]}, {"text": [letter, "x"], "id": [1, 2]}):
        assert texts(load_rows(write_columns(**columns), schema)) == [letter, "x"]


@pytest.mark.parametrize("rows_above", [1, 60])
def test_a_cell_that_is_too_long_is_called_so(write, refusal, monkeypatch, rows_above):
    monkeypatch.setattr(limits, "MAX_CELL_BYTES", 1000)
    content = "text,tags\n" + "my card,a\n" * rows_above + f'"{"long, " * 900}",b\n'
    assert "has a cell over the limit" in refusal(write(content), **OPTIONS)


def test_each_line_of_a_txt_file_is_a_text(write, schema):
    lines = ["10:30 is when it broke", "call, text, or write", '"my card', 'it is 5"', "total"]
    assert texts(load_rows(write("\n".join(lines), "new.txt"), schema)) == lines


def test_a_first_row_of_several_codes_is_no_header(write):
    path = write("my card\t0,1,2\nmy pin\t1\n", "a.tsv")
    assert len(load_dataset(path, tags="column2", text="column1").y) == 2


def test_lines_that_may_be_rows_get_a_notice(write, schema):
    with pytest.warns(Notice, match="lines between quotes as one cell, as in row 2"):
        load_rows(write('who,text\nann,"my card\nbo,it said no"\ncy,x y\n'), schema)
