import argparse
import inspect

import pytest

from mlgcn.cli.inputs import add_dataset_arguments, dataset_paths, read_dataset
from mlgcn.cli.main import main
from mlgcn.data import DATA_FLAGS, load_dataset
from mlgcn.errors import InputError, Notice

VISITS = """key,patient,age,colour,soils,wild,visit,day,[b]\x1b[0m,tags
a,ann,060Y,red,clay,yes,2 days,2024-01-15,1.5,cat
b,ann,061Y,,"clay, sand",no,96 min,2024-01-16,2.5,dog
c,bo,024Y,tan,sand,no,71 min,2024-01-17,,cat;dog
d,cy,090Y,blue,sand,no,79 min,2024-01-18,3.5,cat
e,cy,090Y,red,sand,no,9 min,2024-01-19,3.5,cat
"""


@pytest.fixture
def describe(tmp_path, monkeypatch, capsys):
    """Returns a function that gives the printed lines, with single spaces, for a file's text."""
    monkeypatch.chdir(tmp_path)

    def run(text, *flags):
        (tmp_path / "data.csv").write_text(text)
        status = main(["describe", "data.csv", *flags])
        out, err = capsys.readouterr()
        assert status == 0, err
        return [" ".join(line.split()) for line in out.splitlines()]

    return run


def test_each_column_is_listed_with_what_it_became(describe):
    flags = "--tags=tags --id=key --group=patient --ignore=vis* --kinds=age:number"
    lines = describe(VISITS, *flags.split())
    assert lines[lines.index("Columns") + 1 :] == [
        "key id",
        "patient group",
        "age feature number, in 'Y'",
        "colour feature category of 3: 'blue', 'red', 'tan'",
        "soils feature list of 2: 'clay', 'sand'",
        "wild feature yes or no",
        "visit left out ignored",
        "day left out dates",
        "[b] [0m feature number",
        "tags tags 2 labels",
    ]
    assert "Missing cells: 2: colour (1), [b] [0m (1)" in lines
    assert "Groups: 3, of 1 to 2 rows" in lines


def test_a_column_that_would_be_refused_is_marked(describe):
    lines = describe(VISITS, "--tags=tags", "--id=key", "--kinds=age:number,wild:number")
    refused = [line for line in lines if " refused " in line]
    assert [line.split()[0] for line in refused] == ["wild", "visit"]
    assert "row 2, column 'visit': '2 days' is not a plain number" in refused[1]
    assert "age feature number, in 'Y'" in lines


def test_a_wrong_label_is_still_refused(tmp_path, capsys):
    (tmp_path / "data.csv").write_text("v,w,a,b\n1.5,1,0,1\n2.5,0,1,2\n")
    assert main(["describe", str(tmp_path / "data.csv"), "--labels=-2"]) != 0
    assert "'2' is not a label value" in capsys.readouterr().err


def test_like_columns_of_a_wide_file_share_a_line(describe):
    header = ",".join(f"f{j}" for j in range(300))
    lines = describe(f"{header},y\n{'0.5,' * 300}1\n{'1.5,' * 300}0\n", "--labels=y")
    assert lines[-2:] == ["f0 to f299 (300) feature number", "y label"]


def test_labels_from_a_second_file_with_an_unknown_value(describe, tmp_path):
    (tmp_path / "y.csv").write_text("id,cat,dog\nb,1,-1\na,0,1\n")
    lines = describe("id,v\na,1.5\nb,2.5\n", "--labels_file=y.csv", "--unknown=-1")
    assert "Unlabelled rows: 0, and 1 partly labelled" in lines
    assert lines[-4:] == ["id id", "v feature number", "cat label", "dog label"]


def test_a_split_is_shown(describe):
    text = "v,part,tags\n1.5,train,cat\n2.5,test,cat;dog\n3.5,train,cat\n"
    lines = describe(text, "--tags=tags", "--split_column=part")
    assert "Standard split: 2 training and 1 test rows" in lines
    assert "Only in test rows: 1 label: dog (1)" in lines
    assert "part split" in lines


def parsed(*arguments):
    parser = argparse.ArgumentParser()
    add_dataset_arguments(parser)
    return parser.parse_args(arguments)


def test_training_never_takes_a_test_part_silently():
    for flag in ("--test_file", "--split_column"):
        with pytest.raises(InputError, match=f"trains on every row, so it takes no {flag}"):
            read_dataset(parsed("x.csv", f"{flag}=a"))
    with pytest.warns(Notice, match="including the 917 of its standard test part"):
        read_dataset(parsed("yeast"))


def test_every_option_of_load_dataset_is_a_flag():
    arguments = inspect.signature(load_dataset).parameters.keys() - {"source", "data_dir"}
    assert arguments - {"sparse"} == {
        *DATA_FLAGS,
        "header",
        "directed",
    }  # The commands choose `sparse`.
    assert not parsed("x.csv", "--noheader").header
    assert list(DATA_FLAGS)[:4] == ["labels", "tags", "tag_delimiter", "id"]


def test_the_labels_and_test_files_are_inputs_to_protect():
    paths = dataset_paths(parsed("x.csv", "--labels_file=y.npz", "--test_file=z.csv"))
    assert [path.name for path in paths] == ["x.csv", "y.npz", "z.csv"]
