import hashlib
import json

import numpy as np
import pytest
from scipy.sparse import csr_array

from mlgcn.data import Schema, load_dataset, load_rows, matrix
from mlgcn.errors import InputError, Notice

# For each attribute: its type, the cell that a sparse row leaves out, and its cell in row i.
ATTRIBUTES = {
    "n": ("numeric", "0", lambda i: i),
    "shop_id": ("numeric", "0", lambda i: i % 3),
    "patient": ("numeric", "0", lambda i: 7 * (i == 4)),
    "v": ("numeric", "0", lambda i: ["0", "?", "-0.0", "2.5"][i % 4]),
    "word": ("{0,1}", "0", lambda i: ["0", "1", "?"][i % 3]),
    "turned": ("{YES,NO}", "YES", lambda i: ["YES", "NO"][i % 2]),
    "pair": ("{wet,dry}", "wet", lambda i: ["wet", "dry", "?"][i % 3]),
    "soil": ("{clay,sand,peat}", "clay", lambda i: ["clay", "sand", "peat", "?"][i % 4]),
    "part": ("{train,test}", "train", lambda i: ["train", "test"][i % 5 == 0]),
    "y": ("{0,1}", "0", lambda i: i % 2),
}
HEADER = "@relation r\n" + "".join(f"@attribute {n} {a[0]}\n" for n, a in ATTRIBUTES.items())
ROWS = [[str(cell(i)) for _, _, cell in ATTRIBUTES.values()] for i in range(24)]


def sparse_row(row):
    cells = enumerate(zip(row, ATTRIBUTES.values(), strict=True))
    return ",".join(f"{j} {cell}" for j, (cell, (_, zero, _)) in cells if cell != zero).join("{}")


@pytest.mark.parametrize(
    "options",
    [{}, {"split_column": "part"}, {"group": "patient"}, {"kinds": "patient:category,n:number"}],
)
def test_sparse_rows_get_the_guesses_of_dense_rows(write, read_both_ways, options):
    readings = []
    for spell in (",".join, sparse_row):
        path = write(HEADER + "@data\n" + "\n".join(map(spell, ROWS)), "a.arff")
        with pytest.warns(Notice) as notices:
            load_dataset(path, labels="y", **options)
        data = read_both_ways(path, labels="y", **options)
        told = [str(notice.message) for notice in notices]
        readings.append((data.sha256(), data.schema, data.columns, data.ids, told))
    assert readings[0] == readings[1]


@pytest.mark.parametrize("sparse", [False, True])
def test_the_hash_covers_every_cell_to_the_bit(write, sparse):
    data = load_dataset(write("a,b,y\n-0.0,,1\n0,2,0\n"), labels="y", sparse=sparse)
    x, y = np.array([[-0.0, np.nan], [0, 2]]), np.float32([1, 0])
    expected = hashlib.sha256(b"((2, 2), (2, 1))" + x.tobytes() + y.tobytes())
    assert data.sha256() == expected.hexdigest()


def test_size_and_not_the_container_chooses_the_quick_hash(monkeypatch):
    x, y = np.eye(200), np.zeros((200, 1))
    before = matrix.sha256(x, y), matrix.sha256(x + 1, y)
    monkeypatch.setattr(matrix, "_MOST_HASHED_CELLS", 100)
    assert matrix.sha256(x, y) == matrix.sha256(csr_array(x), y) != before[0]
    assert matrix.sha256(csr_array(x + 1), y) == before[1]
    assert len({matrix.sha256(other, y) for other in (x, 2 * x, x[::-1])}) == 3


def test_many_categories_are_sparse_under_auto_and_small_data_is_not(write_columns):
    towns = [f"town{i % 600}" for i in range(1800)]
    data = load_dataset(write_columns(town=towns, y=[0, 1] * 900), labels="y", sparse="auto")
    assert (data.x.shape, data.x.nnz) == ((1800, 600), 1800)
    rows = load_rows(write_columns(town=towns[:2]), data.schema, sparse="auto")
    np.testing.assert_array_equal(rows.x, data.x[:2].toarray(), strict=True)


def test_a_test_file_joins_sparse_training_rows(write, read_both_ways):
    test = write("1 1:2\n2 2:5\n", "test.svm")
    data = read_both_ways(write("1 1:2\n2 3:4\n", "a.svm"), test_file=test)
    assert data.x.toarray().tolist() == [[2, 0, 0], [0, 0, 4], [2, 0, 0], [0, 5, 0]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 1:1\n2 2:inf\n", "row 2, column 'feature2': 'inf' is not finite"),
        ("1 2000000000:1\n", "over the limit of 1,100,000 columns"),
        ("1000000000000 5 2\n0 0:1\n", "a sparse table of 1,000,000,000,000 rows"),
    ],
)
def test_sparse_reading_keeps_its_guards(write, refusal, content, cause):
    assert cause in refusal(write(content, "a.svm"), sparse=True)


def test_a_run_of_numbered_names_is_saved_as_its_range():
    schema = Schema.numeric(["age", *(f"w{j}" for j in range(5, 3000)), "w03000", "w3001"])
    saved = json.dumps(schema.to_json())
    assert len(saved) < 300
    assert Schema.from_json(json.loads(saved)) == schema
    with pytest.raises(InputError, match="malformed"):
        Schema.from_json(json.loads(saved.replace("2995", "2995000000")))
