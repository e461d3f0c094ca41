import numpy as np
import pytest

from mlgcn.data import load_dataset, load_rows
from mlgcn.errors import Notice

HEADER = """@relation 'plots: -c -2' % lower case
@attribute wet numeric
@attribute soil {loam,'wet, 5% sand'}
@attribute oak {0,1}
@attribute m\\'usica {0,1}
@data
"""
ROWS = "1,loam,0,1\n2,loam,1,0\n"


@pytest.mark.parametrize(
    "row",
    [
        "2,'wet, 5% sand',1,0 % it's a comment",
        "2,'wet, 5% sand',1,0,{1}",
        "2\t'wet, 5% sand'\t1\t0",
        "2  'wet, 5% sand' 1 , 0",
        "{0 2, 1 'wet, 5% sand', 2 1} % a comment",
        "{0 2,1 'wet, 5% sand',2 1}, {1}",
    ],
)
def test_rows_as_weka_accepts_them(write, row):
    data = load_dataset(write(f"{HEADER}1,loam,0,1\n{row}\n", "a.arff"))
    assert (data.x.tolist(), data.y.tolist()) == ([[1, 0], [2, 1]], [[0, 1], [1, 0]])


def test_a_weight_gets_a_notice(write):
    with pytest.warns(Notice, match="ignored the weight of 1 row, such as line 9"):
        assert len(load_dataset(write(f"{HEADER}{ROWS}3,loam,1,1,{{5}}\n", "a.arff")).x) == 3


def test_a_percent_sign_inside_a_value_is_no_comment(write):
    header = "@relation r\n@attribute y {0,1}\n@attribute v {5%,50%}\n@data\n"
    data = load_dataset(write(f"{header}0,5%\n1,50% % half\n", "a.arff"), labels="y")
    assert data.x.tolist() == [[0], [1]]


@pytest.mark.parametrize("spelling", ["m\\'usica", "m'usica"])
def test_the_xml_may_keep_the_backslashes(write, spelling):
    write(f'<labels><label name="{spelling}"/></labels>', "a.xml")
    assert load_dataset(write(HEADER + ROWS, "a-test-sparse.arff")).label_names == ["m'usica"]


@pytest.mark.parametrize("xml", ['<l><label name="oak"/><label name="elm"/></l>', "<l"])
def test_labels_that_are_given_win_over_a_faulty_xml(write, refusal, xml):
    write(xml, "plots.xml")
    path = write(HEADER + ROWS, "plots.arff")
    assert "or give labels= (--labels)" in refusal(path)
    data = load_dataset(path, labels=-2)
    assert data.y.tolist() == [[0, 1], [1, 0]]
    np.testing.assert_array_equal(load_rows(path, data.schema).x, data.x)


@pytest.mark.parametrize(
    ("classes", "cells", "names"),
    [
        ("t,t/o,t/p,h,h/f", "t/o@h/f t ?", ["t", "t/o", "t/p", "h", "h/f"]),
        ("t/o, t/p, h/f", "t/o@h/f t ?", ["t", "t/o", "t/p", "h", "h/f"]),
        ("root/t,t/o,t/p,root/h,h/f,o/f", "f t ?", ["t", "o", "p", "h", "f"]),
    ],
)
def test_a_hierarchy_gives_each_class_its_ancestors(write, refusal, classes, cells, names):
    header = f"@relation r\n@attribute v real\n@attribute c hierarchical {classes}\n@data\n"
    text = header + "".join(f"0.5,{cell}\n" for cell in cells.split())
    for labels in (None, "c"):
        data = load_dataset(write(text, "a.arff"), labels=labels)
        assert (data.label_names, data.feature_names) == (names, ["v"])
        np.testing.assert_array_equal(data.y, [[1, 1, 0, 1, 1], [1, 0, 0, 0, 0], [np.nan] * 5])
    assert "row 8, column 'c': 'elm'" in refusal(write(f"{text}1,elm\n", "a.arff"))
