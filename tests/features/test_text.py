import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from mlgcn.features.text import fit_vocabulary
from mlgcn.features.transformer import to_scipy


def fit(texts):
    return fit_vocabulary(texts)[0]


def blocks_of(vocabulary, texts):
    x, words = to_scipy(vocabulary.transform(texts)), len(vocabulary.words.idf)
    return x[:, :words], x[:, words:]


def test_fitting_gives_the_training_texts_what_applying_does(make_tickets):
    texts = list(make_tickets(60)["text"])
    vocabulary, fitted = fit_vocabulary(texts)
    np.testing.assert_array_equal(fitted.toarray(), to_scipy(vocabulary.transform(texts)).toarray())


def test_both_blocks_are_scikit_learns_tf_idf_of_the_training_texts(make_tickets):
    texts, new = list(make_tickets(60)["text"]), ["Refund my  PARCEL please please", "unheard of"]
    blocks = blocks_of(fit(texts), new)
    kinds = {"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (2, 5)}
    for block, kind in zip(blocks, kinds, strict=True):
        expected = TfidfVectorizer(sublinear_tf=True, min_df=2, **kind).fit(texts).transform(new)
        np.testing.assert_allclose(block.toarray(), expected.toarray(), atol=1e-6)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("किताब पढ़ो।", {"किताब", "पढ़ो"}),
        ("退款请求", {"退", "款", "请", "求"}),
        ("ＧＲＯẞE Straße", {"grosse", "strasse"}),  # noqa: RUF001
        ("great👍👍, really?", {"great", "👍", "really", "?"}),
        ("مرحبا، بالعالم", {"مرحبا", "بالعالم"}),
    ],
)
def test_words_stay_whole_in_any_script(text, words):
    assert {term for term in fit([text] * 2).words.names() if " " not in term} == words


def test_empty_and_very_long_texts_give_rows_of_length_0_and_1():
    vocabulary = fit(["", "", "..."])
    assert [block.nnz for block in blocks_of(vocabulary, [""])] == [0, 0]
    for block in blocks_of(fit(["red fox", "red hen"]), ["", "red " * 10**6]):
        np.testing.assert_allclose(block.power(2).sum(axis=1), [0, 1], atol=1e-6)


def test_the_way_a_keyboard_spells_a_text_changes_nothing():
    plain, curly = 'it\'s a "caf\xe9" now', "It\u2019s a \u201ccafe\u0301\u201d\xa0now"
    for block in blocks_of(fit([plain, plain]), [plain, curly]):
        np.testing.assert_array_equal(*block.toarray())


def test_no_pairs_are_kept_that_would_chain_into_a_repeated_text_or_a_number():
    texts = ["Jane Roe is ill", "jane  roe is ILL", "he is ill", "card 4111 2222", "a 4111 2222"]
    assert [term for term in fit(texts).words.names() if " " in term] == ["is ill"]
