"""A generated table, saved in any form, reads back the same or is refused with one line."""

import csv
import io
import re
from typing import NamedTuple

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mlgcn.data import load_dataset, load_rows
from mlgcn.errors import InputError

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)

TAGS = ["café", "NA", "red oak", "total"]
TRICKY_IDS = ["Total", "subtotal gastrectomy", "Max", "007", "a, b", 'x, "y"', "it's 5%", "{1}"]


class Sample(NamedTuple):
    ids: list[str]
    x: np.ndarray
    y: np.ndarray

    @property
    def header(self):
        return ["id", *(f"f{j}" for j in range(self.x.shape[1])), "tags"]

    def rows(self, number=lambda value: value, blank=None, join=";".join):
        return [
            [name, *(blank if np.isnan(v) else number(v) for v in x.tolist()), join(tags)]
            for name, x, tags in zip(self.ids, self.x, self.tag_lists, strict=True)
        ]

    @property
    def tag_lists(self):
        return [[TAGS[j] for j in np.flatnonzero(row)] for row in self.y]


@st.composite
def samples(draw):
    """Draws tables whose first row is full, so that every column and tag is there."""
    n, d = draw(st.integers(2, 9)), draw(st.integers(1, len(TAGS) - 1))
    number = st.integers(-(10**7), 10**7).map(lambda value: value / 1000) | st.integers(0, 3)
    text = st.text("ab ,;|'\"%\\é{0", min_size=1, max_size=6).map(lambda text: f"r{text}r")

    def matrix(cells, rows, columns):
        row = st.lists(cells, min_size=columns, max_size=columns)
        return draw(st.lists(row, min_size=rows, max_size=rows))

    x = matrix(number, 1, d) + matrix(number | st.just(np.nan), n - 1, d)
    y = [[True] * len(TAGS), *matrix(st.booleans(), n - 1, len(TAGS))]
    ids = draw(st.lists(text | st.sampled_from(TRICKY_IDS), min_size=n, max_size=n, unique=True))
    return Sample(ids, np.array(x, float), np.array(y, float))


def as_csv(sample, draw):
    separator, mark = draw(st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|."]))
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=separator,
        lineterminator=draw(st.sampled_from(["\n", "\r\n"])),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    )
    join = draw(st.sampled_from([", ".join, "|".join, "\n".join, repr]))
    blank = draw(st.sampled_from(["", "NA", "?"]))
    rows = sample.rows(lambda value: f"{value:.4f}".replace(".", mark), blank, join)
    writer.writerows([*draw(st.sampled_from([[], [["Survey"], []]])), sample.header, *rows])
    return text.getvalue().encode(draw(st.sampled_from(["utf-8", "utf-8-sig"])))


def as_xlsx(sample, draw):
    book, file = openpyxl.Workbook(), io.BytesIO()
    margin = [None] * draw(st.integers(0, 2))
    for row in [*draw(st.sampled_from([[], [["Survey"], []]])), sample.header, *sample.rows()]:
        book.active.append(margin + row)
    book.save(file)
    return file.getvalue()


def as_parquet(sample, draw):
    rows = sample.rows(join=draw(st.sampled_from([list, ";".join])))
    table = pa.table(list(map(list, zip(*rows, strict=True))), names=sample.header)
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file, row_group_size=draw(st.integers(1, 9)))
    return file.getvalue()


def as_arff(sample, draw):
    def spell(cell):
        return "'" + re.sub(r"(['\\])", r"\\\1", cell) + "'" if isinstance(cell, str) else cell

    kinds = ["string", *["numeric"] * sample.x.shape[1], "string"]
    lines = ["@relation r", *map("@attribute {} {}".format, sample.header, kinds), "@data"]
    separator = draw(st.sampled_from([",", ", ", " ", "\t", "sparse"]))
    for row in sample.rows():
        cells = ["?" if cell is None else str(spell(cell)) for cell in row]
        pairs = ",".join(f"{j} {cell}" for j, cell in enumerate(cells) if cell != "0.0")
        line = f"{{{pairs}}}" if separator == "sparse" else separator.join(cells)
        lines.append(line + draw(st.sampled_from(["", " % it's so", ",{2}", "\n"])))
    return "\n".join(lines).encode()


def as_svm(sample, draw):
    n, d = sample.x.shape
    has_sizes = draw(st.booleans())
    first = 0 if has_sizes else draw(st.integers(0, 1))
    lines = [f"{n} {d} {len(TAGS)}"] if has_sizes else []
    for x, y in zip(sample.x.tolist(), sample.y, strict=True):
        pairs = " ".join(f"{j}:{value}" for j, value in enumerate(x, first))
        lines.append(f"{','.join(map(str, np.flatnonzero(y) + first))} {pairs}")
    return "\n".join(lines).encode()


def as_mat(sample, draw):
    file = io.BytesIO()
    arrays = {"X": sample.x, "Y": 2 * sample.y - 1}
    scipy.io.savemat(file, arrays, do_compression=draw(st.booleans()))
    return file.getvalue()


def as_npz(sample, draw):
    file = io.BytesIO()
    draw(st.sampled_from([np.savez, np.savez_compressed]))(file, x=sample.x, y=sample.y)
    return file.getvalue()


TAGGED = {"csv": as_csv, "xlsx": as_xlsx, "parquet": as_parquet, "arff": as_arff}
FORMS = TAGGED | {"svm": as_svm, "mat": as_mat, "npz": as_npz}


def options(form):
    return {"tags": "tags", "id": "id"} if form in TAGGED else {}


@pytest.mark.parametrize("form", FORMS)
@seeded
@given(sample=samples(), choices=st.data())
def test_a_table_reads_back_the_same(write, form, sample, choices):
    path = write(FORMS[form](sample, choices.draw), f"data.{form}")
    try:
        data = load_dataset(path, **options(form))
    except InputError as error:
        # The one doubt that these tables can raise.
        assert re.fullmatch(r".*: row \d+ is called 'Total', but .*", str(error))  # noqa: PT017
        return
    np.testing.assert_array_equal(data.x, sample.x)
    np.testing.assert_array_equal(data.y, sample.y)
    if form in TAGGED:
        assert (data.ids, data.label_names) == (sample.ids, TAGS)
    np.testing.assert_array_equal(load_rows(path, data.schema).x, sample.x)


@pytest.mark.parametrize("form", ["csv", "arff", "svm"])
@seeded
@given(sample=samples(), choices=st.data())
def test_text_with_a_slip_in_it_loads_or_is_refused_with_one_line(write, form, sample, choices):
    content = FORMS[form](sample, choices.draw)
    place = choices.draw(st.integers(0, len(content)))
    slip = choices.draw(st.sampled_from([b"", *map(str.encode, "\"',;{}%:\n x")]))
    path = write(content[:place] + slip + content[place + 1 :], f"data.{form}")
    try:
        data = load_dataset(path, **options(form))
    except InputError as error:
        assert len(str(error).splitlines()) == 1  # noqa: PT017
        return
    # One character can spoil its own row, or join it to the next, but no more.
    assert len(data.x) == len(data.y) >= len(sample.x) - 1
