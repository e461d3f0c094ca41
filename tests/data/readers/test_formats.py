import errno
import gzip
import io
import struct
import tracemalloc
import zipfile
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse

from mlgcn.data import limits, load_dataset, load_rows
from mlgcn.errors import InputError, Notice
from mlgcn.runtime import memory

X = np.array([[1.5, 0, 3], [0, -2, 0], [4, 0, 0], [0, 0, 0.25]])
Y = np.array([[1, 0], [0, 1], [1, 1], [0, 0]])
FRAME = pd.DataFrame(np.c_[X, Y], columns=list("abcpq")).astype({"p": int, "q": bool})
HEADER = (
    "@RELATION\t'pets: -C -2'\n@attribute\ta\tINTEGER [0,9]\n@attribute 'b b' real\n"
    "@attribute c numeric\n@attribute 'Ann\\'s' {0,1}\n@attribute q {0, 1} % a remark\n@data\n"
)
DENSE_ROWS = "1.5,0,3,1,0\n% a comment\n0,-2,0,0,1\n4,0,0,1,1\n0,0,.25,0,0\n"
SPARSE_ROWS = "{0 1.5,2 3,3 1}\n{1 -2,4 1}\n{0 4,3 1,4 1}\n{2 0.25}\n"


def saved(save):
    buffer = io.BytesIO()
    save(buffer)
    return buffer.getvalue()


def mat(**arrays):
    return saved(lambda file: scipy.io.savemat(file, arrays))


def npz(**arrays):
    return saved(lambda file: np.savez(file, **arrays))


def sparse_npz(x, **arrays):
    parts = np.load(io.BytesIO(saved(lambda file: scipy.sparse.save_npz(file, x))))
    return npz(**parts, **arrays)


def parquet(**columns):
    return saved(lambda file: pyarrow.parquet.write_table(pa.table(columns), file))


FILES = {
    "frame.csv": FRAME.to_csv().encode(),
    "frame.xlsx": saved(FRAME.to_excel),
    "frame.parquet": saved(FRAME.set_axis([9, 4, 2, 7]).to_parquet),
    "dense.arff": ("\ufeff" + HEADER + DENSE_ROWS).encode(),
    "sparse.arff": (HEADER + SPARSE_ROWS).encode(),
    "plain.mat": mat(X=X, Y=Y),
    "turned.mat": mat(data=X.T, target=2 * Y.T - 1),
    "sparse.mat": mat(features=scipy.sparse.csc_array(X), labels=Y.T),
    "split.mat": mat(test_data=X[3:], test_target=Y[3:].T, train_data=X[:3], train_target=Y[:3].T),
    "plain.npz": npz(x=X, y=Y.astype(bool)),
    "sparse.npz": sparse_npz(scipy.sparse.csr_array(X), y=Y),
    "from_one.svm": b"1 1:1.5 3:3\n2 2:-2\n1,2 1:4\n 3:0.25\n",
    "extreme.txt": b"4 3 2\n0 0:1.5 2:3\n1 1:-2\n0,1 0:4\n 2:0.25\n",
}


def labels_of(name):
    return -2 if name.startswith("frame") else None


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_arrays(write, name, packed):
    path = write(gzip.compress(FILES[name]), f"{name}.gz") if packed else write(FILES[name], name)
    data = load_dataset(path, labels=labels_of(name))
    assert data.name == name.partition(".")[0]
    np.testing.assert_array_equal(data.x, X)
    np.testing.assert_array_equal(data.y, Y)
    np.testing.assert_array_equal(load_rows(path, data.schema).x, X)


@pytest.mark.parametrize("name", FILES)
def test_every_format_reads_the_same_when_sparse(write, read_both_ways, name):
    data = read_both_ways(write(FILES[name], name), labels=labels_of(name))
    assert data.x.nnz == np.count_nonzero(X)


@pytest.mark.parametrize("layout", ["csc", "coo", "bsr", "dia"])
def test_npz_holds_any_of_scipys_layouts(write, read_both_ways, layout):
    content = sparse_npz(scipy.sparse.csr_matrix(X).asformat(layout), y=Y)
    np.testing.assert_array_equal(read_both_ways(write(content, "a.npz")).x.toarray(), X)


def test_sparse_indices_outside_the_matrix_are_refused(write, refusal):
    parts = {"format": "csr", "shape": (2, 2), "data": [1, 1], "indptr": [0, 1, 2]}
    assert "damaged" in refusal(write(npz(**parts, indices=[0, 99], y=Y[:2]), "a.npz"))


@pytest.mark.parametrize("name", ["a.txt", "a.arff", "a.npz", "a.mat", "logical.mat"])
def test_sparse_formats_need_no_room_for_their_zeros(write, refusal, monkeypatch, name):
    n = 2000
    x, y = scipy.sparse.eye_array(n, format="csc"), np.arange(n)[:, None] % 2
    attributes = "".join(f"@attribute w{j} {{0,1}}\n" for j in range(n + 1))
    content = {
        "a.txt": f"{n} {n} 1\n" + "".join(f"{'0' * (i % 2)} {i}:1\n" for i in range(n)),
        "a.arff": f"@relation 'r -C -1'\n{attributes}@data\n"
        + "".join(f"{{{i} 1,{n} {i % 2}}}\n" for i in range(n)),
        "a.npz": sparse_npz(x, y=y),
        "a.mat": mat(X=x, Y=y),
        "logical.mat": saved(
            lambda file: scipy.io.savemat(file, {"X": x > 0, "Y": y}, do_compression=True)
        ),
    }
    path, dense_bytes = write(content[name], name), 8 * n * n
    monkeypatch.setattr(memory, "host_bytes", lambda: dense_bytes)
    line = refusal(path)
    assert "2,000 rows" in line
    assert "sparse=True" in line
    load_dataset(path, sparse=True)  # What the reader imports is not to be measured.
    tracemalloc.start()
    try:
        data = load_dataset(path, sparse="auto")
        rows = load_rows(path, data.schema, sparse=True)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < dense_bytes / 4
    assert (data.x != x).nnz == (rows.x != x).nnz == 0
    np.testing.assert_array_equal(data.y, y)


@pytest.mark.parametrize("name", FILES)
def test_empty_foreign_and_damaged_files_give_one_line(write, refusal, name):
    half = FILES[name][: len(FILES[name]) // 2]
    for content in (b"", b"\x89PNG" + bytes(range(256)), gzip.compress(FILES[name])[:-9]):
        assert refusal(write(content, name), labels=labels_of(name))
    if name.endswith((".xlsx", ".parquet", ".npz", ".arff", ".txt")):
        assert refusal(write(half, name), labels=labels_of(name))


def test_paths_that_are_no_data_file(write, refusal, tmp_path):
    assert "cannot be opened" in refusal(tmp_path / "absent.csv")
    assert "cannot be opened" in refusal(tmp_path)
    assert ".xls is not a format" in refusal(write("old", "book.xls"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.arff", HEADER + "1,2,3,1,0\n1,2,3\n", "line 9 does not have one value"),
        ("a.arff", HEADER + "1,two,3,1,0\n", "line 8 is not valid ARFF"),
        ("a.arff", HEADER + "1,2,3,1,7\n", "line 8 is not valid ARFF (Data value 7"),
        ("a.arff", HEADER.replace("real", "complex"), "line 3 is not valid ARFF"),
        ("a.arff", HEADER.replace("{0,", "{" + "0," * 60 + "a b,"), "categories of attribute"),
        ("a.svm", "1 1:2\n\n1 2:x\n", "row 3 is not labels and then index:value"),
        ("a.svm", "-1 1:2\n", "row 1: labels must be whole numbers"),
        ("a.svm", "1e308 1:2\n", "row 1: labels must be whole numbers"),
        ("a.arff", f"@relation r\n@attribute c hierarchical {'a/' * 999}a\n@data\na", "levels"),
        ("a.txt", "3 2 2\n0 0:1\n", "declares 3 rows"),
        ("a.mat", mat(A=X, B=Y), "its variables are 'A', 'B'"),
        ("a.mat", mat(X=X, Y=np.ones((5, 2))), "differ in their numbers of rows"),
        ("a.mat", b"MATLAB 7.3".ljust(124) + b"\x00\x02IM", "-v7"),
        ("a.npz", npz(x=X.astype(object), y=Y), "pickled"),
        ("a.npz", npz(data=X.ravel(), format="csr", shape=X.shape), "be damaged"),
        ("a.npz", npz(x=X), "nothing marks the labels"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_faults_are_named(write, refusal, name, content, cause):
    assert cause in refusal(write(content, name))


def test_mulans_xml_wins_and_serves_both_parts_of_a_split(write, refusal):
    path = write(HEADER.replace("-C -2", "-C 1") + DENSE_ROWS, "pets-train.arff")
    write('<labels xmlns="x"><label name="q"/><label name="Ann\'s"/></labels>', "pets.xml")
    assert load_dataset(path).label_names == ["Ann's", "q"]
    write('<labels><label name="q"/><label name="r"/></labels>', "pets.xml")
    assert "lacks: 'r'" in refusal(path)


def test_labels_that_are_not_chosen_do_not_become_features(write):
    data = load_dataset(write(HEADER + DENSE_ROWS, "a.arff"), labels="q")
    assert data.feature_names == ["a", "b b", "c"]


def test_arff_categories_and_ids(write):
    header = (
        "@relation r\n@attribute id numeric\n@attribute a {YES,NO}\n@attribute y {1,0}\n@data\n"
    )
    data = load_dataset(write(header + "{0 007}\n{0 8,1 NO,2 0}\n", "a.arff"), labels="y")
    assert (data.ids, data.x.tolist(), data.y.tolist()) == (["007", "8"], [[1], [0]], [[1], [0]])


def test_arff_strings_that_fill_a_byte_of_codes(write):
    header = "@relation r\n@attribute id string\n@attribute a real\n@attribute y {0,1}\n@data\n"
    ids = [f"r{i}" for i in range(126)]
    rows = "".join(f"{name},1,0\n" for name in [*ids, "?"])
    assert load_dataset(write(header + rows, "a.arff"), labels="y").ids == [*ids, ""]


def test_arrays_that_are_not_read_are_named(write):
    with pytest.warns(Notice, match="read 'X', 'Y', and skipped 'Xt', 'Yt'"):
        load_dataset(write(mat(X=X, Y=Y, Xt=X, Yt=Y), "a.mat"))


@pytest.mark.parametrize(("name", "save"), [("a.csv", "to_csv"), ("a.parquet", "to_parquet")])
def test_a_pandas_index_that_repeats_is_no_feature(write, name, save):
    path = write(saved(getattr(pd.concat([FRAME, FRAME]), save)), name)
    assert load_dataset(path, labels=-2).feature_names == list("abc")


def test_npz_may_name_everything(write):
    names = {
        "feature_names": list("abc"),
        "label_names": list("pq"),
        "ids": ["01", "2.1", "3", "4"],
    }
    data = load_dataset(write(npz(X=X, Y=Y, **names), "a.npz"))
    assert [data.feature_names, data.label_names, data.ids] == list(names.values())


def test_parquet_lists_of_tags_and_embeddings(write):
    content = parquet(id=[2**62 + 1, 5], e=[[0.5, 1], [2, 3]], tags=[["a, b", "c"], []])
    data = load_dataset(write(content, "a.parquet"), tags="tags")
    assert (data.ids, data.label_names) == ([str(2**62 + 1), "5"], ["a, b", "c"])
    assert (data.x.tolist(), data.y.tolist()) == ([[0.5, 1], [2, 3]], [[1, 1], [0, 0]])


def test_parquet_tags_are_kept_as_stored_beside_nulls(write):
    content = parquet(v=[1, 5, 3], tags=[["a", None], ["(b, c)"], None])
    data = load_dataset(write(content, "a.parquet"), tags="tags")
    assert (data.label_names, data.y.tolist()) == (["(b, c)", "a"], [[0, 1], [1, 0], [0, 0]])


def test_parquet_lists_of_indicators_are_labels_and_not_tags(write):
    path = write(parquet(v=[1, 5], t=[[0, 1, 1], [1, 0, 0]]), "a.parquet")
    for option in ({"tags": "t"}, {"labels": "t"}, {"labels": "t_*"}):
        assert load_dataset(path, **option).y.tolist() == [[0, 1, 1], [1, 0, 0]]


def test_parquet_tensors_whole_numbers_and_counters(write):
    e = np.arange(40.0).reshape(20, 2)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(e)
    content = parquet(n=range(20), e=tensors, k=[None, 7] * 10, y=[0, 1, 1, 0] * 5)
    data = load_dataset(write(content, "a.parquet"), labels="y")
    assert data.ids == list(map(str, range(20)))
    np.testing.assert_array_equal(data.x, np.c_[e, [np.nan, 7] * 10])


def npz_that_declares(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, archive.open("x.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "1000000 1000000 10\n0 0:1\n"),
        ("a.svm", "1 2000000000:1\n" * 500),
        ("a.mat", mat(X=scipy.sparse.csc_array((10**9, 1000)), Y=Y)),
        ("a.npz", npz_that_declares((10**9, 1000))),
    ],
    ids=["header", "index", "sparse", "npy"],
)
def test_what_would_not_fit_when_dense_is_refused_with_its_size(write, refusal, name, content):
    assert "needs 16,000." in refusal(write(content, name))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv.gz", gzip.compress(b"0" * 10**6)),
        ("a.npz", saved(lambda file: np.savez_compressed(file, x=np.zeros((1000, 200))))),
        ("a.parquet", saved(pd.DataFrame({"text": ["a" * 1000] * 1000}).to_parquet)),
    ],
    ids=["gzip", "zip", "parquet"],
)
def test_small_files_that_unpack_beyond_the_limit(write, refusal, monkeypatch, name, content):
    monkeypatch.setattr(limits, "MAX_BYTES", 10**5)
    assert len(content) < 10**5
    assert "limit" in refusal(write(content, name))


def test_a_file_too_large_for_the_machine(write, monkeypatch):
    monkeypatch.setattr(memory, "host_bytes", lambda: 100)
    with pytest.raises(InputError, match="reading the file needs"):
        load_dataset(write(FILES["frame.csv"]), labels=-2)


@pytest.mark.parametrize(
    ("name", "labels", "n", "d", "c", "per_row"),
    [
        ("Music-test.arff", None, 101, 71, 6, 1.941),
        ("Music_missing.arff", None, 592, 71, 6, np.nan),
        ("Water-quality.arff", 14, 1060, 16, 14, 5.073),
        ("cal500.mat", None, 502, 68, 174, 26.044),
        ("genbase_split.mat", None, 662, 1185, 27, 1.252),
        ("image_600_subset.mat", None, 600, 294, 5, 1.235),
        ("emotions_XY.mat", None, 593, 72, 6, 1.868),
        ("yeast_test.svm", None, 917, 103, 14, 4.252),
        ("bibtex_xc.txt", None, 2515, 1836, 159, 2.417),
        ("music.csv", 6, 593, 72, 6, 1.868),
        ("flags.csv", -7, 194, 19, 7, 3.392),
        ("../benchmarks/medical.arff", None, 978, 1449, 45, 1218 / 978),
    ],
)
def test_public_files(formats_dir, name, labels, n, d, c, per_row):
    data = load_dataset(formats_dir / name, labels=labels)
    assert (data.x.shape, data.y.shape) == ((n, d), (n, c))
    assert data.y.sum() / n == pytest.approx(per_row, abs=5e-4, nan_ok=True)


def test_public_files_that_are_refused(formats_dir, refusal):
    assert "'class_hyperthyroid'" in refusal(formats_dir / "thyroid-L7.arff")
    assert "perhaps labels=14" in refusal(formats_dir / "Water-quality.arff")


def test_a_mat_file_cut_short_is_refused(write, refusal):
    for size in range(1, len(FILES["plain.mat"]), 16):
        assert refusal(write(FILES["plain.mat"][:size], "a.mat"))


def matlab_string(name):
    """Returns a variable of MATLAB's class `string`, which SciPy cannot write."""

    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    reference = mat(a=np.array([[0xDD000000], [2], [1], [1], [1], [1]], np.uint32))[128:]
    names = b"".join(element(1, text) for text in (name.encode(), b"MCOS", b"string"))
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + reference)


def test_variables_that_are_no_matrices_are_skipped(write):
    content = mat(X=X, about="pets", names=np.array(["a"], object)) + matlab_string("title")
    with pytest.warns(Notice, match="skipped 'about', 'names', 'title'"):
        data = load_dataset(write(content + mat(Y=Y)[128:], "a.mat"))
    assert (data.x.tolist(), data.y.tolist()) == (X.tolist(), Y.tolist())


@pytest.mark.parametrize(("name", "save"), [("a.mat", mat), ("a.npz", npz)])
def test_labels_names_the_variable(write, refusal, name, save):
    arrays = {"dataset": X, "class": Y.T, "folds": np.arange(4)}
    path = write(save(**arrays), name)
    assert "labels= (--labels)" in refusal(path)
    data = load_dataset(path, labels="class")
    assert (data.x.tolist(), data.y.tolist()) == (X.tolist(), Y.tolist())
    np.testing.assert_array_equal(load_rows(path, data.schema).x, X)

    path = write(save(**arrays, noisy=X + 1), name)
    assert "ignore= (--ignore)" in refusal(path, labels="class")
    np.testing.assert_array_equal(load_dataset(path, labels="class", ignore="noisy").x, X)


def test_new_matrices_may_keep_an_ignored_column(write):
    schema = load_dataset(write(mat(X=X, Y=Y), "a.mat"), ignore="x1").schema
    np.testing.assert_array_equal(load_rows(write(mat(X=X), "b.mat"), schema).x, X[:, [0, 2]])


def test_parquet_columns_of_nested_data(write, refusal):
    pairs = pa.array([[("a", "b")], []], pa.map_(pa.string(), pa.string()))
    records = [[{"id": 1, "name": "oak"}, {"id": 2, "name": "elm"}], None]
    content = parquet(v=[1, 5], m=pairs, s=[{"a": "b"}] * 2, e=[[0.5], [1, 2]], tags=records)
    path = write(content, "a.parquet")
    assert "column 'e' differ in length" in refusal(path, tags="tags")
    with pytest.warns(Notice, match="nested or binary data: 'm', 's'"):
        data = load_dataset(path, tags="tags", ignore="e")
    assert (data.label_names, data.y.tolist()) == (["elm", "oak"], [[1, 1], [0, 0]])
    assert data.feature_names == ["v"]


def test_parquet_lists_of_codes_are_indicators(write):
    path = write(parquet(v=[[7], [7, 9], [9], []], y=[0, 1, 0, 1]), "a.parquet")
    data = load_dataset(path, labels="y")
    assert data.x.tolist() == [[1, 0], [1, 1], [0, 1], [0, 0]]
    np.testing.assert_array_equal(load_rows(path, data.schema).x, data.x)


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        pa.ArrowMemoryError("realloc of size 64 failed"),
        OSError(errno.ENOMEM, "Cannot allocate memory"),
    ],
)
@pytest.mark.parametrize("step", ["mlgcn.data.source.Source.read_bytes", "numpy.zeros"])
def test_a_lack_of_memory_is_not_called_damage(write, refusal, step, error):
    path = write(FILES["frame.parquet"], "a.parquet")
    with mock.patch(step, side_effect=error):
        line = refusal(path, labels=-2)
    assert "not enough memory" in line


def test_matrices_that_fit_either_way_round_get_a_notice(write):
    with pytest.warns(Notice, match="longer side was read as 4 rows"):
        data = load_dataset(write(mat(X=X[:, :2].T, Y=Y.T), "a.mat"))
    np.testing.assert_array_equal(data.y, Y)


def test_parquet_text_that_is_not_utf8_is_refused(write, refusal):
    text = pa.array([b"oak", b"\xff"]).view(pa.string())
    assert "damaged" in refusal(write(parquet(v=[1, 5], tags=text), "a.parquet"), tags="tags")


def test_parquet_lists_of_tags_in_several_row_groups(tmp_path):
    table = pa.table({"v": [1.5, 2.5], "tags": [["a", "b"], ["b"]]})
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet", row_group_size=1)
    assert load_dataset(tmp_path / "a.parquet", tags="tags").y.tolist() == [[1, 1], [0, 1]]
