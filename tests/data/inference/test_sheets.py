import bz2
import gzip

import numpy as np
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
    "joined files": CLEAN.replace("009", "\ufeffID,größe,count,tags\n009"),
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
        (CLEAN.encode("latin-1"), "not UTF-8 text; name its encoding with encoding= (--encoding)"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.replace("dog", "d\0g"), "line 2 holds a NUL"),
        ("\n \n", "is empty"),
        ("x,tags\n", "no rows"),
        (CLEAN.replace("count", "größe"), "more than one column is named 'größe'"),
        (CLEAN.replace("count", ""), "column 3 has no heading"),
        (CLEAN.replace("|", ","), "row 2 has 5 cells where 4 are expected"),
        (CLEAN[:-8], "row 4 has 2 cells"),
        (CLEAN.replace("cat|", '"cat|'), "row 2 opens a quote"),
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


SALES = "name,a,b,tags\nAnn,10,4,cat\nBob,30,15,dog\nCy,40,20,cat\n"


@pytest.mark.parametrize(
    "footer",
    [
        ",80,39,",
        ",80,,",
        "All,80,39,",
        "Total sales,80,39,",
        "Total,80,39,\nCount,3,3,",
        ",80,39,\nMin,10,4,\nMax,40,20,",
    ],
)
def test_totals_are_skipped(write, footer):
    with pytest.warns(Notice, match="skipped row 5, which is a row of totals"):
        data = load_dataset(write(f"{SALES}{footer}\n"), tags="tags")
    assert data.x.tolist() == [[10, 4], [30, 15], [40, 20]]


@pytest.mark.parametrize("row", ["Total Recall,7,8,", "Max,7,8,", ",80,8,", "Di,80,39,dog"])
def test_rows_that_resemble_totals_stay(write, row):
    assert len(load_dataset(write(f"{SALES}{row}\n"), tags="tags").x) == 4


def test_a_quoted_cell_may_hold_lines_that_look_like_rows(write):
    content = SALES.replace("Bob", '"line one\nI bought 2, then a, b, c"')
    assert load_dataset(write(content), tags="tags").x.tolist() == [[10, 4], [30, 15], [40, 20]]


def test_a_quote_that_only_a_later_cell_closes_is_refused(write, refusal):
    content = SALES.replace("4,cat", '4,"cat').replace("20,cat", '20,"cat"')
    assert "row 2 opens a quote" in refusal(write(content), tags="tags")


@pytest.mark.parametrize("rule", ["-,-,", "---,---,---"])
def test_dashes_below_the_header_are_no_row(write, rule):
    data = load_dataset(write(f"size,age,tags\n{rule}\n1.5,3,cat\n2.5,8,dog\n"), tags="tags")
    assert data.x.tolist() == [[1.5, 3], [2.5, 8]]


@pytest.mark.parametrize("name", ["subtotal gastrectomy", "Total hip", "Subtotal", "Average"])
def test_a_word_alone_drops_no_row(write_columns, name):
    rng = np.random.RandomState(0)
    path = write_columns(
        procedure=["appendectomy", "hernia repair", name] * 10,
        age=rng.randint(20, 80, 30),
        minutes=rng.randint(30, 180, 30),
        tags=rng.choice(["pain", "fever", ""], 30),
    )
    assert len(load_dataset(path, tags="tags").x) == 30


@pytest.mark.parametrize("style", ["{:,.1f}", "{:.1f}"])
@pytest.mark.parametrize("marks", [",.", ".,"])
def test_subtotals_are_found_by_their_sums(write_columns, style, marks):
    names = ["a", "a", "a Total", "b", "b Total", "c", "c", "c Total", "Grand Total"]
    values = [1000.5, 2000, 3000.5, 7.5, 7.5, 1, 2.5, 3.5, 3011.5]
    cells = [style.format(value).translate(str.maketrans(",.", marks)) for value in values]
    path = write_columns(site=names, v=cells, tags=["" if "Total" in n else "x" for n in names])
    assert load_dataset(path, tags="tags").x[:, -1].tolist() == [1000.5, 2000, 7.5, 1, 2.5]


def test_a_total_that_does_not_add_up_is_neither_dropped_nor_kept_in_silence(write, refusal):
    assert "row 5 is called 'Total'" in refusal(write(f"{SALES}Total,99,98,\n"), tags="tags")
    with pytest.warns(Notice, match="kept 1 row named like totals"):
        data = load_dataset(write(SALES.replace("Cy", "Subtotal,9,8,\nCy")), tags="tags")
    assert len(data.x) == 4


def test_a_last_row_with_only_its_tag_is_no_note(write):
    assert len(load_dataset(write(f"{SALES},,,red cat\n"), tags="tags").x) == 4


def test_a_total_of_rounded_terms(write):
    text = "name,a,tags\nAnn,1.1,cat\nBob,3.1,dog\nCy,4.1,cat\nTotal,8.4,\n"
    assert load_dataset(write(text), tags="tags").x[:, 0].tolist() == [1.1, 3.1, 4.1]
