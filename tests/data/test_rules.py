import pytest

import mlgcn


@pytest.mark.parametrize("rule", ["-,-,", "---,---,---"])
def test_dashes_below_the_header_are_no_row(tmp_path, rule):
    (tmp_path / "pets.csv").write_text(f"size,age,tags\n{rule}\n1.5,3,cat\n2.5,8,dog\n")
    data = mlgcn.load_dataset(tmp_path / "pets.csv", tags="tags")
    assert data.x.tolist() == [[1.5, 3], [2.5, 8]]
