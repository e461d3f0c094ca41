import dataclasses

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import mlgcn

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")


def br(**parameters):
    return mlgcn.make_classifier("br", C=100, **parameters)


def test_a_dataframe_with_tags_gives_the_model_that_its_file_gives(make_tickets):
    frame, new = make_tickets(), make_tickets(40, seed=1)
    data = mlgcn.load_dataset(frame, tags="tags", text="text")
    expected = br().fit(data.x, data.y).predict_proba(mlgcn.data.load_rows(new, data.schema).x)
    lists = [tags.split(";") if tags else [] for tags in frame["tags"]]
    for tags in (frame["tags"], lists, list(map(set, lists))):
        model = br(text="text").fit(frame.drop(columns="tags"), tags)
        assert model.label_names_ == ["billing", "late", "login", "shipping"]
        np.testing.assert_array_equal(model.predict_proba(new[new.columns[::-1]]), expected)
    assert model.score(new, new["tags"]) > 0.8


def test_a_list_of_texts_is_one_column_whose_vocabulary_is_the_training_rows(make_tickets):
    frame = make_tickets()
    model = br().fit(list(frame["text"]), frame["tags"])
    assert model.predict_tags(["refund the parcel", ""]) == [["billing", "shipping"], []]
    np.testing.assert_array_equal(*model.predict_proba(["refund", "refund zzz"]))
    for wrong in (np.zeros((2, 1)), "refund"):
        with pytest.raises(mlgcn.InputError, match="list of texts"):
            model.predict(wrong)


def test_categories_need_no_text(make_tickets):
    frame = make_tickets()[["plan", "days"]]
    tags = [["paid"] * (plan != "free") for plan in frame["plan"]]
    assert br().fit(frame, tags).predict_tags(frame[:9]) == tags[:9]


def test_rows_of_another_reading_are_refused(make_tickets):
    data, other = (
        mlgcn.load_dataset(make_tickets(), tags="tags", text="text", ignore=ignored)
        for ignored in (None, "days")
    )
    with pytest.raises(mlgcn.InputError, match="load_rows"):
        br().fit(data.x, data.y).predict(other.x)


def test_scikit_learn_can_split_text_and_tags(make_tickets):
    frame = make_tickets(80)
    data = mlgcn.load_dataset(frame, tags="tags", text="text")
    search = {"cv": mlgcn.MultilabelKFold(2), "scoring": mlgcn.make_scorer("micro_f1")}
    scores = cross_val_score(br(), data.x, data.y, **search)
    by_frame = cross_val_score(br(text="text"), frame.iloc[:, :-1], frame["tags"], **search)
    assert scores.min() > 0.7
    np.testing.assert_allclose(scores, by_frame)


def test_a_users_setting_cannot_take_the_name_of_a_shared_parameter(registry):
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Coded(mlgcn.METHODS["prior"]):
        encoder: str = mlgcn.setting("linear", "Its own.")

    with pytest.raises(mlgcn.InputError, match="cannot have a setting called encoder"):
        mlgcn.register("coded", Coded)


def test_tags_that_are_left_in_x_are_no_features(make_tickets):
    frame = make_tickets()
    with pytest.warns(mlgcn.Notice, match="kept 'tags' out of the features"):
        model = br(text="text").fit(frame, frame[["tags"]])
    expected = br(text="text").fit(frame.drop(columns="tags"), frame["tags"])
    np.testing.assert_array_equal(model.predict_proba(frame), expected.predict_proba(frame))


def test_a_missing_text_is_an_empty_one(make_tickets):
    model = br().fit(make_tickets()["text"], make_tickets()["tags"])
    np.testing.assert_array_equal(model.predict_proba([None]), model.predict_proba([""]))


def test_what_cannot_be_meant_is_refused(make_tickets):
    frame = make_tickets()
    data = mlgcn.load_dataset(frame, tags="tags", text="text")
    with pytest.raises(
        mlgcn.InputError, match="give text=, images= and any encoder to load_dataset"
    ):
        mlgcn.fit_best(data, [br(encoder="all-MiniLM-L6-v2")])
    with pytest.raises(mlgcn.InputError, match="none of the model's tags, which are 'label_0'"):
        mlgcn.evaluate_model(br().fit(data.x, data.y), frame, tags="tags")
    with pytest.raises(mlgcn.InputError, match="give them as strings"):
        br().fit(["a b", "a c", "b c"], [[0], [1], [0, 1]])
    with pytest.raises(mlgcn.InputError, match="billing"):
        mlgcn.evaluate_model(mlgcn.fit_best(data, [br()]).model, frame).curve("Billing")
