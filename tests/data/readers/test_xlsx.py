import zipfile

import numpy as np
import openpyxl
import pytest

from mlgcn.data import load_dataset
from mlgcn.errors import Notice

UNKNOWN = [np.nan, np.nan]


@pytest.fixture
def workbook(tmp_path):
    """Returns a function that saves rows below a header, with some of the XML replaced."""

    def save(rows, merged=(), replace=(b"", b"")):
        book = openpyxl.Workbook()
        for row in [["size", "fur", "tags"], *rows]:
            book.active.append(row)
        for cells in merged:
            book.active.merge_cells(cells)
        book.save(tmp_path / "plain.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "plain.xlsx") as plain,
            zipfile.ZipFile(tmp_path / "pets.xlsx", "w") as edited,
        ):
            for name in plain.namelist():
                edited.writestr(name, plain.read(name).replace(*replace))
        return tmp_path / "pets.xlsx"

    return save


def test_escaped_characters(workbook):
    rows = [[1, 2, "cat_x000D_\ndog"], [3, 4, "_xD83D__xDE00__x000D_"]]
    assert load_dataset(workbook(rows), tags="tags").label_names == ["cat", "dog", "😀"]


@pytest.mark.parametrize("error", ["#N/A", "#DIV/0!", "#BUSY!"])
def test_error_cells_are_unknown(workbook, error):
    rows = [[1, "#REF!", "cat"], [2, 3, "#NULL!"], [4, 5, "dog"]]
    with pytest.warns(Notice, match="2 cells with no valid value .* row 2, column 'fur'"):
        data = load_dataset(workbook(rows, replace=(b"#NULL!", error.encode())), tags="tags")
    np.testing.assert_array_equal(data.y, [[1, 0], UNKNOWN, [0, 1]])
    np.testing.assert_array_equal(data.x[:, 1], [np.nan, 3, 5])


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        (b'"n"><f>C2</f><v/>', UNKNOWN),
        (b'"n"><f>C2</f><v>0</v>', UNKNOWN),
        (b'"str"><f>C2</f><v>cat</v>', [1, 0]),
        (b'"str"><f>C2</f><v></v>', [0, 0]),
    ],
)
def test_a_formula_counts_only_if_its_value_was_saved(workbook, recwarn, saved, expected):
    rows = [[1, 2, "cat"], [2, 3, 777], [4, 5, "dog"]]
    data = load_dataset(workbook(rows, replace=(b'"n"><v>777</v>', saved)), tags="tags")
    np.testing.assert_array_equal(data.y, [[1, 0], expected, [0, 1]])
    is_named = any("formulas in 'C3'" in str(notice.message) for notice in recwarn)
    assert is_named == (expected is UNKNOWN)


def test_merged_cells_are_unknown_and_not_blank(workbook):
    rows = [[1, 2, "cat"], [2, 3], [4, 5, "dog"], ["From the survey"]]
    with pytest.warns(Notice, match="merged cells 'C2:C3' has"):
        data = load_dataset(workbook(rows, merged=["C2:C3", "A5:C5"]), tags="tags")
    np.testing.assert_array_equal(data.y, [[1, 0], UNKNOWN, [0, 1]])


def test_a_merged_group_gets_one_notice(workbook, recwarn):
    rows = [[1, "long", "cat"], [2, None, "dog"], [4, "short", "dog"]]
    data = load_dataset(workbook(rows, merged=["B2:B3"]), tags="tags", group="fur")
    (notice,) = recwarn
    assert "merged cells 'B2:B3'" in str(notice.message)
    assert data.groups.tolist() == [0, 1, 2]
