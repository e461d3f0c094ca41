"""Reading a given graph, in every form, and keeping it with its rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array, csr_matrix

import mlgcn
from mlgcn import InputError, load_edges
from tests.graphs import awkward

IDS = ["ann", "bob", "cy", "di", "ed"]
PATH = np.array([[0, 1, 0, 0, 0], [1, 0, 1, 0, 0], [0, 1, 0, 1, 0], [0, 0, 1, 0, 0], [0] * 5])
WEIGHTED = PATH * np.array([0, 0.5, 2, 1, 0])[np.maximum.outer(range(5), range(5))]


def dense(edges):
    return edges.to_scipy().toarray()


@pytest.fixture
def read(tmp_path):
    def run(text, nodes=IDS, name="edges.csv", **options):
        (tmp_path / name).write_text(text)
        return dense(load_edges(tmp_path / name, nodes, **options))

    return run


@pytest.mark.parametrize(
    "source",
    [
        [(0, 1), (1, 2), (2, 3)],
        np.array([[0, 1], [2, 1], [2, 3], [1, 0], [0, 1]]),
        np.array([[0, 1, 2], [1, 2, 3]]),
        np.array([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]], float),
        csr_matrix(PATH),
        coo_array(np.triu(PATH)),
        PATH,
        pd.DataFrame({"target": [1, 2, 3], "source": [0, 1, 2]}),
        pd.DataFrame([[0, 1], [1, 2], [2, 3]]),
    ],
)
def test_every_form_gives_the_same_graph(source):
    np.testing.assert_array_equal(dense(load_edges(source, 5)), PATH)


@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("source,target\nann,bob\nbob,cy\ncy,di\n", PATH),
        ("ann,bob\nbob,cy\ncy,di\n", PATH),
        ("0,1\nann,bob\nbob,cy\ncy,di\n", PATH),
        ("0,1\n1,2\n2,3\n", PATH),
        ("ann bob {}\nbob cy {}\ncy di {}\n", PATH),
        ("ann bob\nbob cy\ncy di\n", PATH),
        ("Friends\n\nFrom;To\nANN;bob\n\nbob;cy\ncy;di\nbob;ann\n", PATH),
        (",a,b\n0,ann,bob\n1,bob,cy\n2,cy,di\n", PATH),
        ("kind,Target,Source\nx,ann,bob\ny,bob,cy\nx,cy,di\n", PATH),
        ("source,target\n0,1\n1.0,2\n2,3\n", PATH),
        ("ann,bob,0.5\nbob,cy,2\ncy,di,1\ndi,ed,0\n", WEIGHTED),
        ("source;target;Weight\nann;bob;0,5\nbob;cy;2\ncy;di;1\n", WEIGHTED),
    ],
)
def test_files_as_people_write_them(read, text, expected):
    np.testing.assert_array_equal(read(text), expected)


def test_a_column_called_target_is_the_target_wherever_it_stands(read):
    assert np.argwhere(read("target,origin\nann,bob\n", directed=True)).tolist() == [[1, 0]]


def test_a_first_row_that_may_be_a_header_or_an_edge_gets_a_notice(read):
    with pytest.warns(mlgcn.Notice, match="read as an edge from 0 to 1"):
        read("0,1\n2,3\n", 5)
    with pytest.warns(
        mlgcn.Notice, match="'zed'.*'yu' are no nodes, so they are read as its header"
    ):
        read("zed,yu\nann,bob\n")


def test_numbers_in_an_array_are_ids_or_row_numbers_and_are_refused_if_they_may_be_both():
    pairs = np.array([[0, 1], [1, 2], [2, 3]])
    for source, ids in [(pairs, range(5)), (pairs, range(1, 6)), (pairs + 7, range(7, 12))]:
        np.testing.assert_array_equal(dense(load_edges(source, ids)), PATH)
    with pytest.raises(InputError, match="may be ids or row numbers"):
        load_edges(pairs, [4, 2, 0, 1, 3])


@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
def test_an_edge_that_looks_like_a_total_or_like_pandas_header_is_kept(read):
    assert read("a,b\n0,1\n1,2\n0,1\n1,2\n2,6\n", 7)[2, 6] == 1
    assert read("0,1,2\n1,2,1\n", 3)[0, 1] == 2


@pytest.mark.parametrize(
    ("text", "nodes", "message"),
    [
        (
            "source,target\nann,bob\nbob,zed\nyu,cy\n",
            IDS,
            "row 3, column 'target': 'zed' is not the id",
        ),
        ("zed,bob\nbob,cy\n", IDS, "row 1, column 'column1': 'zed' is not the id"),
        (
            "source,target\n1,2\n2,5\n",
            5,
            "row 3, column 'target': '5' is not a row number from 0 to 4",
        ),
        ("8,9\n1,2\n", 5, "row 1, column 'column1': '8' is not a row number"),
        ("source,target\nann,bob\n", 5, r"name that column with id= \(--id\)"),
        ("source,target\n1,2\n0,1\n", ["1", "2", "3"], "row 3, column 'source': '0' is not the id"),
        ("source,target\nann,bob\nbob,\n", IDS, "row 3, column 'target': '' is blank"),
        ("source,target\nann,bob\n", ["ann", "bob", "bob"], "'bob' is the id of several nodes"),
        ("source,target,weight\nann,bob,1\nbob,cy,-1\n", IDS, "row 3.*is not a weight"),
        ("source,target,weight\nann,bob,1\nbob,cy,high\n", IDS, "row 3.*is not a weight"),
        ("n,a,b\n7,ann,bob\n", IDS, "needs the columns source and target"),
    ],
)
def test_a_faulty_row_is_named(read, text, nodes, message):
    with pytest.raises(InputError, match=message):
        read(text, nodes)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([(0, 1), (1, 2), (5, 0)], "edge 2 .* joins 5 and 0"),
        ([(0, -1)], "edge 0"),
        ([(0, 1.5)], "edge 0"),
        ([(0, 1, np.nan)], "has the weight nan"),
        (np.array([[0, 1], [2, 3]]), "may have an edge in each row, or be an edge_index"),
        ([[0, 1, 3.0], [1, 2, 4.0]], "a 2 x 3 array may"),
        (csr_matrix(np.eye(4)), "over 4 nodes, and there are 5 rows"),
        (np.zeros((4, 4)), "not an array of shape"),
    ],
)
def test_faulty_arrays_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        load_edges(source, 5)


def test_a_repeated_edge_counts_once_and_a_direction_can_be_kept():
    triples = [(0, 1, 2.0), (1, 0, 3.0), (2, 2, 1.0), (2, 2, 1.0), (1, 2, 1.0)]
    with pytest.warns(mlgcn.Notice, match="different weights"):
        assert dense(load_edges(triples, 3)).tolist() == [[0, 3, 0], [3, 0, 1], [0, 1, 1]]
    directed = load_edges(triples, 3, directed=True)
    assert dense(directed).tolist() == [[0, 2, 0], [3, 0, 1], [0, 0, 1]]
    assert (directed.is_directed, directed.edge_count) == (True, 4)


@pytest.mark.parametrize("directed", [False, True])
def test_edges_follow_their_nodes_through_renumbering_and_padding(directed):
    edges, matrix = awkward(directed)
    numbers = np.random.RandomState(0).permutation(15)[:12]
    moved = edges.renumbered(numbers, 15).padded(17)
    expected = np.zeros((17, 17))
    expected[np.ix_(numbers, numbers)] = matrix.T
    np.testing.assert_allclose(dense(moved), expected, rtol=1e-6)
    np.testing.assert_allclose(dense(moved.transposed()), expected.T, rtol=1e-6)


def test_memory_follows_the_edges_and_not_the_largest_degree():
    star = load_edges(np.array([np.zeros(50_000), np.arange(50_000)]), 50_000)
    assert sum(part.nbytes for part in star) < 40 * 50_000


@pytest.mark.filterwarnings("ignore::mlgcn.Notice")
def test_a_file_of_nodes_needs_no_feature_and_its_split_keeps_the_edges_in_place(tmp_path):
    nodes = pd.DataFrame({"id": IDS, "tags": list("aabba"), "part": ["test", *["train"] * 4]})
    edges = pd.DataFrame({"source": IDS[:3], "target": IDS[1:4]})
    data = mlgcn.load_dataset(nodes, tags="tags", id="id", split_column="part", edges=edges)
    assert (data.x.shape, data.ids) == ((5, 0), IDS)
    np.testing.assert_array_equal(dense(data.edges), PATH)
    other = mlgcn.load_dataset(nodes, tags="tags", id="id", split_column="part", edges=edges[:2])
    assert other.sha256() != data.sha256()


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("humloc", (3106, 32, 14, 16_508, 1244, 187)),
        ("pcg", (3233, 32, 15, 37_351, 647, 647)),
        ("blogcatalog", (10_312, 0, 39, 333_983, 2063, 2062)),
    ],
)
def test_the_catalogues_graphs_have_their_published_sizes(name, sizes, data_dir):
    data = mlgcn.load_dataset(name, data_dir=data_dir)
    parts = data.standard_test.sum(), data.standard_validation.sum()
    assert (*data.x.shape, data.y.shape[1], data.edges.edge_count, *parts) == sizes
    assert not np.any(data.standard_test & data.standard_validation)
