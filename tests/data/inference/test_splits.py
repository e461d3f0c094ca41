import numpy as np
import pytest
import scipy.io

from mlgcn.data import load_dataset, load_rows
from mlgcn.errors import Notice

NAN = np.nan
TRAIN = "id,size,soil,tags\na,1.5,clay,Oak\nb,2.5,sand,Oak;pine\nc,3.5,clay,?\nd,4.5,peat,pine\n"
X, Y = np.arange(15.0).reshape(5, 3) / 2, np.array([[1, 0], [0, 1], [1, 1], [0, 1], [1, 0]])


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected)


def test_a_test_file_is_matched_by_name_and_its_tags_united(write):
    test = write("TAGS;soil;id;size\noak,ash;sand;e;5.5\noak;loam;f;\noak;clay;g;7\n", "test.csv")
    with pytest.warns(Notice, match="only test rows have 'ash'"):
        data = load_dataset(write(TRAIN), tags="tags", test_file=test)
    alone = load_dataset(write(TRAIN), tags="tags")
    assert (data.name, data.schema, data.ids) == ("data", alone.schema, list("abcdefg"))
    assert data.label_names == ["Oak", "pine", "ash"]
    same(data.standard_test, [0, 0, 0, 0, 1, 1, 1])
    same(data.x, [*alone.x, [5.5, 0, 0, 1], [NAN, 0, 0, 0], [7, 1, 0, 0]])
    same(data.y, [[1, 0, 0], [1, 1, 0], [NAN] * 3, [0, 1, 0], [1, 0, 1], [1, 0, 0], [1, 0, 0]])
    same(data.row_numbers, [2, 3, 4, 5, 2, 3, 4])


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("test.csv", "dog,v,cat\nyes,3.5,no\n"),
        ("test.csv", "3.5,0,1\n"),
        ("test.svm", "2 1:3.5\n"),
        (
            "test.arff",
            "@relation r\n@attribute dog {1,0}\n@attribute cat {0,1}\n@attribute v real\n"
            "@data\n1,0,3.5\n",
        ),
    ],
)
def test_a_test_file_may_have_another_format(write, name, test):
    train = write("v,cat,dog\n1.5,1,0\n2.5,1,1\n")
    data = load_dataset(train, labels=-2, test_file=write(test, name))
    same(np.c_[data.x, data.y], [[1.5, 1, 0], [2.5, 1, 1], [3.5, 0, 1]])


def test_sparse_text_is_matched_by_index(write):
    train, test = write("0,1 0:1 2:2\n1 1:3\n", "a.svm"), write("1,2 1:4\n", "b.svm")
    data = load_dataset(train, test_file=test)
    same(data.x, [[1, 0, 2], [0, 3, 0], [0, 4, 0]])
    same(data.y, [[1, 1, 0], [0, 1, 0], [0, 1, 1]])


def test_mulans_parts_read_as_the_catalogue_does(data_dir):
    data = load_dataset(data_dir / "birds-train.arff", test_file=data_dir / "birds-test.arff")
    assert data.sha256() == load_dataset("birds", data_dir=data_dir).sha256()


def test_a_split_column_keeps_the_order_and_is_no_feature(write):
    text = "v,cat,dog,Set\n1.5,1,0,TEST\n2.5,0,1,Training\n3.5,1,1,dev\n4.5,0,0,test_set\n"
    with pytest.warns(Notice, match="1 validation row as training rows"):
        data = load_dataset(write(text), labels=-2, split_column="set")
    same(data.standard_test, [True, False, False, True])
    same(np.c_[data.x, data.y], [[1.5, 1, 0], [2.5, 0, 1], [3.5, 1, 1], [4.5, 0, 0]])
    same(load_rows(write(text), data.schema).x, data.x)
    with pytest.warns(Notice, match="kept 'Set' out of the features.*--split_column"):
        assert load_dataset(write(text + "5.5,0,1,dev"), labels="cat,dog").standard_test is None


def test_a_column_that_counts_the_rows_of_both_parts_is_no_feature(write_columns, plots):
    parts = ["train", "test"] * 20
    path = write_columns(n=range(40), v=plots.x[:, 0], part=parts, cat=plots.y[:, 0])
    data = load_dataset(path, labels="cat", split_column="part")
    assert (data.feature_names, data.ids) == (["v"], list(map(str, range(40))))


@pytest.mark.parametrize("in_labels_file", [False, True])
def test_the_test_rows_tags_change_nothing_in_training(write_columns, in_labels_file):
    def training(test_tags):
        ids, tags = list("abcde"), ["Oak", *test_tags, "pine;Oak"]
        columns = {"id": ids, "v": np.arange(5) / 2, "part": ["train", *["test"] * 3, "train"]}
        labels_file = write_columns("y.csv", id=ids, tags=tags) if in_labels_file else None
        path = write_columns(**columns, **({} if in_labels_file else {"tags": tags}))
        data = load_dataset(path, tags="tags", split_column="part", labels_file=labels_file)
        same(data.y[1:4, 0] == 1, [tag.lower() == "oak" for tag in test_tags])
        rows = ~data.standard_test
        return data.label_names[:2], data.x[rows].tolist(), data.y[rows, :2].tolist()

    expected = ["Oak", "pine"], [[0], [2]], [[1, 0], [1, 1]]
    assert training(["oak"] * 3) == training(["ash", "PINE", "?"]) == expected


def test_groups_are_numbered_across_the_parts_and_overlap_is_told(write):
    train, test = write("who,v,y\nann,1,0\nbo,2,1\n"), write("who,v,y\ncy,3,0\nann,4,1\n", "t.csv")
    with pytest.warns(Notice, match="share 1 value of 'who', such as 'ann'"):
        data = load_dataset(train, labels="y", group="who", test_file=test)
    same(data.groups, [0, 1, 2, 0])


def test_a_row_for_each_id_and_tag_is_merged_in_both_parts(write):
    text = "id,v,part,tag\na,1.5,test,x\nb,2.5,train,x\na,1.5,test,y\nb,2.5,train,y\nc,3.5,train,y"
    data = load_dataset(write(text), tags="tag", split_column="part")
    assert (data.ids, data.groups) == (["a", "b", "c"], None)
    same(np.c_[data.standard_test, data.y], [[1, 1, 1], [0, 1, 1], [0, 0, 1]])


def test_the_parts_of_a_matlab_file_are_its_split(tmp_path, refusal):
    path, train = tmp_path / "a.mat", {"Xtr": X[:2], "Ytr": Y[:2], "Xval": X[2:3], "Yval": Y[2:3]}
    scipy.io.savemat(path, {"test_data": X[3:], "test_target": Y[3:], **train})
    same(load_dataset(path).standard_test, [0, 0, 0, 1, 1])
    assert "has a test part of its own" in refusal(path, split_column="part")
    for unsplit in ({"X": X, "Y": Y}, {"Xte": X, "Yte": Y}, {"Xte": X[3:], **train}):
        scipy.io.savemat(path, unsplit)
        assert load_dataset(path).standard_test is None


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        (["train", "", "test"], "row 3, column 'part': '' is not train, val or test"),
        ([0, 0, 1], "'0' is not train, val or test"),
        (["train", "val", "train"], "no row is test"),
        (["val", "test", "test"], "no row is train"),
    ],
)
def test_a_doubtful_split_column_is_refused(write_columns, refusal, parts, message):
    path = write_columns(v=[1.5, 2.5, 3.5], part=parts, y=[0, 1, 0])
    assert message in refusal(path, labels="y", split_column="part")


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("size,soil\n1.5,clay\n", "lacks the training file's labels in 'tags'"),
        ("size,soil,tags\n1.5,clay,?\n", "holds 0 different tags"),
        ("size,tags\n1.5,oak\n", "lacks 1 column"),
        ("size,soil,tags\nbig,clay,oak\n", "row 2, column 'size': 'big'"),
    ],
)
def test_an_unusable_test_file_is_refused(write, refusal, test, message):
    test_file = write(test, "data_test.csv")
    assert message in refusal(write(TRAIN), tags="tags", test_file=test_file)


def test_test_rows_need_labels(write, refusal):
    path = write("v,part,y\n1.5,train,0\n2.5,train,1\n3.5,test,?\n")
    assert "no test row is labelled" in refusal(path, labels="y", split_column="part")


def test_options_that_clash_are_refused(write, refusal):
    assert "not both" in refusal(write(TRAIN), tags="tags", test_file="a.csv", split_column="soil")
    assert "both the split and a label" in refusal(write(TRAIN), tags="tags", split_column="tags")
    assert "are for files" in refusal("yeast", split_column="part")


def test_a_test_file_that_cannot_test_is_refused_or_noticed(write, refusal):
    rows = "v,cat,dog\n1.5,1,0\n2.5,1,1\n3.5,0,1\n"
    train = write(rows)
    assert "training file itself" in refusal(train, labels=-2, test_file=train)
    placeholders = write("v,cat,dog\n4.5,-1,-1\n5.5,-1,-1\n", "data_test.csv")
    assert "placeholders" in refusal(train, labels=-2, test_file=placeholders)
    with pytest.warns(Notice, match="3 of the 4 test rows are also training rows"):
        load_dataset(train, labels=-2, test_file=write(rows + "1.5,0,1\n", "test.csv"))
