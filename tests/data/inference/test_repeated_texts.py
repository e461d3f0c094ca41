import re

import numpy as np
import pandas as pd
import pytest

from mlgcn.data import load_dataset
from mlgcn.data.loading import load_labelled_rows
from mlgcn.data.options import Options
from mlgcn.errors import InputError, Notice

OPTIONS = {"tags": "tag", "text": "text"}


@pytest.fixture
def lines(plots):
    texts = [f"the story of plot {row}" for row in range(40)]
    return pd.DataFrame({"text": texts, "tag": plots.tags}).explode("tag", ignore_index=True)


@pytest.mark.parametrize("index", [False, True])
def test_a_row_for_each_text_and_tag_is_merged(write, plots, lines, index):
    path = write(lines.to_csv(index=index))
    with pytest.warns(Notice, match=f"{len(lines)} rows were merged into 40"):
        data = load_dataset(path, **OPTIONS)
    np.testing.assert_array_equal(data.y, plots.y)
    scored = load_labelled_rows(path, data.schema, data.label_names, Options())
    np.testing.assert_array_equal(scored.y, plots.y)
    split = load_dataset(lines, **OPTIONS, test_file=path)
    np.testing.assert_array_equal(split.y[split.standard_test], plots.y)


@pytest.mark.parametrize("raters", ["agree", "are named"])
def test_annotators_are_refused_with_advice_that_works(plots, lines, raters):
    if raters == "agree":
        frame = pd.concat([lines, lines[::2]])
    else:
        frame = lines.assign(rater=lines.groupby("text").cumcount())
    with pytest.raises(InputError, match="one opinion of it, --group='text'") as caught:
        load_dataset(frame, **OPTIONS)
    advised = dict(re.findall(r"--(id|ignore)='(\w+)'", str(caught.value)))
    np.testing.assert_array_equal(load_dataset(frame, **OPTIONS, **advised).y, plots.y)
    apart = load_dataset(frame, **OPTIONS, group="text")
    assert (len(apart.y), apart.groups.max()) == (len(frame), 39)


def test_templates_empty_texts_and_a_stray_repeat_stay_as_they_are(lines):
    single = lines.drop_duplicates("text")
    for frame in (
        pd.concat([single] * 3),
        pd.concat([single, lines.assign(text="")]),
        pd.concat([single, single[:9], single[:1].assign(tag="other")]),
    ):
        assert len(load_dataset(frame, **OPTIONS).y) == len(frame)


def test_stock_messages_with_a_few_slips_stay_as_they_are():
    frame = pd.DataFrame({"text": [f"the message {n}" for n in "abcdef"] * 50})
    frame["tag"] = [*"uvwxyz" * 49, *"vwxyzu"]
    assert len(load_dataset(frame, **OPTIONS).y) == 300


def test_one_cell_with_two_tags_does_not_prevent_the_merge(lines):
    lines.loc[0, "tag"] = ";".join(lines["tag"].unique()[:2])
    assert len(load_dataset(lines, **OPTIONS).y) == 40


def test_measurements_identify_a_row_and_a_few_categories_do_not(plots, lines):
    number = lines.pop("text").str.split().str[-1].astype(int)
    measured = lines.assign(size=number * 1.37, wet=number % 2)
    np.testing.assert_array_equal(load_dataset(measured, tags="tag").y, plots.y)
    coarse = lines.assign(soil=number % 7, slope=number // 7)
    assert len(load_dataset(coarse, tags="tag").y) == len(lines)
