import collections

import pytest

import mlgcn
from mlgcn.features import text as learning
from mlgcn.portable import text as applying
from mlgcn.portable.text import word_terms

pytestmark = pytest.mark.filterwarnings("ignore::mlgcn.Notice")


@pytest.fixture
def data(make_tickets):
    return mlgcn.load_dataset(make_tickets(60), tags="tags", id="id", text="text")


@pytest.fixture
def times_tokenised(data, monkeypatch):
    """Returns a function that gives the different numbers of times that a text was tokenised."""

    def spy(text, word_terms=word_terms):
        counts[text] += 1
        return word_terms(text)

    counts = collections.Counter()
    for module in (learning, applying):
        monkeypatch.setattr(module, "word_terms", spy)
    # The search for duplicates cuts texts into words too, but fits no vocabulary.
    pieces = learning.Text.pieces(data.x.texts)
    monkeypatch.setattr(learning.Text, "pieces", lambda cells: pieces)
    counts.clear()
    return lambda: {counts[each] for each in data.x.texts[:, 0]}


@pytest.mark.parametrize(
    ("parameters", "vocabularies"), [({}, 1), ({"threshold": "tuned"}, 4), ({"tune": True}, 4)]
)
def test_an_estimator_tokenises_a_text_once_for_each_vocabulary(
    data, times_tokenised, parameters, vocabularies
):
    mlgcn.make_classifier("mldt", **parameters).fit(data.x, data.y)
    assert times_tokenised() == {vocabularies}


def test_all_methods_share_the_hold_outs_vocabulary_and_the_final_one(data, times_tokenised):
    mlgcn.fit_best(data, [mlgcn.make_classifier(n, threshold="own") for n in ("mldt", "prior")])
    folds_of_the_winners_summary = 3
    assert times_tokenised() == {2 + folds_of_the_winners_summary}


def test_an_audit_by_a_method_with_its_own_out_of_fold_scores_tokenises_once(
    data, times_tokenised, registry
):
    class Fitted(mlgcn.METHODS["prior"]):
        traits = mlgcn.Traits(leaves_out=True)

        def predict_fitted(self, state):
            return self.predict(state, range(60))

    mlgcn.register("fitted", Fitted)
    assert len(mlgcn.audit(data, "fitted", top=3)) == 3
    assert times_tokenised() == {1}


def test_a_lone_method_is_fitted_even_if_no_rows_can_be_held_out(make_tickets):
    tickets = make_tickets(20).assign(customer="the same")
    data = mlgcn.load_dataset(tickets, tags="tags", id="id", ignore="text", group="customer")
    with pytest.warns(mlgcn.Notice, match="no rows could be held out"):
        best = mlgcn.fit_best(data, "prior")
    assert (best.name, best.trials) == ("prior", {})
    with pytest.raises(mlgcn.InputError, match="to compare methods on"):
        mlgcn.fit_best(data, ["prior", "br"])
