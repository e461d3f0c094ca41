import bz2
import gzip

import openpyxl
import pytest

from mlgcn.data import load_dataset
from mlgcn.errors import Notice

CLEAN = "id,größe,count,tags\n007,1.5,3,cat|dog\n008,-2.25,4,dog\n009,0.125,5,café\n"


def assert_is_clean(data):
    assert data.ids == ["007", "008", "009"]
    assert (data.feature_names, data.label_names) == (["größe", "count"], ["café", "cat", "dog"])
    assert data.x.tolist() == [[1.5, 3], [-2.25, 4], [0.125, 5]]
    assert data.y.tolist() == [[0, 1, 1], [0, 0, 1], [1, 0, 0]]


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "space before a quote": CLEAN.replace("cat|dog", ' "cat, dog"'),
    "line break in a cell": CLEAN.replace("cat|dog", '"cat\ndog"'),
    "decomposed accents": CLEAN.replace("é", "e\u0301").replace("ö", "o\u0308"),
    "upper case": CLEAN.replace("tags", "TAGS"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "rows end with a separator": CLEAN.replace("\n", ",\n").replace("tags,", "tags"),
    "header ends with a separator": CLEAN.replace("tags", "tags,"),
    "title": "Survey of pets\nExported on Monday, by Ann\n\n" + CLEAN,
    "padded title": "Survey,,,\n,,,\n" + CLEAN,
    "wordy title": "Pets, wild, and tame\n" + CLEAN,
    "totals": CLEAN + "Total,-0.625,12,\n",
    "subtotals": CLEAN.replace("009", "Subtotal,-0.75,7,\n009") + "Average,-0.2,4,\n",
    "notes": CLEAN + "\nSource: the survey\nAll rights reserved\n",
    "padded note": CLEAN + "Source: the survey,,,\n",
    "index": "".join(f"{i},{row}\n" for i, row in zip(["", 0, 1, 2], CLEAN.split(), strict=True)),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(write, form):
    assert_is_clean(load_dataset(write(SAVED_AS[form]), tags="tags"))


def test_rows_are_numbered_as_a_spreadsheet_shows_them(write):
    data = load_dataset(write('Title\n\nx,y,tags\n1,2,"a\nb"\n\n3,4,b\n \n5,6,a\n'), tags="tags")
    assert data.row_numbers.tolist() == [4, 6, 8]


def test_a_file_without_a_header_loses_no_row(write):
    with pytest.warns(Notice, match="has no header"):
        data = load_dataset(write("a,0.5,2,yes\nb,1.5,3,no\nc,2.5,4,no\n"), labels=-1)
    assert data.x.tolist() == [[0.5, 2], [1.5, 3], [2.5, 4]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("latin-1"), "save it as UTF-8"),
        (CLEAN.encode("utf-16"), "save it as UTF-8"),
        ("\n \n", "is empty"),
        ("x,tags\n", "no rows"),
        (CLEAN.replace("count", "größe"), "more than one column is named 'größe'"),
        (CLEAN.replace("count", ""), "column 3 has no heading"),
        (CLEAN.replace("|", ","), "row 2 has 5 cells where 4 are expected"),
        (CLEAN[:-8], "row 4 has 2 cells"),
        (CLEAN.replace("cat|", '"cat|'), "row 2 opens a quote"),
        (CLEAN + CLEAN, "row 5, column 'größe'"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(write, refusal, content, cause):
    assert cause in refusal(write(content), tags="tags")


def test_a_workbook_with_a_cover_sheet_a_title_and_totals(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    page = book.create_sheet("pets")
    for row in (
        ["Survey of pets"],
        [],
        [None, "id", "größe ", "count", "tags"],
        [None, 7, 1.5, 3, "cat, dog"],
        [None, "008", "-2.25", 4, "dog"],
        [None, "009", 0.125, 5, "café"],
        [None, "Total", "=SUM(C4:C6)"],
    ):
        page.append(row)
    page["B4"].number_format = "000"
    book.save(tmp_path / "pets.xlsx")
    with pytest.warns(Notice) as notices:
        data = load_dataset(tmp_path / "pets.xlsx", tags="tags")
    assert_is_clean(data)
    assert data.row_numbers.tolist() == [4, 5, 6]
    assert any("2 sheets, 'pets'" in str(notice.message) for notice in notices)
