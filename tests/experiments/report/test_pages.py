import pytest

from experiments.report.elements import Entry, Table
from experiments.report.pages import even_chunks, table_pages


@pytest.mark.parametrize(
    ("sizes", "lengths"), [([1] * 7, [4, 3]), ([1] * 6, [6]), ([1, 9, 1], [1, 1, 1]), ([], [])]
)
def test_chunks_are_few_and_even(sizes, lengths):
    assert list(map(len, even_chunks(sizes, 6, sizes))) == lengths


def test_a_large_table_keeps_every_cell_once_beside_its_names_and_within_a_page():
    rows = [[Entry(f"r{r}"), *(Entry(f"r{r} under c{c}") for c in range(20))] for r in range(70)]
    header = ["Name", *(f"c{c}" for c in range(20))]
    pages = table_pages(Table("t", "Caption.", header, rows, has_footer=True))
    bands = [band for page in pages for band in page.bands]
    cells = [
        (cell.text, f"{row[0].text} under {title}")
        for band in bands
        for row in band.rows
        for title, cell in zip(band.header[1:], row[1:], strict=True)
    ]
    assert len(set(cells)) == len(cells) == 70 * 20
    assert all(text == place for text, place in cells)
    assert all(band.has_footer == (band.rows[-1][0].text == "r69") for band in bands)
    assert max(len(band.header) for band in bands) <= 9
    assert max(sum(len(band.rows) for band in page.bands) for page in pages) <= 58
    assert (pages[1].stem, pages[1].caption) == ("t_part_2", f"Caption. Part 2 of {len(pages)}.")
