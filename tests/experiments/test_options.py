from pathlib import Path

import pytest

from experiments.main import main
from mlgcn.engine.recipe import RECIPE_OPTIONS
from tests.experiments.runs import config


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
        ("--learning_rate=1e38 --epochs=15 --hidden=8", "diverged"),
        ("--noise=-1", "at least 0"),
        ("--repeats=0", "at least 1"),
        ("--folds=61", "60 rows are too few"),
        ("--epoch=3", "did you mean '--epochs'"),
        ("--shard=3/3", "from 0 to N - 1"),
        ("--accelerator=tpu", "no tpu device"),
        ("--tune_metric=micro_f1", "needs --tune"),
        ("--methods=br:tune_folds=2", "needs --tune"),
        ("--tune --tune_metric=f1", "one of hamming_loss, "),
        ("--methods=gcn:k=5/x", "gcn:k=5/x: k must be a whole number"),
        ("--k=1/2/3/4/5 --hidden=1/2/3/4/5 --epochs=1/2/3/4/5", "make 125 variants"),
        ("--noise_kind=labels", "one of test_features, "),
        ("--noise_kind=unlabelled --noise=80", "that have no labels, must be"),
        ("--noise_kind=unlabelled --noise=0,0.995", "at noise 0.995: every label is unknown"),
        ("--split=standard", "toy has no standard split"),
        ("--split=standard --folds=3", "does not go with --folds"),
        ("--split_column=part --stratified", "does not go with --stratified"),
        ("--split=random --test_file=t.csv", "leave out --split=random"),
        ("--test_share=0.3 --folds=3", "not both"),
        ("--test_share=0.99", "none of 60 rows"),
        ("--reference=gnc", "valid: gcn"),
        ("--metrics=microf1", "did you mean 'micro_f1'"),
        ("--names=br=BR", "METHOD=NAME"),
        ("--names=gcn=", "METHOD=NAME"),
        ("--methods=gcn,br --names=gcn=br", "two methods would be called 'br'"),
        ("--scores_mb=-1", "at least 0"),
        ("--scores_mb=nan", "error: scores_mb must be a number"),
        ("--seed=x", "error: seed must be a whole number"),
        ("--accelerator=gpu", "one of cpu, cuda"),
        ("--metrics=", "needs at least one value"),
        ("--noforce=1", "does not take an argument"),
        ("--flagfile=no/such.flags", "error: Unable to open flagfile"),
        ("stray", "unexpected argument 'stray'"),
    ],
)
def test_a_mistake_gets_one_clear_line(toy, tmp_path, capsys, argument, message):
    assert main([*toy, *argument.split(), f"--out={tmp_path / 'out'}"]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line


def test_help_lists_flags_methods_and_grids(capsys):
    assert main(["--help"]) == 0
    text = capsys.readouterr().out
    for word in ("--learning_rate", "--[no]symmetric", "rethinknet", "water_quality", "grid: C=1"):
        assert word in text
    assert all(
        word in text for word in ["--flagfile", "--shards", *RECIPE_OPTIONS.keys() - {"robust"}]
    )


def test_a_flagfile_gives_flags_that_later_ones_override(tmp_path):
    (tmp_path / "study.flags").write_text("# A study\n--methods=br,prior\n--seed=3\n--repeats=5\n")
    run = config(f"--flagfile={tmp_path / 'study.flags'}", "--repeats=2")
    assert (list(run.methods), run.protocol.seed, run.repeats) == (["br", "prior"], 3, 2)


@pytest.mark.parametrize(
    ("flags", "name"),
    [
        ("--dataset=yeast --repeats=3 --noise=0 --methods=br --force", "yeast"),
        ("--reference=gcn --metrics=brier --names=gcn=G --scores_mb=0", "yeast"),
        ("--tune --noise_kind=unlabelled", "yeast-noise_kind_unlabelled-tune_true"),
        ("--split=standard", "yeast-split_standard"),
        ("--test_share=0.30 --seed=0 --k=10", "yeast-test_share_0-30"),
        ("--dataset=a/b.csv.gz,scene --tags=t", "b-scene-tags_t"),
        (
            "--k=5 --search=approximate --hidden=8 --seed=1",
            "yeast-seed_1-hidden_8-search_approximate-k_5",
        ),
    ],
)
def test_the_default_folder_is_named_after_what_must_not_mix(flags, name):
    assert config(*flags.split()).out.with_suffix("") == Path("results", name)


def test_the_gcns_flags_reach_its_control_and_yield_to_a_variant():
    methods = config("--methods=gcn:beta=2,mlp,mlknn", "--hidden=3", "--k=4").methods
    gcn, mlp, mlknn = (recipe.method for recipe in methods.values())
    assert (gcn.hidden, gcn.k, gcn.beta, mlp.hidden, mlknn.k) == (3, 10, 2, 3, 10)


def test_a_display_name_belongs_to_the_longest_label_that_fits():
    flags = "--methods=gcn,gcn:k=5,gcn:k=5:hidden=2", '--names=gcn:k=5=GCN (k=5),"gcn=A, B"'
    assert config(*flags).presentation.names == {"gcn:k=5": "GCN (k=5)", "gcn": "A, B"}
