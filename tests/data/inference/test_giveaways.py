import numpy as np
import pandas as pd
import pytest

from mlgcn.data import frames, load_dataset
from mlgcn.data.options import Options
from mlgcn.errors import Notice

NAMES = ["ash", "elm", "oak"]
RNG = np.random.RandomState(0)
SETS = RNG.randint(1, 8, 80)
Y = SETS[:, None] >> np.arange(3) & 1
TAGS = [[name for name, has in zip(NAMES, row, strict=True) if has] for row in Y]
PLOTS = pd.DataFrame({"size": RNG.uniform(size=80), "tags": list(map(";".join, TAGS))})

COPIES = {
    "the same": PLOTS["tags"],
    "respelled and reordered": [", ".join(RNG.permutation(tags)).upper() for tags in TAGS],
    "translated": ["|".join(f"{tag[::-1]}baum" for tag in tags) for tags in TAGS],
    "with a few corrections": [*PLOTS["tags"][:-2], "ash", "elm"],
    "a code for each tag": [str(np.flatnonzero(row).tolist()) for row in Y],
    "a code for each set": SETS * 11,
    "a word for each set": [f"kind {'abcdefgh'[code]}" for code in SETS],
    "reordered, with an odd mark": ["/".join(RNG.permutation(tags)) for tags in TAGS],
    "the number of tags": Y.sum(axis=1),
    "the first tag": [tags[0] for tags in TAGS],
    "a code for the first tag": [f"queue {'xyz'[row.argmax()]}" for row in Y],
    "one label": Y[:, 1],
    "one label, inverted": np.where(Y[:, 1], "no", "yes"),
    "one label, or a blank": np.where(Y[:, 1], 1, np.nan),
}


@pytest.mark.parametrize("form", COPIES)
def test_a_copy_of_the_labels_is_left_out_by_name(write_columns, form):
    frame = PLOTS.assign(old=COPIES[form])
    with pytest.warns(Notice, match="kept 'old' out of the features, as a copy of the labels"):
        assert load_dataset(write_columns(**frame), tags="tags").feature_names == ["size"]
    _, schema, *_ = frames.read_training_rows(frame[["size", "old"]], TAGS, Options())
    assert schema.feature_names == ["size"]


def test_a_copy_stays_if_its_kind_is_given():
    data = load_dataset(PLOTS.assign(old=Y[:, 1]), tags="tags", kinds="old:number")
    assert data.feature_names == ["size", "old"]


@pytest.mark.parametrize("y", [["a", "b;a", "b"], pd.DataFrame({"a": [1, 1, 0], "b": [0, 1, 1]})])
def test_names_give_a_copy_away_in_few_rows(y):
    x = pd.DataFrame(
        {"text": ["one", "two", "three"], "tags": ["a", "b;a", "b"], "is_b": [0, 1, 1]}
    )
    assert frames.read_training_rows(x, y, Options(text="text"))[1].feature_names == ["text"]


@pytest.mark.parametrize("numbers", [np.arange(80), 5000 + 10 * np.arange(80), np.cumsum(SETS)])
def test_a_row_counter_is_left_out_only_if_the_rows_are_sorted(numbers):
    ordered = PLOTS.sort_values("tags").assign(line=numbers)
    for frame in (ordered, ordered.sample(frac=1, random_state=0)):
        with pytest.warns(Notice, match="kept 'line' out of the features, as a count of the rows"):
            assert load_dataset(frame, tags="tags").feature_names == ["size"]
    assert load_dataset(PLOTS.assign(line=numbers), tags="tags").feature_names == ["size", "line"]


HONEST = {
    "a category that settles one tag": np.where(Y[:, 0], "wet", RNG.choice(["dry", "mild"], 80)),
    "two categories": np.where(Y[:, 0], "wet", "dry"),
    "a category named as one tag": np.where(Y[:, 0], "ash", RNG.choice(["dry", "mild"], 80)),
    "a measurement": Y[:, 0] + RNG.uniform(size=80) / 2,
    "a count": 10 * Y[:, 0] + RNG.randint(5, size=80),
    "a flag that is mostly right": [*Y[:-3, 0], *(1 - Y[-3:, 0])],
}


@pytest.mark.parametrize("form", HONEST)
def test_a_strong_feature_stays(form):
    data = load_dataset(PLOTS.assign(soil=HONEST[form]), tags="tags")
    assert [feature.name for feature in data.schema.features] == ["size", "soil"]


def test_a_usual_category_is_no_copy_of_a_usual_tag():
    frame = PLOTS.assign(tags=["rare"] * 6 + ["usual"] * 74, soil=["dry"] * 79 + ["wet"])
    assert load_dataset(frame, tags="tags").feature_names == ["size", "soil=wet"]


def test_a_column_that_marks_the_untagged_rows_is_left_out():
    frame = PLOTS.assign(answer=["ignore"] * 6 + ["accept"] * 74)
    frame.loc[:5, "tags"] = ""
    assert load_dataset(frame, tags="tags").feature_names == ["size"]


def test_repeated_rows_few_rows_and_many_flags_prove_nothing():
    templates = PLOTS.assign(size=SETS * 3, flag=Y[:, 0])
    assert load_dataset(templates, tags="tags").feature_names == ["size", "flag"]
    assert load_dataset(PLOTS.assign(flag=Y[:, 0])[:12], tags="tags").x.shape[1] == 2
    words = pd.DataFrame(np.c_[Y, RNG.randint(2, size=(80, 100))]).add_prefix("word")
    assert frames.read_training_rows(words, Y, Options()) is None


def test_a_glob_for_the_text_does_not_take_in_the_tags():
    x = PLOTS.assign(size=[f"a plot of size {size}" for size in PLOTS["size"]])
    assert frames.read_training_rows(x, TAGS, Options(text="*"))[1].feature_names == ["size"]
