import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.special import logit

import mlgcn
from mlgcn.portable.columns import Feature
from mlgcn.portable.reasons import Explainer
from mlgcn.portable.sparse import dense

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")


def without(text, words):
    return " ".join(word for word in text.split() if word not in words)


@pytest.fixture(scope="module")
def tagger(make_tickets):
    rows = make_tickets()
    return mlgcn.make_classifier("br", text="text").fit(
        rows[["text", "days", "plan"]], rows["tags"]
    )


def test_a_weight_is_the_fall_in_the_log_odds_without_that_word_or_column(tagger):
    row = {"text": "Parcel help please, my parcel", "days": 25, "plan": "pro"}
    [reasons] = tagger.explain_tags([row], top=1)
    others = [row | {"days": None}, row | {"text": "help please, my"}]
    whole, no_days, no_parcel = logit(tagger.predict_proba([row, *others]))
    late, shipping = map(tagger.label_names_.index, ["late", "shipping"])
    assert reasons == {
        "late": [("days=25", pytest.approx((whole - no_days)[late], abs=0.01))],
        "shipping": [("parcel", pytest.approx((whole - no_parcel)[shipping], abs=0.01))],
    }


def test_a_misspelt_word_gets_the_credit_for_its_runs_of_characters(tagger):
    [reasons] = tagger.explain_tags([{"text": "the invoicez today", "days": 1, "plan": None}])
    assert reasons["billing"][0][0] == "invoicez"


@pytest.mark.parametrize("width", [3, 300])
def test_columns_are_credited_by_hand_whether_they_are_few_or_many(width):
    features = [Feature("plan", "category", ("a", "b", "c")), *map(Feature, map(str, range(width)))]
    x, weights = np.zeros((2, width + 3)), np.arange(width + 3.0)[:, None] * [1, 1, -1]
    x[0, [1, 3, 5]] = 1, np.nan, 2

    def logits(blocks):
        return np.nan_to_num(dense(blocks["numbers"])) @ weights

    labels, constants = np.array([[1, 1, 1], [0, 0, 0]], bool), np.array([np.nan, 1, np.nan])
    explainer = Explainer(features, (), "xyz", logits)
    found = explainer.explain({"numbers": csr_array(x)}, labels, constants, 5)
    assert found == [{"x": [("2=2", 10), ("plan=b", 1)], "y": [], "z": []}, {}]


def test_a_model_that_needs_its_rows_names_the_column_that_decides():
    x = pd.DataFrame(np.random.RandomState(0).uniform(size=(60, 5)), columns=list("abcde"))
    model = mlgcn.make_classifier("mlknn").fit(x, (x[list("abcd")] > 0.5).astype(int))
    [reasons] = model.explain_tags(pd.DataFrame([[0.4, 0.4, 1, 0.4, 0.5]], columns=list("abcde")))
    assert reasons["c"][0][0] == "c=1"


def test_two_columns_of_text_and_a_script_without_spaces():
    rows = pd.DataFrame({"title": ["请退款", "请登录"] * 20, "body": ["hi", "hi", "ho", "ho"] * 10})
    model = mlgcn.make_classifier("br", text="*").fit(rows, ["refund", "login"] * 20)
    [reasons] = model.explain_tags(rows[:1], top=2)
    assert {term for term, _ in reasons["refund"]} == {"title: 退", "title: 款"}


@pytest.mark.slow
def test_removing_the_top_three_words_lowers_a_score_far_more_than_three_others(data_dir):
    if not (path := data_dir.parent / "text" / "nlupp.csv").exists():
        pytest.skip("there is no file text/nlupp.csv beside MLGCN_DATA")
    rows = pd.read_csv(path, keep_default_na=False)
    rows["text"] = rows["text"].str.lower().str.findall(r"[a-z]+").str.join(" ")
    train, test = rows[rows["split"] == "train"], rows[rows["split"] == "test"]
    model = mlgcn.make_classifier("gcn_plus").fit(list(train["text"]), train["tags"])
    rng, texts = np.random.RandomState(0), [t for t in test["text"] if len(set(t.split())) >= 8]

    falls = []
    for text, reasons in zip(texts, model.explain_tags(texts, top=3), strict=True):
        for tag, terms in reasons.items():
            top = [term for term, _ in terms]
            others = rng.choice(sorted(set(text.split()) - set(top)), 3, replace=False)
            variants = [text, without(text, top), without(text, others)]
            scores = model.predict_proba(variants)[:, model.label_names_.index(tag)]
            falls.append(scores[0] - scores[1:])
    of_top, of_others = np.mean(falls, axis=0)
    assert len(falls) > 500
    assert of_top > max(0.7, 10 * abs(of_others))
