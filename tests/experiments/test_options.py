from pathlib import Path

import pytest

from experiments import options
from experiments.main import main


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--dataset=yest", "yeast"),
        ("--methods=gnc", "valid: gcn, "),
        ("--methods=gcn:kk=3", "valid: hidden, "),
        ("--methods=gcn:k", "as in gcn:k=30"),
        ("--methods=no.such.Class", "No module named"),
        ("--methods=mine.py", "as MODULE.CLASS"),
        ("--k=59", "k=59 is too large for 60 rows; valid: 1 to 58"),
        ("--methods=gcn:k=3:beta=1", "not both"),
        ("--k=two", "a whole number"),
        ("--learning_rate=1e38", "diverged"),
        ("--noise=-1", "at least 0"),
        ("--repeats=0", "at least 1"),
        ("--folds=61", "60 rows are too few"),
        ("--epoch=3", "did you mean '--epochs'"),
        ("--shard=3/3", "from 0 to N - 1"),
        ("--accelerator=tpu", "no tpu device"),
    ],
)
def test_a_mistake_gets_one_clear_line(toy, tmp_path, capsys, argument, message):
    assert main([*toy, argument, f"--out={tmp_path / 'out'}"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    "word", ["--learning_rate", "--[no]symmetric", "rethinknet", "water_quality"]
)
def test_help_lists_flags_and_methods(capsys, word):
    assert main(["--help"]) == 0
    assert word in capsys.readouterr().out


def config(*flags):
    return options.read_config(options.parse_flags(flags), flags)


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("--dataset=yeast --repeats=3 --noise=0 --methods=br --force", "yeast"),
        ("--dataset=a/b.csv.gz,scene --tags=t", "b-scene-tags_t"),
        (
            "--k=5 --search=approximate --hidden=8 --seed=1",
            "yeast-seed_1-hidden_8-search_approximate-k_5",
        ),
    ],
)
def test_the_default_folder_is_named_after_what_must_not_mix(flags, name):
    assert config(*flags.split()).out == Path("results", name)


def test_the_gcns_flags_reach_its_control_and_yield_to_a_variant():
    methods = config("--methods=gcn:beta=2,mlp,mlknn", "--hidden=3", "--k=4").methods
    gcn, mlp, mlknn = (recipe.method for recipe in methods.values())
    assert (gcn.hidden, gcn.k, gcn.beta, mlp.hidden, mlknn.k) == (3, 10, 2, 3, 10)
